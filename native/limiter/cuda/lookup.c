/* cuGetProcAddress, from which the CUDA runtime takes every other function. */
#include <string.h>

#include "core/process.h"
#include "cuda.h"

#define LIBRARY CUDA

enum { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2 };

typedef int driver_lookup(const char *name, void **function, int version, uint64_t flags);

static bool is_form_of(const struct symbol *symbol, const char *name) {
    size_t length = strcspn(symbol->name, "_");
    return symbol->library == &CUDA && strncmp(symbol->name, name, length) == 0 && !name[length];
}

/*
 * One name has several forms, with different parameters. The driver's rules for choosing are not
 * repeated here: it is asked for each form that we hook, and its answers are compared.
 */
static int substitute(driver_lookup *look_up, const char *name, void **function, int version) {
    bool is_hooked = false;
    FOR_EACH_HOOK(each) {
        struct symbol *form = *each;
        if (!is_form_of(form, name)) {
            continue;
        }
        is_hooked = true;
        void *real = NULL;
        look_up(name, &real, form->since,
                strstr(form->name, "_ptsz") ? PER_THREAD_STREAM : LEGACY_STREAM);
        if (real == *function) {
            symbol_remember(form, real);
            *function = form->hook;
            return 0;
        }
    }
    if (!is_hooked) {
        return 0;
    }
    COMPLAIN("%s is refused: its form in CUDA version %d is unknown to this release", name,
             version);
    *function = NULL;
    return CU_NOT_FOUND;
}

HOOK(cuGetProcAddress, 11030, (const char *name, void **function, int version, uint64_t flags),
     (name, function, version, flags)) {
    int code = REAL(cuGetProcAddress)(name, function, version, flags);
    return code || !*function ? code : substitute(REAL(cuGetProcAddress), name, function, version);
}

static driver_lookup look_up_v2;

HOOK(cuGetProcAddress_v2, 12000,
     (const char *name, void **function, int version, uint64_t flags, int *status),
     (name, function, version, flags, status)) {
    int code = REAL(cuGetProcAddress_v2)(name, function, version, flags, status);
    return code || !*function ? code : substitute(look_up_v2, name, function, version);
}

static int look_up_v2(const char *name, void **function, int version, uint64_t flags) {
    return REAL(cuGetProcAddress_v2)(name, function, version, flags, NULL);
}
