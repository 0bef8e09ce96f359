// Green contexts. Each holds on to the primary context, which owns the memory allocated in it.
// They are not confined to their multiprocessors.
#include "library.h"

#define MULTIPROCESSOR_RESOURCE 1
#define WITH_DEFAULT_STREAM 0x1

struct resource {
    int type;
    unsigned char internal[92];
    unsigned multiprocessors;
    unsigned char rest[44];
};

static const char whole_device;

EXPORT int cuDeviceGetDevResource(int device, struct resource *resource, int type) {
    ENTER_DEVICE(chip, device, resource && type == MULTIPROCESSOR_RESOURCE);
    *resource = (struct resource){.type = type, .multiprocessors = chip->cores};
    return CUDA_SUCCESS;
}

EXPORT int cuDevResourceGenerateDesc(const void **description, const struct resource *resources,
                                     unsigned count) {
    ENTER(description && resources && count == 1 && resources->type == MULTIPROCESSOR_RESOURCE);
    *description = &whole_device;
    return CUDA_SUCCESS;
}

EXPORT int cuGreenCtxCreate(struct context **green, const void *description, int device,
                            unsigned flags) {
    ENTER_DEVICE(chip, device,
                 green && description == &whole_device && flags == WITH_DEFAULT_STREAM);
    struct context *primary;
    TRY(primary_retain(chip, &primary));
    int status = context_create(chip, 0, green);
    if (status == CUDA_SUCCESS)
        (*green)->is_green = true;
    else
        primary_release(chip);
    return status;
}

static int check_green(const struct context *green) {
    return object_find(green, CONTEXT) && green->is_green ? CUDA_SUCCESS
                                                          : CUDA_ERROR_INVALID_CONTEXT;
}

EXPORT int cuCtxFromGreenCtx(struct context **context, struct context *green) {
    ENTER(context);
    TRY(check_green(green));
    *context = green;
    return CUDA_SUCCESS;
}

EXPORT int cuGreenCtxDestroy(struct context *green) {
    ENTER(true);
    TRY(check_green(green));
    const struct chip *chip = green->chip;
    object_destroy(green);
    return primary_release(chip);
}
