// libopapi.so, with one operator: a product of matrices, which takes its time and writes nothing.
#include "core/basics.h"
#include "runtime.h"

#include <stdlib.h>

#define ACLNN_NULL_POINTER 161001
#define ACLNN_INVALID_PARAMETER 161002
#define ACLNN_NO_EXECUTOR 561101
#define OPERATIONS_PER_NANOSECOND 128000
#define WORKSPACE_BYTES (16 * MIB)

struct tensor {
    uint64_t rank;
    int64_t rows, columns;
};

struct executor {
    uint64_t nanoseconds;
};

int rtKernelLaunchWithHandleV2(const void *binary, uint64_t tiling_key, uint32_t blocks,
                               const struct rt_arguments *arguments, void *cache,
                               struct stream *handle, const void *config);

EXPORT struct tensor *aclCreateTensor(const int64_t *shape, uint64_t rank, int type UNUSED,
                                      const int64_t *strides UNUSED, int64_t offset UNUSED,
                                      int format UNUSED, const int64_t *stored_shape UNUSED,
                                      uint64_t stored_rank UNUSED, void *data UNUSED) {
    struct tensor *tensor = rank && !shape ? NULL : calloc(1, sizeof *tensor);
    if (tensor && rank == 2)
        *tensor = (struct tensor){rank, shape[0], shape[1]};
    return tensor;
}

EXPORT int aclDestroyTensor(const struct tensor *tensor) {
    free((void *)tensor);
    return RT_SUCCESS;
}

EXPORT int aclnnMatmulGetWorkspaceSize(const struct tensor *left, const struct tensor *right,
                                       struct tensor *product, int8_t precision UNUSED,
                                       uint64_t *bytes, struct executor **executor) {
    if (!left || !right || !product || !bytes || !executor)
        return ACLNN_NULL_POINTER;
    if (left->rank != 2 || right->rank != 2 || left->columns != right->rows ||
        product->rows != left->rows || product->columns != right->columns)
        return ACLNN_INVALID_PARAMETER;
    if (!(*executor = malloc(sizeof **executor)))
        return ACLNN_NO_EXECUTOR;
    uint64_t operations = UINT64_C(2) * left->rows * left->columns * right->columns;
    (*executor)->nanoseconds = operations / OPERATIONS_PER_NANOSECOND;
    *bytes = WORKSPACE_BYTES;
    return RT_SUCCESS;
}

// The launch uses up the executor.
EXPORT int aclnnMatmul(void *workspace, uint64_t bytes, struct executor *executor,
                       struct stream *handle) {
    static const char binary;
    if (!workspace || !executor)
        return ACLNN_NULL_POINTER;
    if (bytes < WORKSPACE_BYTES)
        return ACLNN_INVALID_PARAMETER;
    struct rt_arguments arguments = {.data = executor, .size = sizeof *executor};
    int status = rtKernelLaunchWithHandleV2(&binary, 0, 1, &arguments, NULL, handle, NULL);
    free(executor);
    return status;
}
