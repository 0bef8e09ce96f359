#include "report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "json.h"

#define PROGRAM "kubexpu-runtime: "

static const char *log_path;
static bool log_as_json;

void report_to_log(const char *path, bool as_json) {
    log_path = path;
    log_as_json = as_json;
}

static void append_to_log(const char *message) {
    FILE *log = fopen(log_path, "ae");
    if (!log) {
        return;
    }
    char when[32];
    time_t now = time(NULL);
    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", gmtime(&now));
    if (log_as_json) {
        fprintf(log, "{\"level\":\"error\",\"time\":\"%s\",\"msg\":", when);
    } else {
        fprintf(log, "time=\"%s\" level=error msg=", when);
    }
    json_write_quoted(log, message);
    fputs(log_as_json ? "}\n" : "\n", log);
    fclose(log);
}

void fail(const char *format, ...) {
    char message[4096] = PROGRAM;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + sizeof PROGRAM - 1, sizeof message - sizeof PROGRAM, format, arguments);
    va_end(arguments);

    fprintf(stderr, "%s\n", message);
    if (log_path) {
        append_to_log(message);
    }
    exit(EXIT_FAILURE);
}

void warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs(PROGRAM "warning: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

char *formatted(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        fail("out of memory");
    }
    return text;
}

void *resized(void *memory, size_t bytes) {
    memory = realloc(memory, bytes);
    if (!memory) {
        fail("out of memory");
    }
    return memory;
}
