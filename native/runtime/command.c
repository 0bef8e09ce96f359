#include "command.h"

#include <string.h>

#include "report.h"

/* The flags that take a value, which may look like anything: `--root create`. Two are crun's. */
static const char *const GLOBAL_FLAGS[] = {
    "log", "log-format", "root", "criu", "rootless", "cgroup-manager", "log-level", NULL,
};
static const char *const CREATE_FLAGS[] = {
    "bundle", "b", "console-socket", "pidfd-socket", "pid-file", "preserve-fds", NULL,
};

struct flag {
    const char *name, *value;
};

static bool is(const char *word, const char *expected) {
    return word && strcmp(word, expected) == 0;
}

static bool is_flag(const char *argument) {
    return argument && argument[0] == '-' && argument[1] != '\0' && !is(argument, "--");
}

/* Go's rules: one dash or two, and the value after `=` or in the next argument. */
static struct flag take_flag(char ***next, const char *const *with_value) {
    const char *name = *(*next)++;
    name += name[1] == '-' ? 2 : 1;
    const char *equals = strchr(name, '=');
    if (equals) {
        return (struct flag){formatted("%.*s", (int)(equals - name), name), equals + 1};
    }
    for (; *with_value; with_value++) {
        if (is(name, *with_value) && **next) {
            return (struct flag){name, *(*next)++};
        }
    }
    return (struct flag){name, ""};
}

struct command parse_command(char **next) {
    struct command command = {.bundle = "."};
    while (is_flag(*next)) {
        struct flag flag = take_flag(&next, GLOBAL_FLAGS);
        if (is(flag.name, "log")) {
            command.log = flag.value;
        } else if (is(flag.name, "log-format")) {
            command.log_as_json = is(flag.value, "json");
        }
    }
    next += is(*next, "--");
    command.creates_container = is(*next, "create") || is(*next, "run");

    /* runc takes these flags on either side of the container's id. */
    while (command.creates_container && *next && !is(*next, "--")) {
        if (!is_flag(*next)) {
            next++;
            continue;
        }
        struct flag flag = take_flag(&next, CREATE_FLAGS);
        if (is(flag.name, "bundle") || is(flag.name, "b")) {
            command.bundle = *flag.value ? flag.value : ".";
        }
    }
    return command;
}
