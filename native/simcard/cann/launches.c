// The many ways to launch. They differ only in where they keep the kernel's arguments.
#include "compute/callbacks.h"
#include "compute/graphs.h"
#include "library.h"

#define UNKNOWN_SIZE SIZE_MAX

// The arguments of AI CPU kernels have one more pointer before the size.
struct aicpu_arguments {
    const void *data;
    const void *host_inputs, *kernel_offsets;
    uint32_t size;
};

static int launch(const void *kernel, const void *arguments, size_t size, struct stream *handle) {
    ENTER_STREAM(stream, kernel);
    return stream_submit(stream, kernel_task(arguments, size));
}

static int launch_described(const void *kernel, const struct rt_arguments *arguments,
                            struct stream *handle) {
    TRY(check(arguments));
    return launch(kernel, arguments->data, arguments->size, handle);
}

// The simulation reads no block counts, flags or configurations.
#pragma GCC diagnostic ignored "-Wunused-parameter"

EXPORT int rtKernelLaunch(const void *stub, uint32_t blocks, const void *arguments, uint32_t size,
                          void *cache, struct stream *handle) {
    return launch(stub, arguments, size, handle);
}

EXPORT int rtKernelLaunchWithFlag(const void *stub, uint32_t blocks,
                                  const struct rt_arguments *arguments, void *cache,
                                  struct stream *handle, uint32_t flags) {
    return launch_described(stub, arguments, handle);
}
ALIAS(rtAicpuKernelLaunchWithFlag, rtKernelLaunchWithFlag);

EXPORT int rtKernelLaunchWithFlagV2(const void *stub, uint32_t blocks,
                                    const struct rt_arguments *arguments, void *cache,
                                    struct stream *handle, uint32_t flags, const void *config) {
    return launch_described(stub, arguments, handle);
}
ALIAS(rtVectorCoreKernelLaunch, rtKernelLaunchWithFlagV2);

EXPORT int rtKernelLaunchWithHandle(const void *binary, uint64_t tiling_key, uint32_t blocks,
                                    const struct rt_arguments *arguments, void *cache,
                                    struct stream *handle, const void *config) {
    return launch_described(binary, arguments, handle);
}
ALIAS(rtKernelLaunchWithHandleV2, rtKernelLaunchWithHandle);
ALIAS(rtVectorCoreKernelLaunchWithHandle, rtKernelLaunchWithHandle);

EXPORT int rtKernelLaunchEx(const void *arguments, uint32_t size, uint32_t flags,
                            struct stream *handle) {
    return launch(arguments, arguments, size, handle);
}

EXPORT int rtAicpuKernelLaunchExWithArgs(uint32_t type, const char *name, uint32_t blocks,
                                         const struct aicpu_arguments *arguments, void *cache,
                                         struct stream *handle, uint32_t flags) {
    TRY(check(arguments));
    return launch(name, arguments->data, arguments->size, handle);
}

EXPORT int rtCpuKernelLaunchWithFlag(const char *library, const char *name, uint32_t blocks,
                                     const struct rt_arguments *arguments, void *cache,
                                     struct stream *handle, uint32_t flags) {
    return launch_described(name, arguments, handle);
}

EXPORT int rtLaunchKernelByFuncHandleV3(const void *function, uint32_t blocks,
                                        const struct rt_arguments *arguments, struct stream *handle,
                                        const void *config) {
    return launch_described(function, arguments, handle);
}

// The real handle for the arguments is opaque. The simulated one is the arguments' address.
EXPORT int rtsLaunchKernelWithConfig(const void *function, uint32_t blocks, struct stream *handle,
                                     const void *config, const void *arguments, void *reserve) {
    return launch(function, arguments, UNKNOWN_SIZE, handle);
}

EXPORT int rtLaunchKernelByFuncHandle(const void *function, uint32_t blocks, const void *arguments,
                                      struct stream *handle) {
    return launch(function, arguments, UNKNOWN_SIZE, handle);
}

EXPORT int rtLaunchKernelByFuncHandleV2(const void *function, uint32_t blocks,
                                        const void *arguments, struct stream *handle,
                                        const void *config) {
    return launch(function, arguments, UNKNOWN_SIZE, handle);
}

EXPORT int rtsLaunchCpuKernel(const void *function, uint32_t blocks, struct stream *handle,
                              const void *config, const struct aicpu_arguments *arguments) {
    TRY(check(arguments));
    return launch(function, arguments->data, arguments->size, handle);
}

