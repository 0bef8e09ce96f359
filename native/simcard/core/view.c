// What the kernel would know of the caller: the nodes it can open, its container and its rights.
#include "partitions.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define NO_NODE 0
#define PARTITION_MAJOR ((unsigned)server.major + 2)
#define CAPS_DIRECTORY "nvidia-caps"

static bool is_simulated(dev_t number) {
    return major(number) == (unsigned)server.major || major(number) == PARTITION_MAJOR;
}

// No driver is behind the major, so ENXIO is the kernel's way of saying that the file's mode, the
// mount and the device cgroup all let the caller through.
static dev_t open_character_node(int directory, const char *name, dev_t number) {
    if (!is_simulated(number))
        return NO_NODE;
    int descriptor = openat(directory, name, O_RDWR | O_CLOEXEC);
    if (descriptor >= 0)
        close(descriptor);
    return descriptor < 0 && errno == ENXIO ? number : NO_NODE;
}

// A plain node is a regular file that holds `major:minor`.
static dev_t open_plain_node(int directory, const char *name) {
    int descriptor = openat(directory, name, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NO_NODE;
    char text[16] = "";
    unsigned node_major, node_minor;
    bool parsed = read(descriptor, text, sizeof text - 1) > 0 &&
                  sscanf(text, "%u:%u", &node_major, &node_minor) == 2;
    close(descriptor);
    return parsed ? makedev(node_major, node_minor) : NO_NODE;
}

static dev_t open_node(int directory, const char *name) {
    struct stat status;
    if (fstatat(directory, name, &status, 0) != 0)
        return NO_NODE;
    if (S_ISCHR(status.st_mode))
        return open_character_node(directory, name, status.st_rdev);
    return server.plain && S_ISREG(status.st_mode) ? open_plain_node(directory, name) : NO_NODE;
}

static int open_directory(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_node_directory(void) {
    int descriptor = open_directory(server.directory, "dev");
    return descriptor >= 0 ? descriptor : open_directory(AT_FDCWD, "/dev");
}

static void try_nodes(int descriptor, struct view *view) {
    DIR *directory = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        dev_t node = open_node(descriptor, entry->d_name);
        if (major(node) == (unsigned)server.major && minor(node) < LENGTH(view->opens))
            view->opens[minor(node)] = true;
        else if (major(node) == PARTITION_MAJOR && minor(node) < PARTITION_MINORS)
            view->opens_partition[minor(node)] = true;
        else if (strcmp(entry->d_name, CAPS_DIRECTORY) == 0)
            try_nodes(open_directory(descriptor, CAPS_DIRECTORY), view);
    }
    closedir(directory);
}

struct view view_nodes(void) {
    struct view view = {0};
    try_nodes(open_node_directory(), &view);
    for (int index = 0; index < server.chip_count; index++) {
        const struct chip *chip = &server.chips[index];
        if (!view.opens[chip->minor])
            chip = is_ascend() ? next_open_partition(&view, chip, &(int){0}) : NULL;
        if (chip && !division_of(chip)->absent)
            view.chips[view.count++] = chip;
    }
    return view;
}

struct node_name {
    char text[48];
};

static struct node_name partition_node_name(int minor) {
    struct node_name name;
    snprintf(name.text, sizeof name.text, "%s%d",
             is_ascend() ? "vdavinci" : CAPS_DIRECTORY "/nvidia-cap", minor);
    return name;
}

// Only a caller that has found a chip in the directory gets here, so it is never the host's /dev.
void make_partition_node(int minor) {
    struct node_name name = partition_node_name(minor);
    int directory = open_node_directory();
    if (!is_ascend() && mkdirat(directory, CAPS_DIRECTORY, 0) == 0)
        fchmodat(directory, CAPS_DIRECTORY, 0755, 0);
    if (server.plain) {
        int file = openat(directory, name.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        dprintf(file, "%u:%d\n", PARTITION_MAJOR, minor);
        close(file);
    } else {
        mknodat(directory, name.text, S_IFCHR, makedev(PARTITION_MAJOR, minor));
    }
    fchmodat(directory, name.text, is_ascend() ? 0660 : 0666, 0);
    close(directory);
}

// A reboot gets here from outside, where a node of that name may be a real one.
void remove_partition_node(int minor) {
    struct node_name name = partition_node_name(minor);
    int directory = open_node_directory();
    if (open_node(directory, name.text) == makedev(PARTITION_MAJOR, minor))
        unlinkat(directory, name.text, 0);
    close(directory);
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
