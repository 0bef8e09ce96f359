/* How a front stands in for a vendor's functions, and how it calls the real ones. */
#pragma once

#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

struct library {
    const char *files[5];
    bool load_if_absent; /* for our own calls; a program's lookup never loads it */
    /* Stands in for a function that this release lacks, and returns the vendor's code for that. */
    int (*absent)(void);
};

struct symbol {
    const char *name;
    const struct library *library;
    void *hook;
    int since; /* the first version for which cuGetProcAddress gives this form */
    void *_Atomic real;
};

/* The linker gathers every hook here. */
extern struct symbol *const __start_kubexpu_hooks[] __attribute__((visibility("hidden")));
extern struct symbol *const __stop_kubexpu_hooks[] __attribute__((visibility("hidden")));
#define FOR_EACH_HOOK(each)                                                                        \
    for (struct symbol *const *each = __start_kubexpu_hooks; each < __stop_kubexpu_hooks; each++)

/* Set while this thread is in a hook. One call crosses up to three of CANN's layers. */
extern _Thread_local bool inside_hook __attribute__((tls_model("initial-exec")));

/* A sanitizer calls dlsym to set itself up, so that path cannot depend on it. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize_address, no_sanitize_thread))

typedef void *lookup_function(void *handle, const char *name);
lookup_function *libc_dlsym(void);

/* Null until the vendor's library is loaded, which may be long after this one. */
void *symbol_find(struct symbol *symbol);
/* Notes where the real function is, unless that is known. */
void symbol_remember(struct symbol *symbol, void *real);

static inline void *symbol_real(struct symbol *symbol) {
    void *real = symbol->real;
    return real || (real = symbol_find(symbol)) ? real : (void *)symbol->library->absent;
}

/* The vendor's function behind an IMPORT or a HOOK. */
#define REAL(function) ((function##_type *)symbol_real(&function##_symbol))

/* Declares a function of the library that the file names as LIBRARY. */
#define IMPORT(function, parameters)                                                               \
    typedef int function##_type parameters;                                                        \
    static struct symbol function##_symbol = {.name = #function, .library = &LIBRARY}

/* Exports a function in the vendor's place. The body that follows sees only outermost calls. */
#define HOOK(function, version, parameters, arguments)                                             \
    typedef int function##_type parameters;                                                        \
    EXPORT function##_type function;                                                               \
    static function##_type limited_##function;                                                     \
    static struct symbol function##_symbol = {#function, &LIBRARY, function, version, NULL};       \
    __attribute__((used, section("kubexpu_hooks"))) static struct symbol *const function##_entry = \
        &function##_symbol;                                                                        \
    int function parameters {                                                                      \
        if (inside_hook) {                                                                         \
            return REAL(function) arguments;                                                       \
        }                                                                                          \
        inside_hook = true;                                                                        \
        int code = limited_##function arguments;                                                   \
        inside_hook = false;                                                                       \
        return code;                                                                               \
    }                                                                                              \
    static int limited_##function parameters

/* A hook that leaves the call alone and, if it succeeds, does `then`. */
#define AFTER(function, version, parameters, arguments, then)                                      \
    HOOK(function, version, parameters, arguments) {                                               \
        int code = REAL(function) arguments;                                                       \
        if (code == 0) {                                                                           \
            then;                                                                                  \
        }                                                                                          \
        return code;                                                                               \
    }
