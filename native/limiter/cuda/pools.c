/* Stream-ordered memory. On a stream that is being captured, it is a graph's and no pool's. */
#include "core/pools.h"
#include "core/pointers.h"
#include "cuda.h"

#define LIBRARY CUDA

IMPORT(cuDeviceGetCount, (int *count));
IMPORT(cuDeviceGetMemPool, (void **pool, int device));
IMPORT(cuDeviceGetDefaultMemPool, (void **pool, int device));
IMPORT(cuMemPoolGetAttribute, (void *pool, int attribute, void *value));
IMPORT(cuStreamGetCaptureInfo_v2,
       (void *stream, int *status, uint64_t *id, void **graph, void *dependencies, size_t *count));
IMPORT(cuStreamSynchronize, (void *stream));

AFTER(cuMemPoolTrimTo, 11020, (void *pool, size_t kept), (pool, kept), pools_review(false))

static int read_attribute(void *pool, int attribute, uint64_t *bytes) {
    int mode = cuda_swap_capture_mode(RELAXED_CAPTURE);
    int code = REAL(cuMemPoolGetAttribute)(pool, attribute, bytes);
    cuda_swap_capture_mode(mode);
    return code;
}

static void trim(void *pool) {
    int mode = cuda_swap_capture_mode(RELAXED_CAPTURE);
    REAL(cuMemPoolTrimTo)(pool, 0);
    cuda_swap_capture_mode(mode);
}

static int add(void *pool, int device) {
    static const struct pool_driver driver = {CU_OUT_OF_MEMORY, POOL_STEP, read_attribute, trim};
    const struct card *card;
    int code = cuda_card(device, &card);
    return code || pool_add(&driver, pool, card, 0) ? code : CU_OUT_OF_MEMORY;
}

/* A pool that we did not see made is a device's default one, or else the host's or imported. */
static int add_if_default(void *pool) {
    int count = 0;
    REAL(cuDeviceGetCount)(&count);
    for (int device = 0; device < count; device++) {
        void *default_pool;
        if (REAL(cuDeviceGetDefaultMemPool)(&default_pool, device) == 0 && default_pool == pool) {
            return add(pool, device);
        }
    }
    return 0;
}

HOOK(cuMemPoolDestroy, 11020, (void *pool), (pool)) {
    return pool_destroy(pool, REAL(cuMemPoolDestroy));
}

HOOK(cuMemPoolCreate, 11020, (void **out, const struct pool_properties *wanted), (out, wanted)) {
    int code = REAL(cuMemPoolCreate)(out, wanted);
    if (code == 0 && wanted->location.type == ON_DEVICE &&
        (code = add(*out, wanted->location.id))) {
        REAL(cuMemPoolDestroy)(*out);
    }
    return code;
}

/* The only way to a device's default pool of managed memory. */
#define POOL_FINDER(function)                                                                      \
    HOOK(function, 13000, (void **out, struct location *location, int type),                       \
         (out, location, type)) {                                                                  \
        int code = REAL(function)(out, location, type);                                            \
        return code == 0 && location->type == ON_DEVICE ? add(*out, location->id) : code;          \
    }

/* Our own calls are those of the legacy form, to which the thread's stream must be named. */
static void *named(void *stream, bool per_thread) {
    return stream || !per_thread ? stream : THREADS_OWN_STREAM;
}

static bool is_captured(void *stream, struct capture *capture) {
    enum { ACTIVE = 1 };
    int status = 0;
    REAL(cuStreamGetCaptureInfo_v2)(stream, &status, &capture->id, &capture->graph, NULL, NULL);
    return status == ACTIVE;
}

static int allocate_for_graph(struct capture capture, const struct card *card,
                              const struct pool_request *request) {
    int code = graph_check_allocation(capture, card, request->stream, request->size);
    if (code == 0 && (code = request->ask(request)) == 0) {
        graph_note_allocation(capture.graph, card, request->size);
        struct name name = NAME(POINTER, *(device_pointer *)request->out);
        pointer_add_for_graph(&(struct holding){name, card, .span = request->size});
    }
    return code;
}

static void note_free(device_pointer pointer, void *stream) {
    struct capture capture;
    uint64_t size = holding_release(NAME(POINTER, pointer));
    if (size > 0 && is_captured(stream, &capture)) {
        graph_note_free(capture.graph, stream, size);
    }
}

#define RELEASER(function, per_thread)                                                             \
    AFTER(function, 11020, (device_pointer pointer, void *stream), (pointer, stream),              \
          note_free(pointer, named(stream, per_thread)))

// clang-format off
POOL_FINDER(cuMemGetDefaultMemPool)
POOL_FINDER(cuMemGetMemPool)
RELEASER(cuMemFreeAsync, false)
RELEASER(cuMemFreeAsync_ptsz, true)
// clang-format on

static void undo(const struct pool_request *request) {
    REAL(cuMemFreeAsync)(*(device_pointer *)request->out, request->stream);
    REAL(cuStreamSynchronize)(request->stream);
}

static int allocate(struct pool_request request) {
    const struct card *card = pool_card(request.pool);
    int code = card ? 0 : add_if_default(request.pool);
    if (code != 0) {
        return code;
    }
    struct capture capture;
    if ((card || (card = pool_card(request.pool))) && is_captured(request.stream, &capture)) {
        return allocate_for_graph(capture, card, &request);
    }
    request.undo = undo;
    return pool_allocate(&request);
}

static int current_pool(void *stream, void **pool) {
    int device, code = cuda_stream_device(stream, &device);
    return code ? code : REAL(cuDeviceGetMemPool)(pool, device);
}

#define ALLOCATORS(suffix, per_thread)                                                             \
    static int ask_current##suffix(const struct pool_request *request);                            \
    static int ask_named##suffix(const struct pool_request *request);                              \
    HOOK(cuMemAllocAsync##suffix, 11020, (device_pointer * out, size_t size, void *stream),        \
         (out, size, stream)) {                                                                    \
        struct pool_request request = {NULL, named(stream, per_thread), out, size,                 \
                                       .ask = ask_current##suffix};                                \
        int code = current_pool(request.stream, &request.pool);                                    \
        return code ? code : allocate(request);                                                    \
    }                                                                                              \
    HOOK(cuMemAllocFromPoolAsync##suffix, 11020,                                                   \
         (device_pointer * out, size_t size, void *pool, void *stream),                            \
         (out, size, pool, stream)) {                                                              \
        return allocate((struct pool_request){pool, named(stream, per_thread), out, size,          \
                                              .ask = ask_named##suffix});                          \
    }                                                                                              \
    static int ask_current##suffix(const struct pool_request *request) {                           \
        return REAL(cuMemAllocAsync##suffix)(request->out, request->size, request->stream);        \
    }                                                                                              \
    static int ask_named##suffix(const struct pool_request *request) {                             \
        return REAL(cuMemAllocFromPoolAsync##suffix)(request->out, request->size, request->pool,   \
                                                     request->stream);                             \
    }

// clang-format off
ALLOCATORS(, false)
ALLOCATORS(_ptsz, true)
// clang-format on
