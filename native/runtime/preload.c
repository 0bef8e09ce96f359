#include "preload.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"
#include "report.h"
#include "rootfs.h"
#include "sha256.h"

#define LIBRARY_NAME "libkubexpu.so"
#define LIBRARY_IN_CONTAINER "/opt/kubexpu/" LIBRARY_NAME
#define LIST_NAME "ld.so.preload"
#define LIST_IN_IMAGE "/etc/" LIST_NAME
/* limiter/stamp.cmake ends the library with this and the digest of all that comes before. */
#define STAMP "\nkubexpu-sha256 "

/* The list is kept on the node's disk, where an image has no quota. */
enum { MAX_LIST_KIB = 64 };

static void check_library(const char *path) {
    const size_t stamp_length = strlen(STAMP) + SHA256_DIGITS;
    struct text library = read_file(path);
    if (!library.bytes) {
        fail("the slice cannot be limited: cannot read %s: %s", path, strerror(errno));
    }
    size_t length = library.length - stamp_length;
    if (library.length < stamp_length || memcmp(library.bytes + length, STAMP, strlen(STAMP))) {
        fail("the slice cannot be limited: %s is cut short, with no checksum in its %zu bytes",
             path, library.length);
    }
    if (strcmp(library.bytes + length + strlen(STAMP), sha256(library.bytes, length)) != 0) {
        fail("the slice cannot be limited: %s is damaged, and does not match its checksum", path);
    }
}

/*
 * A bind mount that is not recursive shows the image with nothing on top: no list of ours, no
 * volume and no /proc. With that as the root, every link ends inside the image.
 */
static void enter_bare_image(const char *rootfs) {
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount(rootfs, rootfs, NULL, MS_BIND, NULL) != 0 || chroot(rootfs) != 0 || chdir("/") != 0) {
        fail("cannot look for the image's own " LIST_IN_IMAGE ": %s", strerror(errno));
    }
}

/* Empty where the loader would find no list. A pipe or a device is never opened. */
static char *read_images_list(void) {
    struct stat entry;
    if (stat(LIST_IN_IMAGE, &entry) != 0 || !S_ISREG(entry.st_mode)) {
        return formatted("%s", "");
    }
    if (entry.st_size > MAX_LIST_KIB << 10) {
        fail("the image's " LIST_IN_IMAGE " is larger than %d KiB", MAX_LIST_KIB);
    }
    struct text list = read_file(LIST_IN_IMAGE);
    if (!list.bytes) {
        fail("cannot read the image's " LIST_IN_IMAGE ": %s", strerror(errno));
    }
    return list.bytes;
}

/* The comments and separators are those of glibc's loader. */
static char *limiter_and(char *images_list) {
    char *merged = resized(NULL, sizeof LIBRARY_IN_CONTAINER + strlen(images_list) + 2);
    char *end = stpcpy(merged, LIBRARY_IN_CONTAINER "\n");
    for (char *line; (line = strsep(&images_list, "\n"));) {
        char *entries = strsep(&line, "#");
        for (char *entry; (entry = strsep(&entries, ": \t"));) {
            if (*entry && strcmp(entry, LIBRARY_IN_CONTAINER) != 0) {
                end = stpcpy(stpcpy(end, entry), "\n");
            }
        }
    }
    return merged;
}

void write_preload(int count, char **arguments) {
    if (count != 1 || arguments[0][0] != '/') {
        fail("usage: kubexpu-runtime preload CLAIM_DIR, with an absolute path");
    }
    const char *path = formatted("%s/" LIST_NAME, arguments[0]);
    check_library(formatted("%s/" LIBRARY_NAME, arguments[0]));
    struct text old = read_file(path);
    if (!old.bytes) {
        fail("the slice cannot be limited: cannot read %s: %s", path, strerror(errno));
    }
    /* In a user namespace this fails, which matters only if there is something to change. */
    int list = open(path, O_WRONLY | O_CLOEXEC), cause = errno;

    enter_bare_image(find_rootfs());
    const char *merged = limiter_and(read_images_list());
    ssize_t length = (ssize_t)strlen(merged);
    if (strcmp(merged, old.bytes) == 0) {
        return;
    }
    /* In place, because the mount holds this inode; cut last, so the limiter is always named. */
    if (list < 0 || write(list, merged, length) != length || ftruncate(list, length) != 0) {
        fail("cannot rewrite %s: %s", path, strerror(list < 0 ? cause : errno));
    }
}
