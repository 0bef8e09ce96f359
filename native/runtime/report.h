/* Failures and warnings, said where a container engine looks for them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* Also appends failures to runc's --log file, from which containerd and Docker take the cause. */
void report_to_log(const char *path, bool as_json);

PRINTF_LIKE _Noreturn void fail(const char *format, ...);
PRINTF_LIKE void warn(const char *format, ...);

/* These two fail instead of returning null. The program is short-lived and frees nothing. */
PRINTF_LIKE char *formatted(const char *format, ...);
void *resized(void *memory, size_t bytes);
