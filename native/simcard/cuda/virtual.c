// Virtual memory management. None of it needs a context.
#include "compute/physical.h"
#include "library.h"

EXPORT int cuMemGetAllocationGranularity(size_t *granularity,
                                         const struct memory_properties *properties,
                                         int option UNUSED) {
    ENTER(granularity && properties);
    *granularity = LARGE_PAGE;
    return CUDA_SUCCESS;
}

EXPORT int cuMemCreate(struct physical **physical, size_t size,
                       const struct memory_properties *properties, uint64_t flags) {
    ENTER(properties && flags == 0);
    const struct chip *chip;
    TRY(find_location(properties, &chip));
    return physical_create(chip, size, physical);
}

EXPORT int cuMemRelease(struct physical *physical) {
    ENTER(true);
    return physical_release(physical);
}

EXPORT int cuMemRetainAllocationHandle(struct physical **physical, void *address) {
    ENTER(true);
    return physical_retain(address, physical);
}

EXPORT int cuMemAddressReserve(void **address, size_t size, size_t alignment, void *hint UNUSED,
                               uint64_t flags) {
    ENTER(flags == 0);
    return address_reserve(size, alignment, address);
}

EXPORT int cuMemAddressFree(void *address, size_t size UNUSED) {
    ENTER(true);
    return address_free(address);
}

EXPORT int cuMemMap(void *address, size_t size, size_t offset, struct physical *physical,
                    uint64_t flags) {
    ENTER(flags == 0);
    return physical_map(address, size, offset, physical);
}

// The range may cover several mappings, but only whole ones.
EXPORT int cuMemUnmap(char *address, size_t size) {
    ENTER(size > 0 && is_device_range(address, size));
    const struct range *last = &region_at(address + size - 1)->range;
    TRY(check(last->base + last->size == address + size));
    for (size_t done = 0, unmapped; done < size; done += unmapped)
        TRY(physical_unmap(address + done, &unmapped));
    return CUDA_SUCCESS;
}

// A mapping is open to every device from the start.
EXPORT int cuMemSetAccess(void *address, size_t size, const void *descriptions, size_t count) {
    ENTER(descriptions && count > 0 && is_device_range(address, size));
    return CUDA_SUCCESS;
}
