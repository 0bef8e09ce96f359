// Memory. The entry points call each other inside the library, where no hook sees them.
#include "compute/capture.h"
#include "compute/physical.h"
#include "compute/seats.h"
#include "library.h"

#define NORMAL_PAGE (4 * KIB)

enum memory_kind { KIND_DDR, KIND_HBM, KIND_DDR_HUGE, KIND_DDR_NORMAL, LAST_KIND = 17 };
enum direction { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE };

// Memory belongs to the device, and outlives the context that was current.
static struct context *device_of(const struct context *context) {
    return process.primary_contexts[context->chip->index];
}

static uint64_t page_for(uint32_t type) {
    if (type & RT_MEMORY_GIGANTIC_ONLY)
        return GIB;
    return type & RT_MEMORY_NORMAL_ONLY ? NORMAL_PAGE : LARGE_PAGE;
}

EXPORT int rtMalloc(void **address, uint64_t size, uint32_t type, uint16_t module UNUSED) {
    ENTER_CONTEXT(context, true);
    if ((type & RT_MEMORY_KIND) == RT_MEMORY_HOST)
        return host_allocate(device_of(context), size, address);
    return device_allocate(device_of(context), size, page_for(type), address);
}
ALIAS(rtMallocCached, rtMalloc);

EXPORT int rtMemAlloc(void **address, uint64_t size, unsigned policy, unsigned advice UNUSED,
                      const void *config UNUSED) {
    TRY(check(type_for_policy(policy)));
    return rtMalloc(address, size, type_for_policy(policy), 0);
}
ALIAS(rtsMalloc, rtMemAlloc);

EXPORT int rtDvppMalloc(void **address, uint64_t size, uint16_t module) {
    return rtMalloc(address, size, RT_MEMORY_HUGE_FIRST, module);
}

EXPORT int rtDvppMallocWithFlag(void **address, uint64_t size, uint32_t flags UNUSED,
                                uint16_t module) {
    return rtDvppMalloc(address, size, module);
}
ALIAS(rtMemAllocManaged, rtDvppMallocWithFlag);

EXPORT int rtMallocHost(void **address, uint64_t size, uint16_t module) {
    return rtMalloc(address, size, RT_MEMORY_HOST, module);
}

EXPORT int rtFree(void *address) {
    ENTER(true);
    const struct region *region = region_at(address);
    return region && region->origin == FROM_HOST ? host_free(address) : device_free(address);
}
ALIAS(rtsFree, rtFree);
ALIAS(rtDvppFree, rtFree);
ALIAS(rtMemFreeManaged, rtFree);

EXPORT int rtFreeWithDevSync(void *address) {
    TRY(rtDeviceSynchronize());
    return rtFree(address);
}

EXPORT int rtFreeHost(void *address) {
    ENTER(true);
    return host_free(address);
}

// A chip with HBM alone has no DDR to report. One with DDR alone answers for HBM with that.
EXPORT int rtMemGetInfoEx(unsigned kind, size_t *free_bytes, size_t *total_bytes) {
    ENTER_CONTEXT(context, free_bytes && total_bytes && kind <= LAST_KIND);
    bool absent =
        (kind == KIND_DDR || kind == KIND_DDR_HUGE || kind == KIND_DDR_NORMAL) && server_has("hbm");
    *free_bytes = absent ? 0 : chip_free_memory(context->chip);
    *total_bytes = absent ? 0 : (context->chip->memory_mib - context->chip->reserved_mib) * MIB;
    return RT_SUCCESS;
}
ALIAS(rtsMemGetInfo, rtMemGetInfoEx);

EXPORT int rtMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    return rtMemGetInfoEx(KIND_HBM, free_bytes, total_bytes);
}

