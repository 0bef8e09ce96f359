#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report.h"

struct text read_descriptor(int descriptor, const char *name) {
    enum { STEP = 64 * 1024 };
    struct text text = {0};
    ssize_t count;
    do {
        text.bytes = resized(text.bytes, text.length + STEP + 1);
        count = TEMP_FAILURE_RETRY(read(descriptor, text.bytes + text.length, STEP));
        if (count < 0) {
            return (struct text){0};
        }
        text.length += (size_t)count;
        if (text.length > MAX_FILE_MIB << 20) {
            fail("%s is larger than %d MiB", name, MAX_FILE_MIB);
        }
    } while (count > 0);
    text.bytes[text.length] = '\0';
    return text;
}

struct text read_file(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return (struct text){0};
    }
    struct text text = read_descriptor(descriptor, path);
    close(descriptor);
    return text;
}

struct json *parse_or_fail(struct text text, const char *name) {
    if (!text.bytes) {
        fail("cannot read %s: %s", name, strerror(errno));
    }
    const char *problem;
    struct json *document = json_parse(text.bytes, text.length, &problem);
    if (!document) {
        fail("%s is damaged: %s", name, problem);
    }
    return document;
}

void replace_file(const char *path, const char *content) {
    struct stat old;
    char *draft = formatted("%s.XXXXXX", path);
    int descriptor = stat(path, &old) == 0 ? mkostemp(draft, O_CLOEXEC) : -1;
    if (descriptor < 0) {
        fail("cannot rewrite %s: %s", path, strerror(errno));
    }
    /* No fsync: a bundle does not outlive the boot that made it. */
    if (dprintf(descriptor, "%s\n", content) < 0 ||
        fchown(descriptor, old.st_uid, old.st_gid) != 0 ||
        fchmod(descriptor, old.st_mode & 0777) != 0 || close(descriptor) != 0 ||
        rename(draft, path) != 0) {
        int cause = errno;
        unlink(draft);
        fail("cannot rewrite %s: %s", path, strerror(cause));
    }
}
