/* Stream-ordered memory, and the waits at which its pools shrink. */
#include "core/pools.h"
#include "cann.h"
#include "core/bytes.h"

#define LIBRARY CANN

struct acl_pool_properties {
    int allocation_type, handle_type;
    uint32_t device;
    int side;
};

struct rt_pool_properties {
    uint32_t side, device;
};

enum { ON_DEVICE = 1 };

IMPORT(rtMemPoolGetAttr, (void *pool, int attribute, void *value));

#define TRIMMER(function, size_type)                                                               \
    CANN_AFTER(function, (void *pool, size_type kept), (pool, kept), pools_review(false))
#define RELEASER(function, parameters)                                                             \
    CANN_AFTER(function, parameters, (held, stream), holding_release(NAME(POINTER, held)))
#define WAITER(function, parameters, arguments)                                                    \
    CANN_AFTER(function, parameters, arguments, pools_review(false))
#define DESTROYER(function, parameters)                                                            \
    CANN_HOOK(function, parameters, (pool)) {                                                      \
        return pool_destroy(pool, REAL(function));                                                 \
    }

// clang-format off
WITH_IMPL(TRIMMER, aclrtMemPoolTrimTo, size_t)
TRIMMER(rtMemPoolTrimTo, uint64_t)
WITH_IMPL(RELEASER, aclrtMemPoolFreeAsync, (void *held, void *stream))
RELEASER(rtMemPoolFreeAsync, (void *held, void *stream))
WITH_IMPL(DESTROYER, aclrtMemPoolDestroy, (void *pool))
DESTROYER(rtMemPoolDestroy, (void *pool))

WITH_IMPL(WAITER, aclrtSynchronizeStream, (void *stream), (stream))
WITH_IMPL(WAITER, aclrtSynchronizeStreamWithTimeout, (void *stream, int32_t ms), (stream, ms))
WITH_IMPL(WAITER, aclrtSynchronizeEvent, (void *event), (event))
WITH_IMPL(WAITER, aclrtSynchronizeEventWithTimeout, (void *event, int32_t ms), (event, ms))
WITH_IMPL(WAITER, aclrtSynchronizeDevice, (void), ())
WITH_IMPL(WAITER, aclrtSynchronizeDeviceWithTimeout, (int32_t ms), (ms))
WAITER(rtStreamSynchronize, (void *stream), (stream))
WAITER(rtStreamSynchronizeWithTimeout, (void *stream, int32_t ms), (stream, ms))
WAITER(rtEventSynchronize, (void *event), (event))
WAITER(rtEventSynchronizeWithTimeout, (void *event, int32_t ms), (event, ms))
WAITER(rtDeviceSynchronize, (void), ())
WAITER(rtDeviceSynchronizeWithTimeout, (int32_t ms), (ms))
// clang-format on

static int read_attribute(void *pool, int attribute, uint64_t *bytes) {
    return REAL(rtMemPoolGetAttr)(pool, attribute, bytes);
}

static void trim(void *pool) {
    REAL(rtMemPoolTrimTo)(pool, 0);
}

static void undo(const struct pool_request *request) {
    REAL(rtMemPoolFreeAsync)(*(void **)request->out, request->stream);
    REAL(rtStreamSynchronize)(request->stream);
}

static int add(void *pool, int32_t device) {
    static const struct pool_driver driver = {RT_OUT_OF_MEMORY, BLOCK_BYTES, read_attribute, trim};
    const struct card *card;
    int code = cann_card(device, &card);
    return code || pool_add(&driver, pool, card, primary_context(card)) ? code : RT_OUT_OF_MEMORY;
}

#define CREATOR(function, properties)                                                              \
    CANN_HOOK(function, (void **out, const properties *wanted), (out, wanted)) {                   \
        int code = REAL(function)(out, wanted);                                                    \
        if (code == 0 && wanted->side == ON_DEVICE && (code = add(*out, wanted->device))) {        \
            REAL(rtMemPoolDestroy)(*out);                                                          \
        }                                                                                          \
        return code;                                                                               \
    }

#define ALLOCATOR(function, size_type)                                                             \
    static int ask_##function(const struct pool_request *request);                                 \
    CANN_HOOK(function, (void **out, size_type size, void *pool, void *stream),                    \
              (out, size, pool, stream)) {                                                         \
        return pool_allocate(                                                                      \
            &(struct pool_request){pool, stream, out, size, ask_##function, undo});                \
    }                                                                                              \
    static int ask_##function(const struct pool_request *request) {                                \
        return REAL(function)(request->out, request->size, request->pool, request->stream);        \
    }

// clang-format off
WITH_IMPL(CREATOR, aclrtMemPoolCreate, struct acl_pool_properties)
CREATOR(rtMemPoolCreate, struct rt_pool_properties)
WITH_IMPL(ALLOCATOR, aclrtMemPoolMallocAsync, size_t)
ALLOCATOR(rtMemPoolMallocAsync, uint64_t)
// clang-format on
