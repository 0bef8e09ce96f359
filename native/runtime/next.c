#include "next.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"
#include "report.h"

#define SETTING_FILE "/etc/kubexpu/next-runtime"
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static char *configured_name(void) {
    char *name = getenv("KUBEXPU_NEXT_RUNTIME");
    if (name && *name) {
        return name;
    }
    name = read_file(SETTING_FILE).bytes;
    if (!name && errno != ENOENT) {
        fail("cannot read " SETTING_FILE ": %s", strerror(errno));
    }
    if (name) {
        name[strcspn(name, "\r\n")] = '\0';
    }
    return name && *name ? name : "runc";
}

static bool is_this_program(const char *path) {
    struct stat ours, theirs;
    return stat("/proc/self/exe", &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* The wrapper may itself be on PATH as `runc`. */
static char *search_path(const char *name) {
    const char *path = getenv("PATH");
    path = path && *path ? path : DEFAULT_PATH;
    char *rest = formatted("%s", path);
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        char *candidate = formatted("%s/%s", directory, name);
        /* A relative entry would be looked up in the bundle, which is the working directory. */
        if (*directory == '/' && access(candidate, X_OK) == 0 && !is_this_program(candidate)) {
            return candidate;
        }
    }
    fail("there is no %s on PATH (%s); name the next runtime in " SETTING_FILE, name, path);
}

void exec_next_runtime(char **argv) {
    char *name = configured_name();
    argv[0] = strchr(name, '/') ? name : search_path(name);
    if (is_this_program(argv[0])) {
        fail("the next runtime, %s, is kubexpu-runtime itself; name runc or a vendor's runtime",
             argv[0]);
    }
    execv(argv[0], argv);
    fail("cannot run the next runtime, %s: %s", argv[0], strerror(errno));
}
