// Stream-ordered allocation. Freed memory stays with its pool until a synchronisation or a trim.
#include "compute/memory.h"
#include "library.h"

#define POOL_CHUNK (32 * MIB)

enum allocation_type { PINNED = 1, MANAGED = 2 };

static bool is_pool(const struct pool *handle) {
    return object_find(handle, POOL) && !handle->retired;
}

static int kept_pool(struct pool *pools[], const struct chip *chip, struct pool **pool) {
    struct pool **kept = &pools[chip->index];
    if (!*kept)
        TRY(pool_create(NULL, chip, POOL_CHUNK, kept));
    *pool = *kept;
    return CUDA_SUCCESS;
}

EXPORT int cuDeviceGetDefaultMemPool(struct pool **pool, int device) {
    ENTER_DEVICE(chip, device, pool);
    return kept_pool(process.default_pools, chip, pool);
}
ALIAS(cuDeviceGetMemPool, cuDeviceGetDefaultMemPool);

// A device has a second default pool, of managed memory.
EXPORT int cuMemGetDefaultMemPool(struct pool **pool, const struct location *location, int type) {
    ENTER(pool && location && (type == PINNED || type == MANAGED));
    if (location->type != LOCATION_DEVICE)
        return CUDA_ERROR_NOT_SUPPORTED;
    const struct chip *chip;
    TRY(find_device(location->id, &chip));
    return kept_pool(type == PINNED ? process.default_pools : process.managed_pools, chip, pool);
}
ALIAS(cuMemGetMemPool, cuMemGetDefaultMemPool);

EXPORT int cuMemPoolCreate(struct pool **pool, const struct memory_properties *properties) {
    ENTER(pool && properties);
    const struct chip *chip;
    TRY(find_location(properties, &chip));
    return pool_create(NULL, chip, POOL_CHUNK, pool);
}

EXPORT int cuMemPoolDestroy(struct pool *pool) {
    ENTER(is_pool(pool));
    TRY(check(!pool->chip || (pool != process.default_pools[pool->chip->index] &&
                              pool != process.managed_pools[pool->chip->index])));
    pool_retire(pool);
    return CUDA_SUCCESS;
}

EXPORT int cuMemPoolTrimTo(struct pool *pool, size_t keep) {
    ENTER(is_pool(pool));
    pool_trim(pool, keep);
    return CUDA_SUCCESS;
}

EXPORT int cuMemPoolGetAttribute(struct pool *pool, int attribute, uint64_t *value) {
    ENTER(is_pool(pool) && value);
    return pool_read(pool, attribute, value);
}

EXPORT int cuMemPoolSetAttribute(struct pool *pool, int attribute, const uint64_t *value) {
    ENTER(is_pool(pool) && value);
    return pool_write(pool, attribute, value);
}

EXPORT int cuMemAllocAsync(void **address, size_t size, void *handle) {
    ENTER_STREAM(stream, true);
    struct pool *pool;
    TRY(kept_pool(process.default_pools, stream_chip(stream), &pool));
    return pool_allocate(pool, size, stream, address);
}
PER_THREAD(cuMemAllocAsync, (void **address, size_t size, void *handle), (address, size, handle));

EXPORT int cuMemAllocFromPoolAsync(void **address, size_t size, struct pool *pool, void *handle) {
    ENTER_STREAM(stream, is_pool(pool));
    return pool_allocate(pool, size, stream, address);
}
PER_THREAD(cuMemAllocFromPoolAsync, (void **address, size_t size, struct pool *pool, void *handle),
           (address, size, pool, handle));

EXPORT int cuMemFreeAsync(void *address, void *handle) {
    ENTER_STREAM(stream, true);
    struct task task;
    TRY(free_task(address, &task));
    // A graph can free only what a graph allocated.
    TRY(check(!stream->capture || region_at(address)->origin == FROM_GRAPH));
    return stream_submit(stream, task);
}
PER_THREAD(cuMemFreeAsync, (void *address, void *handle), (address, handle));
