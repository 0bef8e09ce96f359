/* CANN's launches of kernels and models, and the events by which they are timed. */
#include "cann.h"
#include "compute/launch.h"

#define LIBRARY CANN

enum { EVENT_WITH_TIME = 0x8, RT_INTERNAL_ERROR = 507000, MAX_BOUND_STREAMS = 2048 };

IMPORT(rtStreamGetCaptureInfo, (void *stream, int *status, void **model));
IMPORT(rtThreadExchangeCaptureMode, (int *mode));
IMPORT(rtCtxGetCurrent, (void **context));
IMPORT(rtCtxSetCurrent, (void *context));
IMPORT(rtEventCreateExWithFlag, (void **event, uint32_t flags));
IMPORT(rtEventCreateWithFlag, (void **event, uint32_t flags));
IMPORT(rtEventDestroy, (void *event));
IMPORT(rtEventRecord, (void *event, void *stream));
IMPORT(rtEventQueryStatus, (void *event, int *is_reached));
IMPORT(rtEventElapsedTime, (float *milliseconds, void *start, void *end));

/* A launch on a stream that is bound to a model becomes part of the model, as an event would. */
static void *_Atomic bound_streams[MAX_BOUND_STREAMS];
static _Atomic int bound_stream_count;

static void note_binding(void *stream) {
    for (int i = 0; i < MAX_BOUND_STREAMS; i++) {
        void *vacant = NULL;
        if (atomic_compare_exchange_strong(&bound_streams[i], &vacant, stream)) {
            int count = bound_stream_count;
            while (count <= i &&
                   !atomic_compare_exchange_weak(&bound_stream_count, &count, i + 1)) {
            }
            return;
        }
    }
}

static void note_unbinding(void *stream) {
    for (int i = bound_stream_count; i-- > 0;) {
        void *expected = stream;
        atomic_compare_exchange_strong(&bound_streams[i], &expected, NULL);
    }
}

static bool is_bound(void *stream) {
    for (int i = stream ? bound_stream_count : 0; i-- > 0;) {
        if (bound_streams[i] == stream) {
            return true;
        }
    }
    return false;
}

/* By the first launch the runtime is loaded, and looking again for what it lacks takes a lock. */
static bool has_capture(void) {
    static _Atomic enum { UNKNOWN, HAS, LACKS } known;
    if (known == UNKNOWN) {
        known = symbol_find(&rtStreamGetCaptureInfo_symbol) ? HAS : LACKS;
    }
    return known == HAS;
}

static bool is_captured(void *stream) {
    int status;
    void *model;
    return stream && has_capture() && REAL(rtStreamGetCaptureInfo)(stream, &status, &model) == 0 &&
           status != 0;
}

static bool locate(void *stream, struct place *place) {
    *place = (struct place){.stream = stream};
    return !is_captured(stream) && REAL(rtCtxGetCurrent)(&place->context) == 0;
}

/* CANN launches only on streams of the current context. */
static int card_of(void *context, const struct card **card) {
    (void)context;
    return cann_card(CURRENT_DEVICE, card);
}

static void enter(void *context) {
    REAL(rtCtxSetCurrent)(context);
}

static int swap_capture_mode(int mode) {
    if (has_capture()) {
        REAL(rtThreadExchangeCaptureMode)(&mode);
    }
    return mode;
}

/* The newer kind takes one of the chip's few event ids only while it is recorded. */
static int create_event(void *context, void **event) {
    (void)context;
    int code = REAL(rtEventCreateExWithFlag)(event, EVENT_WITH_TIME);
    return code == RT_UNSUPPORTED ? REAL(rtEventCreateWithFlag)(event, EVENT_WITH_TIME) : code;
}

static void destroy_event(void *event) {
    REAL(rtEventDestroy)(event);
}

static int record(void *event, void *stream) {
    return REAL(rtEventRecord)(event, stream);
}

static bool is_pending(void *event) {
    int is_reached;
    return REAL(rtEventQueryStatus)(event, &is_reached) == 0 && !is_reached;
}

static int elapsed(void *start, void *end, float *milliseconds) {
    return REAL(rtEventElapsedTime)(milliseconds, start, end);
}

static const struct runtime CANN_RUNTIME = {
    .refusal = RT_INTERNAL_ERROR,
    .out_of_memory = RT_OUT_OF_MEMORY,
    .lacks_process_times = true,
    .locate = locate,
    .card_of = card_of,
    .enter = enter,
    .swap_capture_mode = swap_capture_mode,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record = record,
    .is_pending = is_pending,
    .elapsed = elapsed,
};

#define LAUNCHER(function, key, parameters, arguments)                                             \
    CANN_HOOK(function, parameters, arguments) {                                                   \
        if (is_bound(stream)) {                                                                    \
            return REAL(function) arguments;                                                       \
        }                                                                                          \
        RETURN_GATED(&CANN_RUNTIME, stream, key, REAL(function) arguments);                        \
    }

