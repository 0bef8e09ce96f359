/* CUDA's launches, and the events by which they are timed. */
#include "launches.h"

#include <pthread.h>

#include "cuda.h"

#define LIBRARY CUDA

enum { NOT_READY = 600, NOT_PERMITTED = 800 };

struct launch_config {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
};

IMPORT(cuStreamIsCapturing, (void *stream, int *status));
IMPORT(cuStreamGetCtx, (void *stream, void **context));
IMPORT(cuCtxGetCurrent, (void **context));
IMPORT(cuCtxSetCurrent, (void *context));
IMPORT(cuCtxPushCurrent_v2, (void *context));
IMPORT(cuCtxPopCurrent_v2, (void **context));
IMPORT(cuCtxGetDevice, (int *device));
IMPORT(cuEventCreate, (void **event, unsigned flags));
IMPORT(cuEventDestroy_v2, (void *event));
IMPORT(cuEventRecord, (void *event, void *stream));
IMPORT(cuEventQuery, (void *event));
IMPORT(cuEventElapsedTime, (float *milliseconds, void *start, void *end));

static bool locate(void *stream, struct place *place) {
    *place = (struct place){.stream = stream == LEGACY_STREAM_HANDLE ? NULL : stream};
    if (stream == THREAD_STREAM_HANDLE) {
        place->thread = (uintptr_t)pthread_self();
    }
    int capture_status;
    /* Where the driver cannot name a stream's context, as for a green one, it is the current. */
    return REAL(cuStreamIsCapturing)(stream, &capture_status) == 0 && capture_status == 0 &&
           (REAL(cuStreamGetCtx)(stream, &place->context) == 0 ||
            REAL(cuCtxGetCurrent)(&place->context) == 0);
}

/* Returns whether the context had to be pushed. A stream need not be of the current one. */
static bool visit(void *context) {
    void *current;
    return (REAL(cuCtxGetCurrent)(&current) != 0 || current != context) &&
           REAL(cuCtxPushCurrent_v2)(context) == 0;
}

static void leave(bool was_pushed) {
    void *context;
    if (was_pushed) {
        REAL(cuCtxPopCurrent_v2)(&context);
    }
}

static int card_of(void *context, const struct card **card) {
    bool was_pushed = visit(context);
    int device, code = REAL(cuCtxGetDevice)(&device);
    leave(was_pushed);
    return code ? code : cuda_card(device, card);
}

static void enter(void *context) {
    REAL(cuCtxSetCurrent)(context);
}

static int create_event(void *context, void **event) {
    bool was_pushed = visit(context);
    int code = REAL(cuEventCreate)(event, 0);
    leave(was_pushed);
    return code;
}

static void destroy_event(void *event) {
    REAL(cuEventDestroy_v2)(event);
}

static int record(void *event, void *stream) {
    return REAL(cuEventRecord)(event, stream);
}

static bool is_pending(void *event) {
    return REAL(cuEventQuery)(event) == NOT_READY;
}

static int elapsed(void *start, void *end, float *milliseconds) {
    return REAL(cuEventElapsedTime)(milliseconds, start, end);
}

const struct runtime CUDA_RUNTIME = {
    .refusal = NOT_PERMITTED,
    .out_of_memory = CU_OUT_OF_MEMORY,
    .locate = locate,
    .card_of = card_of,
    .enter = enter,
    .swap_capture_mode = cuda_swap_capture_mode,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record = record,
    .is_pending = is_pending,
    .elapsed = elapsed,
};

static uint64_t grid_key(const void *kernel, uint64_t x, uint64_t y, uint64_t z) {
    return kernel_key(kernel, x ^ y << 32 ^ z << 48);
}

#define GEOMETRY                                                                                   \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,         \
        unsigned block_z, unsigned shared_bytes
#define SAME_GEOMETRY grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes
#define GRID_KEY grid_key(kernel, grid_x, grid_y, grid_z)
#define CONFIG_KEY                                                                                 \
    (config ? grid_key(kernel, config->grid[0], config->grid[1], config->grid[2]) : 0)

#define LAUNCHER(function, version, stream, key, parameters, arguments)                            \
    HOOK(function, version, parameters, arguments) {                                               \
        RETURN_GATED(&CUDA_RUNTIME, stream, key, REAL(function) arguments);                        \
    }

#define LAUNCHERS(suffix, kernel_version)                                                          \
    LAUNCHER(cuLaunchKernel##suffix, kernel_version, MEANT_STREAM##suffix(stream), GRID_KEY,       \
             (void *kernel, GEOMETRY, void *stream, void **values, void **extra),                  \
             (kernel, SAME_GEOMETRY, stream, values, extra))                                       \
    LAUNCHER(cuLaunchCooperativeKernel##suffix, 9000, MEANT_STREAM##suffix(stream), GRID_KEY,      \
             (void *kernel, GEOMETRY, void *stream, void **values),                                \
             (kernel, SAME_GEOMETRY, stream, values))                                              \
    LAUNCHER(cuLaunchKernelEx##suffix, 11060,                                                      \
             MEANT_STREAM##suffix(config ? config->stream : NULL), CONFIG_KEY,                     \
             (const struct launch_config *config, void *kernel, void **values, void **extra),      \
             (config, kernel, values, extra))

LAUNCHERS(, 4000)
LAUNCHERS(_ptsz, 7000)
