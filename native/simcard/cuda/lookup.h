#pragma once

#include <stdbool.h>

typedef int any_call(void);

enum lookup_status { FOUND, NAME_UNKNOWN, VERSION_TOO_LOW };

enum lookup_status look_up(const char *name, int version, bool per_thread, any_call **call);
