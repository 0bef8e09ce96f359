/* The little that the wrapper needs from runc's command line. */
#pragma once

#include <stdbool.h>

struct command {
    bool creates_container;
    const char *bundle;
    const char *log; /* or null */
    bool log_as_json;
};

/* `arguments` starts after the program's name and ends with null. */
struct command parse_command(char **arguments);
