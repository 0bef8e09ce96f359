#include "symbol.h"

#include <stdatomic.h>

#include "process.h"

FROM_ANY_GLIBC(dladdr);
FROM_ANY_GLIBC(dlerror);
FROM_ANY_GLIBC(dlopen);
FROM_ANY_GLIBC(dlvsym);

_Thread_local bool inside_hook;

BEFORE_SANITIZERS lookup_function *libc_dlsym(void) {
    static lookup_function *_Atomic found;
    if (!found) {
        found = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    }
    return found;
}

void symbol_remember(struct symbol *symbol, void *real) {
    void *unknown = NULL;
    Dl_info home;
    if (atomic_compare_exchange_strong(&symbol->real, &unknown, real) && dladdr(real, &home)) {
        /* Never closed, so that the address outlives the program's own dlclose. */
        dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    }
}

void *symbol_find(struct symbol *symbol) {
    const struct library *library = symbol->library;
    void *real = libc_dlsym()(RTLD_NEXT, symbol->name);
    /* RTLD_NEXT does not see what was loaded locally, as a Python module's libraries are. */
    for (const char *const *file = library->files; !real && *file; file++) {
        void *handle =
            dlopen(*file, RTLD_LAZY | (library->load_if_absent && inside_hook ? 0 : RTLD_NOLOAD));
        real = handle ? libc_dlsym()(handle, symbol->name) : NULL;
    }
    if (real) {
        symbol_remember(symbol, real);
    }
    dlerror(); /* our misses are not the program's */
    return symbol->real;
}
