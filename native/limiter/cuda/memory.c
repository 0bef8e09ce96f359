/* Linear and physical memory, and the query on how much is left. */
#include "core/bytes.h"
#include "core/pools.h"
#include "core/usage.h"
#include "cuda.h"

#define LIBRARY CUDA

enum { USUAL_PITCH = 512 };

struct allocation_properties {
    int type, handle_types;
    struct location location;
};

static int reserve_in_context(struct charge *charge, uint64_t size) {
    int code = cuda_charge_context(charge);
    return code ? code : cuda_reserve(charge, size);
}

AFTER(cuMemFree_v2, 3020, (device_pointer pointer), (pointer),
      holding_release(NAME(POINTER, pointer)))

HOOK(cuMemAlloc_v2, 3020, (device_pointer * out, size_t size), (out, size)) {
    struct charge charge = {0};
    int code = reserve_in_context(&charge, size);
    code = code ? code : REAL(cuMemAlloc_v2)(out, size);
    return CUDA_SETTLE(&charge, code, POINTER, out);
}

/* It may stay on the host, but moves to the card with no call that could be refused. */
HOOK(cuMemAllocManaged, 6000, (device_pointer * out, size_t size, unsigned flags),
     (out, size, flags)) {
    struct charge charge = {0};
    int code = reserve_in_context(&charge, size);
    code = code ? code : REAL(cuMemAllocManaged)(out, size, flags);
    return CUDA_SETTLE(&charge, code, POINTER, out);
}

HOOK(cuMemAllocPitch_v2, 3020,
     (device_pointer * out, size_t *pitch, size_t width, size_t height, unsigned element),
     (out, pitch, width, height, element)) {
    struct charge charge = {0};
    int code = reserve_in_context(&charge, times(round_up(width, USUAL_PITCH), height));
    code = code ? code : REAL(cuMemAllocPitch_v2)(out, pitch, width, height, element);
    if (code == 0 && (code = cuda_reserve(&charge, times(*pitch, height)))) {
        REAL(cuMemFree_v2)(*out);
    }
    return CUDA_SETTLE(&charge, code, POINTER, out);
}

/* Physical memory belongs to no context. */
HOOK(cuMemCreate, 10020,
     (unsigned long long *out, size_t size, const struct allocation_properties *wanted,
      unsigned long long flags),
     (out, size, wanted, flags)) {
    struct charge charge = {0};
    int code = 0;
    if (wanted && wanted->location.type == ON_DEVICE) {
        code = cuda_card(wanted->location.id, &charge.card);
        code = code ? code : cuda_reserve(&charge, size);
    }
    code = code ? code : REAL(cuMemCreate)(out, size, wanted, flags);
    return CUDA_SETTLE(&charge, code, PHYSICAL, out);
}

/* One call can undo several mappings that lie end to end. */
static void release_mappings(device_pointer address, size_t size) {
    uint64_t span;
    for (uint64_t done = 0; done < size; done += span ? span : BLOCK_BYTES) {
        span = holding_release(NAME(MAPPING, address + done));
    }
}

HOOK(cuMemGetInfo_v2, 3020, (size_t *free, size_t *total), (free, total)) {
    struct charge here = {0};
    int code = REAL(cuMemGetInfo_v2)(free, total);
    if (code == 0 && (code = cuda_charge_context(&here)) == 0) {
        pools_review(false);
        graphs_review(false);
        usage_narrow(here.card, free, total);
    }
    return code;
}

// clang-format off
AFTER(cuMemRetainAllocationHandle, 11000, (unsigned long long *handle, void *address),
      (handle, address), holding_retain(NAME(PHYSICAL, *handle)))
AFTER(cuMemRelease, 10020, (unsigned long long handle), (handle),
      holding_release(NAME(PHYSICAL, handle)))
AFTER(cuMemMap, 10020,
      (device_pointer address, size_t size, size_t offset, unsigned long long handle,
       unsigned long long flags),
      (address, size, offset, handle, flags), charge_mapping(address, size, handle, 0))
AFTER(cuMemUnmap, 10020, (device_pointer address, size_t size), (address, size),
      release_mappings(address, size))
// clang-format on
