#include "rootfs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "report.h"

char *find_rootfs(void) {
    const char *name = "the container's state on standard input";
    struct json *state = parse_or_fail(read_descriptor(STDIN_FILENO, name), name);
    const char *bundle = json_get_string(state, "bundle");
    if (!bundle) {
        fail("%s names no bundle", name);
    }
    const char *config_path = formatted("%s/config.json", bundle);
    struct json *config = parse_or_fail(read_file(config_path), config_path);
    const char *root = json_get_string(json_get(config, "root"), "path");
    if (!root || !*root) {
        fail("%s names no root", config_path);
    }
    char *rootfs = realpath(*root == '/' ? root : formatted("%s/%s", bundle, root), NULL);
    if (!rootfs) {
        fail("cannot find the container's root, %s: %s", root, strerror(errno));
    }
    if (strcmp(rootfs, "/") == 0) {
        fail("the container's root is the host's, whose loader is not ours to change");
    }
    return rootfs;
}
