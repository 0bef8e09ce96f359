// Copies and fills. They keep their place in the stream, and take no time on the chip.
#include "compute/memory.h"
#include "library.h"

enum side { DEVICE, ANYWHERE };
enum timing { WAIT, QUEUE };

static bool is_valid(const void *address, size_t size, enum side side) {
    if (side == DEVICE || region_at(address))
        return is_device_range(address, size);
    return address || size == 0;
}

static int copy(void *target, enum side to, const void *source, enum side from, size_t size,
                void *handle, enum timing timing) {
    ENTER_STREAM(stream, is_valid(target, size, to) && is_valid(source, size, from));
    return (timing == WAIT ? stream_run : stream_submit)(stream, copy_task(target, source, size));
}

static int fill(void *target, uint32_t value, unsigned width, size_t count, void *handle) {
    ENTER_STREAM(stream, (uintptr_t)target % width == 0);
    return stream_submit(stream, fill_task(target, value, width, count));
}

// Each comes in four forms: on the default stream or a given one, and legacy or per thread.
#define COPY(name, version, to, from)                                                              \
    EXPORT int name##version(void *target, const void *source, size_t size) {                      \
        return copy(target, to, source, from, size, STREAM_LEGACY, WAIT);                          \
    }                                                                                              \
    EXPORT int name##version##_ptds(void *target, const void *source, size_t size) {               \
        return copy(target, to, source, from, size, STREAM_PER_THREAD, WAIT);                      \
    }                                                                                              \
    EXPORT int name##Async##version(void *target, const void *source, size_t size, void *handle) { \
        return copy(target, to, source, from, size, handle, QUEUE);                                \
    }                                                                                              \
    PER_THREAD(name##Async##version,                                                               \
               (void *target, const void *source, size_t size, void *handle),                      \
               (target, source, size, handle))

#define FILL(name, type)                                                                           \
    EXPORT int name##_v2(void *target, type value, size_t count) {                                 \
        return fill(target, value, sizeof value, count, STREAM_LEGACY);                            \
    }                                                                                              \
    EXPORT int name##_v2_ptds(void *target, type value, size_t count) {                            \
        return fill(target, value, sizeof value, count, STREAM_PER_THREAD);                        \
    }                                                                                              \
    EXPORT int name##Async(void *target, type value, size_t count, void *handle) {                 \
        return fill(target, value, sizeof value, count, handle);                                   \
    }                                                                                              \
    PER_THREAD(name##Async, (void *target, type value, size_t count, void *handle),                \
               (target, value, count, handle))

COPY(cuMemcpy, , ANYWHERE, ANYWHERE);
COPY(cuMemcpyHtoD, _v2, DEVICE, ANYWHERE);
COPY(cuMemcpyDtoH, _v2, ANYWHERE, DEVICE);
COPY(cuMemcpyDtoD, _v2, DEVICE, DEVICE);
FILL(cuMemsetD8, uint8_t);
FILL(cuMemsetD32, uint32_t);
