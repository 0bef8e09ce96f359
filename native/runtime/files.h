#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "json.h"

/* Many times the largest pod that Kubernetes can store. */
#define MAX_FILE_MIB 16

struct text {
    char *bytes; /* followed by a zero; null, with errno set, if the file could not be read */
    size_t length;
};

/* Both fail on a file larger than MAX_FILE_MIB. */
struct text read_descriptor(int descriptor, const char *name);
struct text read_file(const char *path);

/* Fails with the cause unless `text` was read and is JSON. */
struct json *parse_or_fail(struct text text, const char *name);

/* Readers see the old content or the new. The file keeps its owner and mode. */
void replace_file(const char *path, const char *content);
