#pragma once

#include <limits.h>
#include <stddef.h>

/* -1 unless the text is all digits and fits. strtol would tie us to the builder's glibc. */
static inline int decimal(const char *text, size_t length) {
    long value = length > 0 ? 0 : -1;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9' || (value = value * 10 + text[i] - '0') > INT_MAX) {
            return -1;
        }
    }
    return (int)value;
}