/* Where the stream is among the words of an rtGeneralCtrl; past them if it launches nothing. */
static uint32_t stream_position(uint32_t kind) {
    enum { FFTS_WITH_FLAG = 2, FFTS = 3, STARS = 6, STARS_WITH_FLAG = 11 };
    if (kind == FFTS || kind == FFTS_WITH_FLAG) {
        return 1;
    }
    return kind == STARS || kind == STARS_WITH_FLAG ? 2 : UINT32_MAX;
}

/* It returns when the model has run, so events on the default stream enclose it. */
#define BLOCKING_EXECUTOR(function)                                                                \
    CANN_HOOK(function, (void *model, int32_t timeout), (model, timeout)) {                        \
        RETURN_GATED(&CANN_RUNTIME, NULL, MODEL, REAL(function)(model, timeout));                  \
    }

#define KERNEL kernel_key(kernel, blocks)
#define TILED_KERNEL kernel_key(kernel, tiling ^ (uint64_t)blocks << 48)
#define MODEL kernel_key(model, 0)
#define ANY_TASK 0

/* CANN's graph engine launches its FFTS+ and STARS tasks through this. */
CANN_HOOK(rtGeneralCtrl, (void **words, uint32_t count, uint32_t kind), (words, count, kind)) {
    uint32_t position = stream_position(kind);
    if (!words || position >= count || is_bound(words[position])) {
        return REAL(rtGeneralCtrl)(words, count, kind);
    }
    RETURN_GATED(&CANN_RUNTIME, words[position], ANY_TASK, REAL(rtGeneralCtrl)(words, count, kind));
}

// clang-format off
WITH_IMPL(LAUNCHER, aclrtLaunchKernel, KERNEL,
          (void *kernel, uint32_t blocks, const void *values, size_t size, void *stream),
          (kernel, blocks, values, size, stream))
WITH_IMPL(LAUNCHER, aclrtLaunchKernelV2, KERNEL,
          (void *kernel, uint32_t blocks, const void *values, size_t size, void *config,
           void *stream),
          (kernel, blocks, values, size, config, stream))
WITH_IMPL(LAUNCHER, aclrtLaunchKernelWithConfig, KERNEL,
          (void *kernel, uint32_t blocks, void *stream, void *config, void *values, void *reserve),
          (kernel, blocks, stream, config, values, reserve))
WITH_IMPL(LAUNCHER, aclrtLaunchKernelWithHostArgs, KERNEL,
          (void *kernel, uint32_t blocks, void *stream, void *config, void *values, size_t size,
           void *holders, size_t count),
          (kernel, blocks, stream, config, values, size, holders, count))
WITH_IMPL(LAUNCHER, aclrtLaunchKernelWithArgsArray, KERNEL,
          (void *kernel, uint32_t blocks, void *stream, void *config, void **values),
          (kernel, blocks, stream, config, values))

LAUNCHER(rtKernelLaunch, KERNEL,
         (const void *kernel, uint32_t blocks, void *values, uint32_t size, void *cache,
          void *stream),
         (kernel, blocks, values, size, cache, stream))
#define FLAGGED_LAUNCHER(function)                                                                 \
    LAUNCHER(function, KERNEL,                                                                     \
             (const void *kernel, uint32_t blocks, void *values, void *cache, void *stream,        \
              uint32_t flags),                                                                     \
             (kernel, blocks, values, cache, stream, flags))
FLAGGED_LAUNCHER(rtKernelLaunchWithFlag)
FLAGGED_LAUNCHER(rtAicpuKernelLaunchWithFlag)
#define CONFIGURED_LAUNCHER(function)                                                              \
    LAUNCHER(function, KERNEL,                                                                     \
             (const void *kernel, uint32_t blocks, void *values, void *cache, void *stream,        \
              uint32_t flags, const void *config),                                                 \
             (kernel, blocks, values, cache, stream, flags, config))
CONFIGURED_LAUNCHER(rtKernelLaunchWithFlagV2)
CONFIGURED_LAUNCHER(rtVectorCoreKernelLaunch)
#define TILED_LAUNCHER(function)                                                                   \
    LAUNCHER(function, TILED_KERNEL,                                                               \
             (void *kernel, uint64_t tiling, uint32_t blocks, void *values, void *cache,           \
              void *stream, const void *config),                                                   \
             (kernel, tiling, blocks, values, cache, stream, config))
TILED_LAUNCHER(rtKernelLaunchWithHandle)
TILED_LAUNCHER(rtKernelLaunchWithHandleV2)
TILED_LAUNCHER(rtVectorCoreKernelLaunchWithHandle)
LAUNCHER(rtKernelLaunchEx, ANY_TASK, (void *values, uint32_t size, uint32_t flags, void *stream),
         (values, size, flags, stream))
LAUNCHER(rtAicpuKernelLaunchExWithArgs, KERNEL,
         (uint32_t type, const char *kernel, uint32_t blocks, const void *values, void *cache,
          void *stream, uint32_t flags),
         (type, kernel, blocks, values, cache, stream, flags))
