/*
 * Stands in for a program that must be started through another: an emulator, or the loader with a
 * sanitizer's runtime. It is linked statically, so what is preloaded for the program leaves it
 * alone.
 *
 * THROUGH is that command's words. The last is its option for setting argv[0] of TARGET.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char *const through[] = {THROUGH};
    enum { LENGTH = sizeof through / sizeof *through };
    char *words[LENGTH + argc + 4], **next = words;

    memcpy(next, through, sizeof through);
    next += LENGTH;
    *next++ = argv[0];
#ifdef EMULATED
    /* The libraries are the guest's, and the emulator cannot load them. */
    char *preload = getenv("LD_PRELOAD");
    if (preload && asprintf(&preload, "LD_PRELOAD=%s", preload) > 0) {
        unsetenv("LD_PRELOAD");
        *next++ = "-E";
        *next++ = preload;
    }
#endif
    *next++ = TARGET;
    memcpy(next, argv + 1, argc * sizeof *argv);
    execv(words[0], words);
    perror(words[0]);
    return 127;
}
