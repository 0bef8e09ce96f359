/*
 * Stream-ordered memory. It comes from pools, which grow in large steps and keep what is freed, so
 * the charge is each pool's size as the driver reports it and not the sum of the allocations.
 */
#include <stdlib.h>

#include "core/bytes.h"
#include "core/process.h"
#include "core/usage.h"
#include "cuda.h"

#define LIBRARY CUDA

enum { RESERVED_BYTES = 5, USED_BYTES = 7 };

IMPORT(cuDeviceGetCount, (int *count));
IMPORT(cuDeviceGetMemPool, (void **pool, int device));
IMPORT(cuDeviceGetDefaultMemPool, (void **pool, int device));
IMPORT(cuMemPoolGetAttribute, (void *pool, int attribute, void *value));

struct pool {
    void *handle;
    int device;
    const struct card *card;
    uint64_t charged;
    struct pool *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pool *_Atomic pools;

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&lock, NULL);
    pools = NULL;
}

AFTER(cuMemPoolTrimTo, 11020, (void *pool, size_t kept), (pool, kept), pools_review(false))

static uint64_t read_bytes(const struct pool *pool, int attribute, uint64_t otherwise) {
    uint64_t bytes;
    int mode = cuda_swap_capture_mode(RELAXED_CAPTURE);
    int code = REAL(cuMemPoolGetAttribute)(pool->handle, attribute, &bytes);
    cuda_swap_capture_mode(mode);
    return code == 0 ? bytes : otherwise;
}

static void trim(const struct pool *pool) {
    int mode = cuda_swap_capture_mode(RELAXED_CAPTURE);
    REAL(cuMemPoolTrimTo)(pool->handle, 0);
    cuda_swap_capture_mode(mode);
}

static void review(struct pool *pool) {
    uint64_t bytes = read_bytes(pool, RESERVED_BYTES, pool->charged);
    usage_force(pool->card, pool->charged, bytes);
    holding_set_bytes(NAME(POOL, pool->handle), pool->charged = bytes);
}

static void review_all(bool trimming) {
    for (struct pool *pool = pools; pool; pool = pool->next) {
        if (trimming) {
            trim(pool);
        }
        review(pool);
    }
}

void pools_review(bool trimming) {
    if (pools) {
        LOCKED(&lock);
        review_all(trimming);
    }
}

static struct pool *find(void *handle) {
    struct pool *pool = pools;
    while (pool && pool->handle != handle) {
        pool = pool->next;
    }
    return pool;
}

static int add(void *handle, int device) {
    const struct card *card;
    int code = cuda_card(device, &card);
    struct pool *pool = code == 0 ? malloc(sizeof *pool) : NULL;
    if (!pool) {
        return code ? code : CU_OUT_OF_MEMORY;
    }
    *pool = (struct pool){.handle = handle, .device = device, .card = card, .next = pools};
    pools = pool;
    holding_add((struct holding){.name = NAME(POOL, handle), .card = card}, NAME(NOTHING, 0));
    return 0;
}

/* A pool that we did not see made is a device's default one, or else the host's or imported. */
static int add_if_default(void *handle) {
    int count = 0;
    REAL(cuDeviceGetCount)(&count);
    for (int device = 0; device < count; device++) {
        void *default_pool;
        if (REAL(cuDeviceGetDefaultMemPool)(&default_pool, device) == 0 && default_pool == handle) {
            return add(handle, device);
        }
    }
    return 0;
}

/* Pools live on while memory from them is in use, and so does their holding. */
HOOK(cuMemPoolDestroy, 11020, (void *handle), (handle)) {
    LOCKED(&lock);
    struct pool *pool = find(handle);
    int code = REAL(cuMemPoolDestroy)(handle);
    if (code != 0 || !pool) {
        return code;
    }
    if (pools == pool) {
        pools = pool->next;
    }
    for (struct pool *other = pools; other; other = other->next) {
        if (other->next == pool) {
            other->next = pool->next;
        }
    }
    free(pool);
    holding_release(NAME(POOL, handle));
    return 0;
}

HOOK(cuMemPoolCreate, 11020, (void **out, const struct pool_properties *wanted), (out, wanted)) {
    LOCKED(&lock);
    int code = REAL(cuMemPoolCreate)(out, wanted);
    if (code == 0 && wanted->location.type == ON_DEVICE &&
        (code = add(*out, wanted->location.id))) {
        REAL(cuMemPoolDestroy)(*out);
    }
    return code;
}

/* The calls that must agree on what stream 0 means. */
struct stream_calls {
    int (*allocate)(device_pointer *out, size_t size, void *stream);
    int (*allocate_from)(device_pointer *out, size_t size, void *pool, void *stream);
    int (*release)(device_pointer pointer, void *stream);
    int (*is_capturing)(void *stream, int *status);
    int (*synchronize)(void *stream);
};

struct request {
    struct stream_calls calls;
    device_pointer *out;
    size_t size;
    void *named_pool, *stream;
};

