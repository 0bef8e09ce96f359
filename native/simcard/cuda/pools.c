// Stream-ordered allocation. Freed memory stays with its pool until a synchronisation or a trim.
#include "compute/memory.h"
#include "library.h"

#define POOL_CHUNK (32 * MIB)

static bool is_pool(const struct pool *handle) {
    return object_find(handle, POOL) && !handle->retired;
}

static int default_pool(const struct chip *chip, struct pool **pool) {
    struct pool **kept = &process.default_pools[chip->index];
    if (!*kept)
        TRY(pool_create(NULL, chip, POOL_CHUNK, kept));
    *pool = *kept;
    return CUDA_SUCCESS;
}

EXPORT int cuDeviceGetDefaultMemPool(struct pool **pool, int device) {
    ENTER_DEVICE(chip, device, pool);
    return default_pool(chip, pool);
}
ALIAS(cuDeviceGetMemPool, cuDeviceGetDefaultMemPool);

EXPORT int cuMemPoolCreate(struct pool **pool, const struct memory_properties *properties) {
    ENTER(pool && properties);
    const struct chip *chip;
    TRY(find_location(properties, &chip));
    return pool_create(NULL, chip, POOL_CHUNK, pool);
}

EXPORT int cuMemPoolDestroy(struct pool *pool) {
    ENTER(is_pool(pool) && !(pool->chip && pool == process.default_pools[pool->chip->index]));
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
    TRY(default_pool(stream_chip(stream), &pool));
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
