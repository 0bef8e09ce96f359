#include "library.h"

#define MAX_CONTEXT_DEPTH 32

// What lies below the current context on the thread's stack.
static _Thread_local struct context *pushed[MAX_CONTEXT_DEPTH];
static _Thread_local int depth;

static int push(struct context *context) {
    TRY(check(depth < MAX_CONTEXT_DEPTH));
    pushed[depth++] = current_context;
    current_context = context;
    return CUDA_SUCCESS;
}

static void pop(void) {
    current_context = depth > 0 ? pushed[--depth] : NULL;
}

static int check_context(const struct context *context) {
    return object_find(context, CONTEXT) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

EXPORT int cuDevicePrimaryCtxRetain(struct context **context, int device) {
    ENTER_DEVICE(chip, device, context);
    return primary_retain(chip, context);
}

EXPORT int cuDevicePrimaryCtxRelease_v2(int device) {
    ENTER_DEVICE(chip, device, true);
    return primary_release(chip);
}
ALIAS(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2);

EXPORT int cuDevicePrimaryCtxReset_v2(int device) {
    ENTER_DEVICE(chip, device, true);
    primary_reset(chip);
    return CUDA_SUCCESS;
}
ALIAS(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2);

EXPORT int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    ENTER_DEVICE(chip, device, flags && active);
    *flags = 0;
    *active = process.primary_contexts[chip->index] != NULL;
    return CUDA_SUCCESS;
}

EXPORT int cuCtxCreate_v2(struct context **context, unsigned flags UNUSED, int device) {
    ENTER_DEVICE(chip, device, context && depth < MAX_CONTEXT_DEPTH);
    TRY(context_create(chip, server.context_mib * MIB, context));
    return push(*context);
}

EXPORT int cuCtxCreate_v3(struct context **context, void *affinities UNUSED, int count,
                          unsigned flags, int device) {
    return count > 0 ? CUDA_ERROR_NOT_SUPPORTED : cuCtxCreate_v2(context, flags, device);
}

EXPORT int cuCtxCreate_v4(struct context **context, void *parameters UNUSED, unsigned flags,
                          int device) {
    return cuCtxCreate_v2(context, flags, device);
}

EXPORT int cuCtxDestroy_v2(struct context *context) {
    ENTER(context);
    TRY(check_context(context));
    if (context == process.primary_contexts[context->chip->index] || context->is_green)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context == current_context)
        pop();
    object_destroy(context);
    return CUDA_SUCCESS;
}
ALIAS(cuCtxDestroy, cuCtxDestroy_v2);

EXPORT int cuCtxPushCurrent_v2(struct context *context) {
    ENTER(context);
    TRY(check_context(context));
    return push(context);
}

EXPORT int cuCtxPopCurrent_v2(struct context **context) {
    ENTER(true);
    if (!current_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = current_context;
    pop();
    return CUDA_SUCCESS;
}

EXPORT int cuCtxSetCurrent(struct context *context) {
    ENTER(true);
    if (!context) {
        pop();
        return CUDA_SUCCESS;
    }
    TRY(check_context(context));
    current_context = context;
    return CUDA_SUCCESS;
}

EXPORT int cuCtxGetCurrent(struct context **context) {
    ENTER(context);
    *context = current_context;
    return CUDA_SUCCESS;
}

// In the forms of CUDA 13, a null context is the current one.
EXPORT int cuCtxGetDevice_v2(int *device, struct context *context) {
    ENTER(device);
    context = context ? context : current_context;
    TRY(check_context(context));
    *device = view_number(&process.devices, context->chip);
    return CUDA_SUCCESS;
}

EXPORT int cuCtxGetDevice(int *device) {
    return cuCtxGetDevice_v2(device, NULL);
}

EXPORT int cuCtxSynchronize_v2(struct context *context) {
    ENTER(true);
    context = context ? context : current_context;
    TRY(check_context(context));
    return context_synchronize(context, NEVER);
}

EXPORT int cuCtxSynchronize(void) {
    return cuCtxSynchronize_v2(NULL);
}
