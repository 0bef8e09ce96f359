#include "next.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"
#include "places.h"
#include "report.h"

#define NEXT_VARIABLE "KUBEXPU_NEXT_RUNTIME"
#define ALIAS_PREFIX "kubexpu-runtime-"
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Called as kubexpu-runtime-nvidia it reads next-runtime-nvidia, so each handler has its own. */
static const char *setting_file(const char *called_as) {
    const char *slash = strrchr(called_as, '/'), *name = slash ? slash + 1 : called_as;
    size_t length = strlen(ALIAS_PREFIX);
    const char *suffix = strncmp(name, ALIAS_PREFIX, length) == 0 ? name + length - 1 : "";
    return formatted("%s/next-runtime%s", settings_directory(), suffix);
}

static char *configured_name(const char *setting) {
    char *name = getenv(NEXT_VARIABLE);
    if (name && *name) {
        return formatted("%s", name);
    }
    name = read_file(setting).bytes;
    if (!name && errno != ENOENT) {
        fail("cannot read %s: %s", setting, strerror(errno));
    }
    if (name) {
        name[strcspn(name, "\r\n")] = '\0';
    }
    return name && *name ? name : "runc";
}

const char *next_runtime_name(const char *called_as) {
    return configured_name(setting_file(called_as));
}

static bool is_this_program(const char *path) {
    struct stat ours, theirs;
    return stat("/proc/self/exe", &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* The wrapper may itself be on PATH as `runc`. */
static char *search_path(const char *name, const char *setting) {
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
    fail("there is no %s on PATH (%s); name the next runtime in %s", name, path, setting);
}

void exec_next_runtime(char **argv) {
    const char *setting = setting_file(argv[0]);
    char *name = configured_name(setting);
    argv[0] = strchr(name, '/') ? name : search_path(name, setting);
    if (is_this_program(argv[0])) {
        fail("the next runtime, %s, is kubexpu-runtime itself; name runc or a vendor's runtime",
             argv[0]);
    }
    /* A vendor's runtime calls the `runc` on PATH. If that is us, we must not call it back. */
    setenv(NEXT_VARIABLE, "runc", true);
    execv(argv[0], argv);
    fail("cannot run the next runtime, %s: %s", argv[0], strerror(errno));
}
