/* A lookup on a library's handle skips preloaded symbols, so dlsym itself hands out the hooks. */
#include <string.h>

#include "process.h"
#include "symbol.h"

BEFORE_SANITIZERS static struct symbol *hook_named(const char *name) {
    FOR_EACH_HOOK(each) {
        const char *hooked = (*each)->name;
        if (hooked[0] == name[0] && strcmp(hooked, name) == 0) {
            return *each;
        }
    }
    return NULL;
}

static void *look_up_hooked(void *handle, const char *name) {
    struct symbol *symbol = hook_named(name);
    void *found = libc_dlsym()(handle, name);
    if (found == symbol->hook) {
        /* A program that asks whether a driver is loaded must not take us for it. The second
         * search only leaves the reason for dlerror. */
        return symbol_find(symbol) || libc_dlsym()(RTLD_NEXT, name) ? found : NULL;
    }
    if (!found) {
        return NULL;
    }
    symbol_remember(symbol, found);
    /* A library that forwards to another under the same name would be sent round in a circle. */
    return inside_hook && found != symbol->real ? found : symbol->hook;
}

BEFORE_SANITIZERS __attribute__((used)) lookup_function *choose_lookup(void *handle,
                                                                       const char *name) {
    return handle != RTLD_NEXT && hook_named(name) ? look_up_hooked : libc_dlsym();
}

/*
 * dlsym(handle, name) is choose_lookup(handle, name)(handle, name). glibc reads the return address
 * to know where RTLD_NEXT and RTLD_DEFAULT start, so the second call must be a jump, which C cannot
 * promise.
 */
__asm__(".pushsection .text\n"
        ".globl dlsym\n"
        ".type dlsym, %function\n"
        ".p2align 4\n"
        "dlsym:\n"
#if defined(__x86_64__)
        "    endbr64\n"
        "    push %rdi\n"
        "    push %rsi\n"
        "    push %rax\n" /* aligns the stack */
        "    call choose_lookup\n"
        "    pop %rsi\n"
        "    pop %rsi\n"
        "    pop %rdi\n"
        "    jmp *%rax\n"
#else
        "    hint #34\n" /* bti c */
        "    stp x29, x30, [sp, #-32]!\n"
        "    stp x0, x1, [sp, #16]\n"
        "    bl choose_lookup\n"
        "    mov x16, x0\n"
        "    ldp x0, x1, [sp, #16]\n"
        "    ldp x29, x30, [sp], #32\n"
        "    br x16\n"
#endif
        ".size dlsym, . - dlsym\n"
        ".popsection");