LAUNCHER(rtCpuKernelLaunchWithFlag, KERNEL,
         (const void *library, const void *kernel, uint32_t blocks, const void *values,
          void *cache, void *stream, uint32_t flags),
         (library, kernel, blocks, values, cache, stream, flags))
LAUNCHER(rtsLaunchCpuKernel, KERNEL,
         (void *kernel, uint32_t blocks, void *stream, const void *config, void *values),
         (kernel, blocks, stream, config, values))
LAUNCHER(rtLaunchKernelByFuncHandle, KERNEL,
         (void *kernel, uint32_t blocks, void *values, void *stream),
         (kernel, blocks, values, stream))
LAUNCHER(rtLaunchKernelByFuncHandleV2, KERNEL,
         (void *kernel, uint32_t blocks, void *values, void *stream, const void *config),
         (kernel, blocks, values, stream, config))
LAUNCHER(rtLaunchKernelByFuncHandleV3, KERNEL,
         (void *kernel, uint32_t blocks, const void *values, void *stream, const void *config),
         (kernel, blocks, values, stream, config))
LAUNCHER(rtsLaunchKernelWithConfig, KERNEL,
         (void *kernel, uint32_t blocks, void *stream, void *config, void *values, void *reserve),
         (kernel, blocks, stream, config, values, reserve))
LAUNCHER(rtsLaunchKernelWithDevArgs, KERNEL,
         (void *kernel, uint32_t blocks, void *stream, void *config, const void *values,
          uint32_t size, void *reserve),
         (kernel, blocks, stream, config, values, size, reserve))
LAUNCHER(rtsLaunchKernelWithHostArgs, KERNEL,
         (void *kernel, uint32_t blocks, void *stream, void *config, void *values, uint32_t size,
          void *holders, uint32_t count),
         (kernel, blocks, stream, config, values, size, holders, count))
LAUNCHER(rtLaunchKernelWithArgsArray, KERNEL,
         (void *kernel, uint32_t blocks, void *stream, void *config, void **values),
         (kernel, blocks, stream, config, values))
LAUNCHER(rtFftsPlusTaskLaunch, ANY_TASK, (void *task, void *stream), (task, stream))
LAUNCHER(rtFftsPlusTaskLaunchWithFlag, ANY_TASK, (void *task, void *stream, uint32_t flags),
         (task, stream, flags))
LAUNCHER(rtStarsTaskLaunch, ANY_TASK, (const void *task, uint32_t size, void *stream),
         (task, size, stream))
LAUNCHER(rtStarsTaskLaunchWithFlag, ANY_TASK,
         (const void *task, uint32_t size, void *stream, uint32_t flags),
         (task, size, stream, flags))

WITH_IMPL(LAUNCHER, aclmdlRIExecuteAsync, MODEL, (void *model, void *stream), (model, stream))
LAUNCHER(rtsModelExecuteAsync, MODEL, (void *model, void *stream), (model, stream))
LAUNCHER(rtModelExecute, MODEL, (void *model, void *stream, uint32_t flags), (model, stream, flags))
LAUNCHER(rtModelExecuteAsync, MODEL, (void *model, void *stream, uint32_t flags),
         (model, stream, flags))
LAUNCHER(rtModelExecuteSync, MODEL, (void *model, void *stream, uint32_t flags, int32_t timeout),
         (model, stream, flags, timeout))
BLOCKING_EXECUTOR(aclmdlRIExecute)
BLOCKING_EXECUTOR(aclmdlRIExecuteImpl)
BLOCKING_EXECUTOR(rtsModelExecute)

#define BINDER(function)                                                                           \
    CANN_AFTER(function, (void *model, void *stream, uint32_t flags), (model, stream, flags),      \
               note_binding(stream))
#define UNBINDER(function)                                                                         \
    CANN_AFTER(function, (void *model, void *stream), (model, stream), note_unbinding(stream))
BINDER(aclmdlRIBindStream)
BINDER(aclmdlRIBindStreamImpl)
BINDER(rtModelBindStream)
BINDER(rtsModelBindStream)
UNBINDER(aclmdlRIUnbindStream)
UNBINDER(aclmdlRIUnbindStreamImpl)
UNBINDER(rtModelUnbindStream)
UNBINDER(rtsModelUnbindStream)

/* CANN looks up an event's stream to query it, and the handle may come back as another stream's. */
#define STREAM_ENDER(function)                                                                     \
    CANN_HOOK(function, (void *stream), (stream)) {                                                \
        launches_forget_stream(&CANN_RUNTIME, stream);                                             \
        int code = REAL(function)(stream);                                                         \
        if (code == 0) {                                                                           \
            note_unbinding(stream);                                                                \
        }                                                                                          \
        return code;                                                                               \
    }
STREAM_ENDER(aclrtDestroyStream)
STREAM_ENDER(aclrtDestroyStreamImpl)
STREAM_ENDER(aclrtDestroyStreamForce)
STREAM_ENDER(aclrtDestroyStreamForceImpl)
STREAM_ENDER(rtStreamDestroy)
STREAM_ENDER(rtStreamDestroyForce)
// clang-format on
