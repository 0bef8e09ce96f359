// Plain allocations, on the device and on the host.
#include "compute/memory.h"
#include "compute/capture.h"
#include "compute/seats.h"
#include "library.h"

#define PITCH_ALIGNMENT 512

enum pointer_attribute { POINTER_CONTEXT = 1, POINTER_MEMORY_TYPE = 2, POINTER_DEVICE_ORDINAL = 9 };
enum memory_type { MEMORY_HOST = 1, MEMORY_DEVICE = 2 };

EXPORT int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    ENTER_CONTEXT(context, true);
    if (free_bytes)
        *free_bytes = chip_free_memory(context->chip);
    if (total_bytes)
        *total_bytes = (context->chip->memory_mib - context->chip->reserved_mib) * MIB;
    return CUDA_SUCCESS;
}

EXPORT int cuMemAlloc_v2(void **address, size_t size) {
    ENTER_CONTEXT(context, true);
    return device_allocate(context, size, LARGE_PAGE, address);
}

EXPORT int cuMemAllocPitch_v2(void **address, size_t *pitch, size_t width, size_t height,
                              unsigned element_size) {
    ENTER_CONTEXT(context, pitch && (element_size == 4 || element_size == 8 || element_size == 16));
    size_t size, padded_width = round_up(width, PITCH_ALIGNMENT);
    if (__builtin_mul_overflow(padded_width, height, &size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    TRY(device_allocate(context, size, LARGE_PAGE, address));
    *pitch = padded_width;
    return CUDA_SUCCESS;
}

// As if it had all been touched on the device, and could not move back.
EXPORT int cuMemAllocManaged(void **address, size_t size, unsigned attachment) {
    ENTER_CONTEXT(context, attachment == 1 || attachment == 2);
    return device_allocate(context, size, LARGE_PAGE, address);
}

EXPORT int cuMemFree_v2(void *address) {
    ENTER(true);
    return address ? device_free(address) : CUDA_SUCCESS;
}

EXPORT int cuMemAllocHost_v2(void **address, size_t size) {
    ENTER_CONTEXT(context, true);
    return host_allocate(context, size, address);
}

EXPORT int cuMemHostAlloc(void **address, size_t size, unsigned flags UNUSED) {
    return cuMemAllocHost_v2(address, size);
}

EXPORT int cuMemFreeHost(void *address) {
    ENTER(true);
    return address ? host_free(address) : CUDA_SUCCESS;
}

// The simulated chip reaches all host memory as it is, so there is nothing to pin.
EXPORT int cuMemHostRegister_v2(void *address, size_t size, unsigned flags UNUSED) {
    ENTER_CONTEXT(context, address && size > 0);
    return capture_check_unsafe_call();
}

EXPORT int cuMemHostUnregister(void *address) {
    ENTER_CONTEXT(context, address);
    return capture_check_unsafe_call();
}

EXPORT int cuMemGetAddressRange_v2(void **base, size_t *size, void *address) {
    ENTER(true);
    const struct region *region = region_at(address);
    if (!region)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = region->range.base;
    if (size)
        *size = region->range.size;
    return CUDA_SUCCESS;
}

EXPORT int cuPointerGetAttribute(void *value, enum pointer_attribute attribute, void *address) {
    ENTER(value);
    const struct region *region = region_at(address);
    TRY(check(region));
    switch (attribute) {
    case POINTER_CONTEXT:
        *(struct context **)value = region->object.context;
        return CUDA_SUCCESS;
    case POINTER_MEMORY_TYPE:
        *(enum memory_type *)value = region->chip ? MEMORY_DEVICE : MEMORY_HOST;
        return CUDA_SUCCESS;
    case POINTER_DEVICE_ORDINAL:
        *(int *)value = view_number(&process.devices, region->chip);
        return check(region->chip);
    }
    return CUDA_ERROR_NOT_SUPPORTED;
}
