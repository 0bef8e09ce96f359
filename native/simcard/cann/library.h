// What the files of libruntime.so share.
#pragma once

#include "compute/streams.h"
#include "runtime.h"

// The runtime has no call for starting it: the first that needs a device does.
int find_device(int32_t device, const struct chip **chip);

// Every call starts with one of these. Each takes the driver's lock and declares what it finds.
#define ENTER(arguments_valid)                                                                     \
    LOCK_DRIVER();                                                                                 \
    TRY(check(arguments_valid))

#define ENTER_CONTEXT(found, arguments_valid)                                                      \
    ENTER(arguments_valid);                                                                        \
    struct context *found;                                                                         \
    TRY(context_current(&found))

#define ENTER_STREAM(found, arguments_valid)                                                       \
    ENTER(arguments_valid);                                                                        \
    struct stream *found;                                                                          \
    TRY(stream_find(handle, &found))
