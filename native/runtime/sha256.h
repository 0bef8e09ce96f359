#pragma once

#include <stddef.h>

enum { SHA256_DIGITS = 64 };

/* In lower-case hexadecimal. */
char *sha256(const char *bytes, size_t length);
