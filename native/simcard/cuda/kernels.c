// Modules and launches. No module's code is read: a kernel is known by its name alone.
#include "compute/callbacks.h"
#include "compute/memory.h"
#include "library.h"

#include <unistd.h>

#define MAX_BLOCK_THREADS 1024
#define ADDITIONS_PER_NANOSECOND 100

#define PARAMETER_BUFFER ((void *)1)
#define PARAMETER_BUFFER_SIZE ((void *)2)

struct launch_config {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
};

struct addition {
    const float *a, *b;
    float *sum;
    int count;
};

// The addresses of these are the two function handles that modules give out.
static const char vector_addition, timed_kernel;

EXPORT int cuModuleLoadData(struct object **module, const void *image) {
    ENTER_CONTEXT(context, module && image);
    *module = object_new(sizeof **module, MODULE, context, NULL);
    return *module ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}
ALIAS(cuModuleLoadFatBinary, cuModuleLoadData);

EXPORT int cuModuleLoadDataEx(struct object **module, const void *image, unsigned count UNUSED,
                              int *options UNUSED, void **values UNUSED) {
    return cuModuleLoadData(module, image);
}

EXPORT int cuModuleLoad(struct object **module, const char *path) {
    return path && access(path, R_OK) != 0 ? CUDA_ERROR_FILE_NOT_FOUND
                                           : cuModuleLoadData(module, path);
}

EXPORT int cuModuleUnload(struct object *module) {
    ENTER(true);
    return handle_destroy(module, MODULE);
}

EXPORT int cuModuleGetFunction(const void **function, struct object *module, const char *name) {
    ENTER(function && name);
    if (!object_find(module, MODULE))
        return CUDA_ERROR_INVALID_HANDLE;
    bool adds = strcmp(name, "vectorAdd") == 0 || strcmp(name, "_Z9vectorAddPKfS0_Pfi") == 0;
    *function = adds ? &vector_addition : &timed_kernel;
    return CUDA_SUCCESS;
}

static int add_vectors(const struct task *task) {
    const float *a = task->source, *b = task->addend;
    float *sum = task->target;
    size_t bytes = task->size * sizeof *sum;
    if (!is_device_range(a, bytes) || !is_device_range(b, bytes) || !is_device_range(sum, bytes))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (size_t index = 0; index < task->size; index++)
        sum[index] = a[index] + b[index];
    return CUDA_SUCCESS;
}

static struct task addition_task(struct addition addition) {
    size_t count = addition.count > 0 ? addition.count : 0;
    return (struct task){
        .duration = MICROSECOND + count / ADDITIONS_PER_NANOSECOND,
        .effect = add_vectors,
        .target = addition.sum,
        .source = addition.a,
        .addend = addition.b,
        .size = count,
    };
}

// `extra` holds keys and values, and is the other way to pass parameters: packed in one buffer.
static struct range packed_parameters(void **extra) {
    struct range buffer = {0};
    for (; extra && extra[0]; extra += 2) {
        if (extra[0] == PARAMETER_BUFFER)
            buffer.base = extra[1];
        else if (extra[0] == PARAMETER_BUFFER_SIZE && extra[1])
            buffer.size = *(size_t *)extra[1];
    }
    return buffer;
}

int launch_task(const void *function, void **parameters, void **extra, struct task *task) {
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(check(!parameters || !extra));
    struct range packed = packed_parameters(extra);
    if (function != &vector_addition) {
        *task = parameters ? kernel_task(parameters[0], sizeof(uint64_t))
                           : kernel_task(packed.base, packed.size);
        return CUDA_SUCCESS;
    }
    struct addition addition;
    size_t packed_size = offsetof(struct addition, count) + sizeof addition.count;
    TRY(check(parameters || (packed.base && packed.size >= packed_size)));
    if (parameters)
        addition = (struct addition){*(float **)parameters[0], *(float **)parameters[1],
                                     *(float **)parameters[2], *(int *)parameters[3]};
    else
        memcpy(&addition, packed.base, packed_size);
    *task = addition_task(addition);
    return CUDA_SUCCESS;
}

static uint64_t volume(const unsigned extent[3]) {
    return (uint64_t)extent[0] * extent[1] * extent[2];
}

static int launch(const struct launch_config *config, void *handle, const void *function,
                  void **parameters, void **extra) {
    uint64_t block_threads = volume(config->block), threads = volume(config->grid) * block_threads;
    ENTER_STREAM(stream, threads > 0 && block_threads <= MAX_BLOCK_THREADS);
    struct task task;
    TRY(launch_task(function, parameters, extra, &task));
    // Each thread adds one element, so too small a grid leaves the rest undone.
    task.size = smaller(task.size, threads);
    return stream_submit(stream, task);
}

EXPORT int cuLaunchKernelEx(const struct launch_config *config, const void *function,
                            void **parameters, void **extra) {
    TRY(check(config));
    return launch(config, config->stream, function, parameters, extra);
}

EXPORT int cuLaunchKernelEx_ptsz(const struct launch_config *config, const void *function,
                                 void **parameters, void **extra) {
    TRY(check(config));
    return launch(config, config->stream ? config->stream : STREAM_PER_THREAD, function, parameters,
                  extra);
}

#define GEOMETRY                                                                                   \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,         \
        unsigned block_z, unsigned shared_bytes
#define SAME_GEOMETRY grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes

EXPORT int cuLaunchKernel(const void *function, GEOMETRY, void *handle, void **parameters,
                          void **extra) {
    struct launch_config config = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, handle};
    return launch(&config, handle, function, parameters, extra);
}
PER_THREAD(cuLaunchKernel,
           (const void *function, GEOMETRY, void *handle, void **parameters, void **extra),
           (function, SAME_GEOMETRY, handle, parameters, extra));

EXPORT int cuLaunchCooperativeKernel(const void *function, GEOMETRY, void *handle,
                                     void **parameters) {
    return cuLaunchKernel(function, SAME_GEOMETRY, handle, parameters, NULL);
}
PER_THREAD(cuLaunchCooperativeKernel,
           (const void *function, GEOMETRY, void *handle, void **parameters),
           (function, SAME_GEOMETRY, handle, parameters));

EXPORT int cuLaunchHostFunc(void *handle, void (*function)(void *), void *argument) {
    ENTER_STREAM(stream, true);
    return callback_queue(stream, function, argument);
}
PER_THREAD(cuLaunchHostFunc, (void *handle, void (*function)(void *), void *argument),
           (handle, function, argument));
