#include "ldcache.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "report.h"
#include "rootfs.h"

#define CONF_NAME "00-kubexpu.conf"
/* An image can make ldconfig wait for ever, with a pipe for its ld.so.conf. */
#define LDCONFIG_SECONDS 60

/* Opens a directory of the image itself: neither a link nor a volume that was mounted on it. */
static int open_in_image(int parent, const char *name) {
    struct stat above, below;
    int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool own = directory >= 0 && fstat(parent, &above) == 0 && fstat(directory, &below) == 0 &&
               above.st_dev == below.st_dev;
    return own ? directory : -1;
}

/* Keeps the directories in the cache when the tenant runs ldconfig, as package managers do. */
static void record_directories(int etc, char **directories) {
    int conf_d = open_in_image(etc, "ld.so.conf.d");
    if (conf_d < 0) {
        return;
    }
    unlinkat(conf_d, CONF_NAME, 0);
    int conf = openat(conf_d, CONF_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    for (; *directories; directories++) {
        if (conf < 0 || dprintf(conf, "%s\n", *directories) < 0) {
            warn("cannot write /etc/ld.so.conf.d/" CONF_NAME ": %s", strerror(errno));
            return;
        }
    }
}

/* `ldconfig -r` confines every link but those of procfs: /proc/1/root is still the host's. */
static bool hide_procfs(const char *rootfs) {
    const char *proc = formatted("%s/proc", rootfs);
    struct stat entry;
    struct statfs filesystem;
    if (lstat(proc, &entry) != 0 || !S_ISDIR(entry.st_mode) ||
        (statfs(proc, &filesystem) == 0 && filesystem.f_type != PROC_SUPER_MAGIC)) {
        return true;
    }
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, proc, NULL, MS_PRIVATE, NULL) == 0 &&
           mount("tmpfs", proc, "tmpfs", MS_RDONLY, NULL) == 0;
}

static _Noreturn void exec_ldconfig(char *ldconfig, char *rootfs, int count, char **directories) {
    char *options[] = {ldconfig, "-r", rootfs, "-X"}, *no_environment[] = {NULL};
    char **argv = resized(NULL, sizeof options + (count + 1) * sizeof *argv);
    memcpy(mempcpy(argv, options, sizeof options), directories, (count + 1) * sizeof *argv);

    if (hide_procfs(rootfs)) {
        alarm(LDCONFIG_SECONDS);
        execve(ldconfig, argv, no_environment);
        warn("cannot run %s: %s", ldconfig, strerror(errno));
    } else {
        warn("cannot hide the container's /proc from %s: %s", ldconfig, strerror(errno));
    }
    _exit(EXIT_FAILURE);
}

void update_ldcache(int count, char **arguments) {
    if (count < 2) {
        fail("usage: kubexpu-runtime update-ldcache LDCONFIG DIR...");
    }
    for (int i = 0; i < count; i++) {
        if (arguments[i][0] != '/' || strchr(arguments[i], '\n')) {
            fail("update-ldcache takes absolute paths, not \"%s\"", arguments[i]);
        }
    }
    char *ldconfig = arguments[0], **directories = arguments + 1, *rootfs = find_rootfs();

    umask(022);
    int root = open(rootfs, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    mkdirat(root, "etc", 0755);
    int etc = open_in_image(root, "etc");
    if (etc < 0) {
        warn("the container's /etc is not a directory of its image; its loader cache is unchanged");
        return;
    }
    record_directories(etc, directories);

    int status;
    pid_t child = fork();
    if (child == 0) {
        exec_ldconfig(ldconfig, rootfs, count - 1, directories);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) {
        warn("%s failed; the container may not find the driver's libraries by name", ldconfig);
    }
}