EXPORT int rtsLaunchKernelWithDevArgs(const void *function, uint32_t blocks, struct stream *handle,
                                      const void *config, const void *arguments, uint32_t size,
                                      void *reserve) {
    return launch(function, arguments, size, handle);
}

EXPORT int rtsLaunchKernelWithHostArgs(const void *function, uint32_t blocks, struct stream *handle,
                                       const void *config, const void *arguments, uint32_t size,
                                       const void *holders, uint32_t holder_count) {
    return launch(function, arguments, size, handle);
}

EXPORT int rtLaunchKernelWithArgsArray(const void *function, uint32_t blocks, struct stream *handle,
                                       const void *config, void **arguments) {
    return launch(function, arguments ? arguments[0] : NULL, UNKNOWN_SIZE, handle);
}

// For the two kinds of raw task, the task's description stands for its arguments.
EXPORT int rtFftsPlusTaskLaunch(const void *task, struct stream *handle) {
    return launch(task, task, UNKNOWN_SIZE, handle);
}

EXPORT int rtFftsPlusTaskLaunchWithFlag(const void *task, struct stream *handle, uint32_t flags) {
    return launch(task, task, UNKNOWN_SIZE, handle);
}

EXPORT int rtStarsTaskLaunch(const void *task, uint32_t size, struct stream *handle) {
    return launch(task, task, size, handle);
}

EXPORT int rtStarsTaskLaunchWithFlag(const void *task, uint32_t size, struct stream *handle,
                                     uint32_t flags) {
    return launch(task, task, size, handle);
}

// The four calls above, with their arguments in an array. Its other kinds are not simulated.
EXPORT int rtGeneralCtrl(void **words, uint32_t count, uint32_t kind) {
    enum { FFTS_WITH_FLAG = 2, FFTS = 3, STARS = 6, STARS_WITH_FLAG = 11 };
    TRY(check(words));
    if ((kind == FFTS && count == 2) || (kind == FFTS_WITH_FLAG && count == 3))
        return rtFftsPlusTaskLaunch(words[0], words[1]);
    TRY(check((kind == STARS && count == 3) || (kind == STARS_WITH_FLAG && count == 4)));
    return rtStarsTaskLaunch(words[0], (uintptr_t)words[1], words[2]);
}

EXPORT int rtsLaunchHostFunc(struct stream *handle, void (*function)(void *), void *argument) {
    ENTER_STREAM(stream, true);
    return callback_queue(stream, function, argument);
}

EXPORT int rtModelCreate(struct graph **model, uint32_t flags) {
    ENTER(true);
    return graph_create(GRAPH, model);
}

EXPORT int rtModelBindStream(struct graph *model, struct stream *handle, uint32_t flags) {
    ENTER_STREAM(stream, handle && object_find(model, GRAPH));
    stream->model = model;
    return RT_SUCCESS;
}

EXPORT int rtModelUnbindStream(struct graph *model, struct stream *handle) {
    ENTER_STREAM(stream, handle);
    TRY(check(stream->model == model));
    stream->model = NULL;
    return RT_SUCCESS;
}

EXPORT int rtModelExecute(struct graph *model, struct stream *handle, uint32_t flags) {
    ENTER_STREAM(stream, object_find(model, GRAPH));
    return stream_submit(stream, graph_task(model));
}
ALIAS(rtModelExecuteAsync, rtModelExecute);

EXPORT int rtModelExecuteSync(struct graph *model, struct stream *handle, uint32_t flags,
                              int32_t timeout_ms) {
    TRY(rtModelExecute(model, handle, flags));
    return rtStreamSynchronizeWithTimeout(handle, timeout_ms);
}

EXPORT int rtsModelExecuteAsync(struct graph *model, struct stream *handle) {
    return rtModelExecute(model, handle, 0);
}

EXPORT int rtsModelExecute(struct graph *model, int32_t timeout_ms) {
    return rtModelExecuteSync(model, NULL, 0, timeout_ms);
}

EXPORT int rtModelDestroy(struct graph *model) {
    ENTER(true);
    return handle_destroy(model, GRAPH);
}
ALIAS(rtsModelBindStream, rtModelBindStream);
ALIAS(rtsModelUnbindStream, rtModelUnbindStream);
