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

#define FIRST_CONF "00-kubexpu.conf"
#define LAST_CONF "zz-kubexpu.conf"
/* An image can make ldconfig wait for ever, with a pipe for its ld.so.conf. */
#define LDCONFIG_SECONDS 60

#if defined(__x86_64__)
#define MULTIARCH "x86_64-linux-gnu"
#else
#define MULTIARCH "aarch64-linux-gnu"
#endif

/* Those of Debian's family and of Red Hat's. The host's ldconfig knows only its own by heart. */
static char *system_directories[] = {
    "/lib/" MULTIARCH, "/usr/lib/" MULTIARCH, "/lib64", "/usr/lib64", "/lib", "/usr/lib", NULL,
};

/* Another family's holds only the driver, which must come before a stale copy in the image. */
static bool holds_the_images_system(int root, const char *directory) {
    char **each = system_directories;
    while (*each && strcmp(*each, directory) != 0) {
        each++;
    }
    struct stat libc;
    return *each &&
           fstatat(root, formatted(".%s/libc.so.6", directory), &libc, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Opens a directory of the image itself: neither a link nor a volume that was mounted on it. */
static int open_in_image(int parent, const char *name) {
    struct stat above, below;
    int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool own = directory >= 0 && fstat(parent, &above) == 0 && fstat(directory, &below) == 0 &&
               above.st_dev == below.st_dev;
    return own ? directory : -1;
}

static bool write_conf(int conf_d, const char *name, char **directories) {
    unlinkat(conf_d, name, 0);
    int conf = openat(conf_d, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    for (; *directories; directories++) {
        if (conf < 0 || dprintf(conf, "%s\n", *directories) < 0) {
            warn("cannot write /etc/ld.so.conf.d/%s: %s", name, strerror(errno));
            return false;
        }
    }
    return true;
}

/* A pipe or a device is never opened. */
static bool includes_conf_d(int etc) {
    struct stat entry;
    char start[4096] = "";
    if (fstatat(etc, "ld.so.conf", &entry, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(entry.st_mode)) {
        return false;
    }
    int conf = openat(etc, "ld.so.conf", O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return read(conf, start, sizeof start - 1) > 0 && strstr(start, "ld.so.conf.d/*.conf");
}

/*
 * Keeps the directories in the cache when the tenant runs ldconfig, as package managers do. The
 * system's go last and leave the list: put first, as the driver's own are, all their libraries
 * would hide those that the image prefers, such as its Python in /usr/local/lib.
 */
static void record_directories(int root, int etc, char **directories) {
    int conf_d = open_in_image(etc, "ld.so.conf.d");
    if (conf_d < 0) {
        return;
    }
    if (includes_conf_d(etc) && write_conf(conf_d, LAST_CONF, system_directories)) {
        char **kept = directories;
        for (char **each = directories; *each; each++) {
            if (!holds_the_images_system(root, *each)) {
                *kept++ = *each;
            }
        }
        *kept = NULL;
    }
    write_conf(conf_d, FIRST_CONF, directories);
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
    record_directories(root, etc, directories);

    int status;
    pid_t child = fork();
    if (child == 0) {
        exec_ldconfig(ldconfig, rootfs, count - 1, directories);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) {
        warn("%s failed; the container may not find the driver's libraries by name", ldconfig);
    }
}
