// What the files of libcuda.so.1 share.
//
// A CUdeviceptr is declared as a pointer here, which is what it holds and how it is passed.
#pragma once

#include "compute/streams.h"

#define CUDA_ERRORS(ERROR)                                                                         \
    ERROR(INVALID_VALUE, 1, "invalid argument")                                                    \
    ERROR(OUT_OF_MEMORY, 2, "out of memory")                                                       \
    ERROR(NOT_INITIALIZED, 3, "initialization error")                                              \
    ERROR(DEVICE_UNAVAILABLE, 46, "CUDA-capable device(s) is/are busy or unavailable")             \
    ERROR(NO_DEVICE, 100, "no CUDA-capable device is detected")                                    \
    ERROR(INVALID_DEVICE, 101, "invalid device ordinal")                                           \
    ERROR(INVALID_CONTEXT, 201, "invalid device context")                                          \
    ERROR(FILE_NOT_FOUND, 301, "file not found")                                                   \
    ERROR(INVALID_HANDLE, 400, "invalid resource handle")                                          \
    ERROR(ILLEGAL_STATE, 401, "the operation cannot be performed in the present state")            \
    ERROR(NOT_FOUND, 500, "named symbol not found")                                                \
    ERROR(NOT_READY, 600, "device not ready")                                                      \
    ERROR(ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")                        \
    ERROR(LAUNCH_FAILED, 719, "unspecified launch failure")                                        \
    ERROR(NOT_SUPPORTED, 801, "operation not supported")                                           \
    ERROR(STREAM_CAPTURE_UNSUPPORTED, 900, "operation not permitted when stream is capturing")     \
    ERROR(STREAM_CAPTURE_INVALIDATED, 901, "an earlier error ruined the capture")                  \
    ERROR(STREAM_CAPTURE_MERGE, 902, "operation would merge two captures")                         \
    ERROR(STREAM_CAPTURE_UNMATCHED, 903, "capture was not begun in this stream")                   \
    ERROR(STREAM_CAPTURE_UNJOINED, 904, "capturing stream has unjoined work")                      \
    ERROR(STREAM_CAPTURE_ISOLATION, 905, "capture would depend on uncaptured work")                \
    ERROR(STREAM_CAPTURE_IMPLICIT, 906, "legacy stream would depend on a capturing stream")        \
    ERROR(CAPTURED_EVENT, 907, "event was last recorded in a capturing stream")                    \
    ERROR(STREAM_CAPTURE_WRONG_THREAD, 908, "capture was begun by another thread")                 \
    ERROR(UNKNOWN, 999, "unknown error")

#define DECLARE_ERROR(name, code, text) CUDA_ERROR_##name = code,
enum { CUDA_SUCCESS, CUDA_ERRORS(DECLARE_ERROR) };

#define STREAM_LEGACY ((void *)1)
#define STREAM_PER_THREAD ((void *)2)

struct location {
    enum { LOCATION_DEVICE = 1, LOCATION_HOST, LOCATION_HOST_NUMA } type;
    int id;
};

// CUmemAllocationProp and CUmemPoolProps both start like this.
struct memory_properties {
    int allocation_type, handle_types;
    struct location location;
};

int check_initialized(void);
int find_device(int ordinal, const struct chip **chip);
// The chip is null for a location on the host.
int find_location(const struct memory_properties *properties, const struct chip **chip);
int find_stream(void *handle, struct stream **stream);
// What a launch of the function would run.
int launch_task(const void *function, void **parameters, void **extra, struct task *task);

// Every call starts with one of these. Each takes the driver's lock and declares what it finds.
#define ENTER(arguments_valid)                                                                     \
    LOCK_DRIVER();                                                                                 \
    TRY(check_initialized());                                                                      \
    TRY(check(arguments_valid))

#define ENTER_DEVICE(chip, ordinal, arguments_valid)                                               \
    ENTER(arguments_valid);                                                                        \
    const struct chip *chip;                                                                       \
    TRY(find_device(ordinal, &chip))

#define ENTER_CONTEXT(found, arguments_valid)                                                      \
    ENTER(arguments_valid);                                                                        \
    struct context *found;                                                                         \
    TRY(context_current(&found))

#define ENTER_STREAM(found, arguments_valid)                                                       \
    ENTER(arguments_valid);                                                                        \
    struct stream *found;                                                                          \
    TRY(find_stream(handle, &found))

// Defines the `_ptsz` twin of a call, in which a null stream `handle` means the thread's own.
#define PER_THREAD(name, parameters, arguments)                                                    \
    EXPORT int name##_ptsz parameters {                                                            \
        handle = handle ? handle : STREAM_PER_THREAD;                                              \
        return name arguments;                                                                     \
    }                                                                                              \
    extern __typeof__(name) name##_ptsz
