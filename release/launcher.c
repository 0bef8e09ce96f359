/*
 * Every program in the offline archive's bin/ is a copy of this one, which is linked statically.
 * It starts the archive's Python under the archive's own loader and C library, wherever they lie.
 *
 * All is said in arguments, so that the host's programs which kubexpu starts inherit nothing of it.
 * A shell script would not do: a shell changes the environment that `kubexpu run` hands on.
 */
#define _GNU_SOURCE
#include <err.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

__attribute__((format(printf, 1, 2))) static char *text(const char *format, ...) {
    va_list values;
    char *result;
    va_start(values, format);
    if (vasprintf(&result, format, values) < 0)
        err(1, "cannot start");
    va_end(values);
    return result;
}

int main(int count, char **given) {
    // Unlike /proc/self/exe, this is there in a root with no /proc.
    char *self = realpath((const char *)getauxval(AT_EXECFN), NULL);
    if (!self)
        err(1, "cannot find its own file");
    char *name = strrchr(self, '/') + 1;
    char *top = dirname(dirname(text("%s", self)));
    if (strpbrk(top, ":;$"))
        errx(1, "the loader cannot search %s, which has one of : ; $ in it; rename it", top);

    // --library-path takes the place of this variable, in which drivers' libraries may be found.
    const char *more = getenv("LD_LIBRARY_PATH");
    char *start[] = {
        text("%s/lib/" LOADER, top),
        "--library-path",
        more && *more ? text("%s/lib:%s", top, more) : text("%s/lib", top),
        "--argv0", // It becomes sys.executable.
        text("%s/bin/python", top),
        text("%s/libexec/python", top),
    };
    size_t length = sizeof start / sizeof *start;
    char *arguments[length + count + 2];
    memcpy(arguments, start, sizeof start);
    if (strcmp(name, "python"))
        arguments[length++] = text("%s/libexec/%s", top, name);
    for (int i = 1; i < count; i++)
        arguments[length++] = given[i];
    arguments[length] = NULL;

    execv(arguments[0], arguments);
    err(1, "cannot run %s; unpack the whole archive, and link to this file instead of copying it",
        arguments[0]);
}