static int ask_driver(const struct request *request) {
    if (request->calls.allocate) {
        return request->calls.allocate(request->out, request->size, request->stream);
    }
    return request->calls.allocate_from(request->out, request->size, request->named_pool,
                                        request->stream);
}

static int allocate_for_graph(const struct request *request, int device) {
    int code = graph_promise(device, request->size);
    if (code == 0 && (code = ask_driver(request))) {
        graph_withdraw(device, request->size);
    }
    return code;
}

static bool reserve_growth(struct pool *pool, uint64_t bytes) {
    if (!usage_reserve(pool->card, bytes)) {
        return false;
    }
    pool->charged += bytes;
    return true;
}

static bool make_room(struct pool *pool, size_t size) {
    uint64_t growth = round_up(size, POOL_STEP);
    if (reserve_growth(pool, growth)) {
        return true;
    }
    review(pool);
    if (plus(read_bytes(pool, USED_BYTES, pool->charged), size) <= pool->charged) {
        return true;
    }
    review_all(true);
    return reserve_growth(pool, growth);
}

static int allocate_in(struct pool *pool, const struct request *request) {
    if (!make_room(pool, request->size)) {
        return CU_OUT_OF_MEMORY;
    }
    int code = ask_driver(request);
    uint64_t bytes = read_bytes(pool, RESERVED_BYTES, pool->charged);
    if (usage_adjust(pool->card, pool->charged, bytes)) {
        pool->charged = bytes;
    } else if (code == 0) {
        /* The pool's idle memory was in pieces too small, and it grew after all. */
        request->calls.release(*request->out, request->stream);
        request->calls.synchronize(request->stream);
        trim(pool);
        code = CU_OUT_OF_MEMORY;
    }
    review(pool);
    if (code == 0) {
        struct holding holding = {.name = NAME(POINTER, *request->out), .card = pool->card};
        holding_add(holding, NAME(POOL, pool->handle));
    }
    return code;
}

static int allocate(const struct request *request) {
    void *handle = request->named_pool;
    int device, capturing = 0, code = 0;
    if (request->calls.allocate && ((code = cuda_stream_device(request->stream, &device)) ||
                                    (code = REAL(cuDeviceGetMemPool)(&handle, device)))) {
        return code;
    }
    LOCKED(&lock);
    if (!find(handle) && (code = add_if_default(handle))) {
        return code;
    }
    struct pool *pool = find(handle);
    if (!pool || !request->out || request->size == 0) {
        return ask_driver(request);
    }
    request->calls.is_capturing(request->stream, &capturing);
    return capturing ? allocate_for_graph(request, pool->device) : allocate_in(pool, request);
}

/* Pools give memory back when the program waits, and a sibling process may be waiting for it. */
#define WAITER(function, version, parameters, arguments)                                           \
    AFTER(function, version, parameters, arguments, (pools_review(false), graphs_review(true)))

#define STREAM_HOOKS(suffix, synchronize_version)                                                  \
    IMPORT(cuStreamIsCapturing##suffix, (void *stream, int *status));                              \
    WAITER(cuStreamSynchronize##suffix, synchronize_version, (void *stream), (stream))             \
    AFTER(cuMemFreeAsync##suffix, 11020, (device_pointer pointer, void *stream),                   \
          (pointer, stream), holding_release(NAME(POINTER, pointer)))                              \
    static struct stream_calls stream_calls##suffix(void) {                                        \
        return (struct stream_calls){.release = REAL(cuMemFreeAsync##suffix),                      \
                                     .is_capturing = REAL(cuStreamIsCapturing##suffix),            \
                                     .synchronize = REAL(cuStreamSynchronize##suffix)};            \
    }                                                                                              \
    HOOK(cuMemAllocAsync##suffix, 11020, (device_pointer * out, size_t size, void *stream),        \
         (out, size, stream)) {                                                                    \
        struct request request = {stream_calls##suffix(), out, size, NULL, stream};                \
        request.calls.allocate = REAL(cuMemAllocAsync##suffix);                                    \
        return allocate(&request);                                                                 \
    }                                                                                              \
    HOOK(cuMemAllocFromPoolAsync##suffix, 11020,                                                   \
         (device_pointer * out, size_t size, void *pool, void *stream),                            \
         (out, size, pool, stream)) {                                                              \
        struct request request = {stream_calls##suffix(), out, size, pool, stream};                \
        request.calls.allocate_from = REAL(cuMemAllocFromPoolAsync##suffix);                       \
        return allocate(&request);                                                                 \
    }

// clang-format off
STREAM_HOOKS(, 2000)
STREAM_HOOKS(_ptsz, 7000)
WAITER(cuEventSynchronize, 2000, (void *event), (event))
WAITER(cuCtxSynchronize, 2000, (void), ())
WAITER(cuCtxSynchronize_v2, 13000, (void *context), (context))
// clang-format on
