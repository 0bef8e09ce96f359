// What the kernel would know of the caller: the nodes it can open, its container and its rights.
#include "server.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define NO_NODE (-1)

// No driver is behind the major, so ENXIO is the kernel's way of saying that the file's mode, the
// mount and the device cgroup all let the caller through.
static int open_character_node(int directory, const char *name, dev_t number) {
    if ((int)major(number) != server.major)
        return NO_NODE;
    int descriptor = openat(directory, name, O_RDWR | O_CLOEXEC);
    if (descriptor >= 0)
        close(descriptor);
    return descriptor < 0 && errno == ENXIO ? (int)minor(number) : NO_NODE;
}

// A plain node is a regular file that holds `major:minor`.
static int open_plain_node(int directory, const char *name) {
    int descriptor = openat(directory, name, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NO_NODE;
    char text[16] = "";
    int node_major, node_minor;
    bool parsed = read(descriptor, text, sizeof text - 1) > 0 &&
                  sscanf(text, "%d:%d", &node_major, &node_minor) == 2;
    close(descriptor);
    return parsed && node_major == server.major ? node_minor : NO_NODE;
}

static int open_node(int directory, const char *name) {
    struct stat status;
    if (fstatat(directory, name, &status, 0) != 0)
        return NO_NODE;
    if (S_ISCHR(status.st_mode))
        return open_character_node(directory, name, status.st_rdev);
    return server.plain && S_ISREG(status.st_mode) ? open_plain_node(directory, name) : NO_NODE;
}

static DIR *open_node_directory(void) {
    int descriptor = openat(server.directory, "dev", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return descriptor >= 0 ? fdopendir(descriptor) : opendir("/dev");
}

struct view view_nodes(void) {
    struct view view = {0};
    DIR *directory = open_node_directory();
    if (!directory)
        return view;
    for (struct dirent *entry; (entry = readdir(directory));) {
        int node = open_node(dirfd(directory), entry->d_name);
        if (node >= 0 && node < (int)LENGTH(view.opens))
            view.opens[node] = true;
    }
    closedir(directory);
    for (int index = 0; index < server.chip_count; index++)
        if (view.opens[server.chips[index].minor])
            view.chips[view.count++] = &server.chips[index];
    return view;
}

int view_number(const struct view *view, const struct chip *chip) {
    for (int number = 0; number < view->count; number++)
        if (view->chips[number] == chip)
            return number;
    return -1;
}

uint64_t own_container(void) {
    struct stat status;
    return stat("/proc/self/ns/mnt", &status) == 0 ? status.st_ino : 0;
}

bool is_privileged(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return server.plain || (geteuid() == 0 && (sets[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN)));
}