EXPORT int rtMallocPhysical(struct physical **physical, size_t size,
                            const struct rt_memory_properties *properties, uint64_t flags) {
    ENTER(properties && flags == 0);
    const struct chip *chip = NULL;
    if (properties->side == RT_SIDE_DEVICE)
        TRY(find_device(properties->device, &chip));
    else
        TRY(check(properties->side == RT_SIDE_HOST || properties->side == RT_SIDE_HOST_NUMA));
    uint64_t page = chip && properties->page_type == RT_GIGANTIC_PAGES ? GIB : LARGE_PAGE;
    return physical_create(chip, round_up(size, page), physical);
}

EXPORT int rtsMemMallocPhysical(struct physical **physical, size_t size, unsigned policy,
                                const void *config UNUSED) {
    ENTER_CONTEXT(context, type_for_policy(policy));
    uint64_t page = larger(page_for(type_for_policy(policy)), LARGE_PAGE);
    return physical_create(context->chip, round_up(size, page), physical);
}

EXPORT int rtMemRetainAllocationHandle(void *address, struct physical **physical) {
    ENTER(true);
    return physical_retain(address, physical);
}

EXPORT int rtFreePhysical(struct physical *physical) {
    ENTER(true);
    return physical_release(physical);
}

EXPORT int rtsMemFreePhysical(struct physical **physical) {
    TRY(check(physical));
    return rtFreePhysical(*physical);
}

EXPORT int rtMemGetAllocationGranularity(const struct rt_memory_properties *properties,
                                         int option UNUSED, size_t *granularity) {
    ENTER(properties && granularity);
    *granularity = LARGE_PAGE;
    return RT_SUCCESS;
}

EXPORT int rtReserveMemAddress(void **address, size_t size, size_t alignment, void *hint UNUSED,
                               uint64_t flags UNUSED) {
    ENTER(true);
    return address_reserve(round_up(size, LARGE_PAGE), alignment, address);
}

EXPORT int rtReleaseMemAddress(void *address) {
    ENTER(true);
    return address_free(address);
}

EXPORT int rtMapMem(void *address, size_t size, size_t offset, struct physical *physical,
                    uint64_t flags) {
    ENTER(flags == 0);
    return physical_map(address, round_up(size, LARGE_PAGE), offset, physical);
}

EXPORT int rtUnmapMem(void *address) {
    ENTER(true);
    size_t size;
    return physical_unmap(address, &size);
}
ALIAS(rtsMemMap, rtMapMem);
ALIAS(rtsMemUnmap, rtUnmapMem);

static bool can_copy(void *target, uint64_t room, const void *source, uint64_t size,
                     int direction) {
    bool to_device =
        direction == HOST_TO_DEVICE || direction == DEVICE_TO_DEVICE || region_at(target);
    bool from_device =
        direction == DEVICE_TO_HOST || direction == DEVICE_TO_DEVICE || region_at(source);
    return target && source && size <= room && (!to_device || is_device_range(target, size)) &&
           (!from_device || is_device_range(source, size));
}

// Unlike CUDA's, the plain copies and fills wait for no stream.
static int run_now(struct task task) {
    TRY(capture_check_unsafe_call());
    return task.effect(&task);
}

EXPORT int rtMemcpy(void *target, uint64_t room, const void *source, uint64_t size, int direction) {
    ENTER_CONTEXT(context, can_copy(target, room, source, size, direction));
    return run_now(copy_task(target, source, size));
}

EXPORT int rtMemcpyAsync(void *target, uint64_t room, const void *source, uint64_t size,
                         int direction, struct stream *handle) {
    ENTER_STREAM(stream, can_copy(target, room, source, size, direction));
    return stream_submit(stream, copy_task(target, source, size));
}

EXPORT int rtMemset(void *target, uint64_t room, uint32_t value, uint64_t size) {
    ENTER_CONTEXT(context, size <= room);
    return run_now(fill_task(target, value, 1, size));
}

EXPORT int rtMemsetAsync(void *target, uint64_t room, uint32_t value, uint64_t size,
                         struct stream *handle) {
    ENTER_STREAM(stream, size <= room);
    return stream_submit(stream, fill_task(target, value, 1, size));
}
