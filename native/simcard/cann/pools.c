// Stream-ordered allocation, in whole large pages. Freed memory stays with its pool until a
// synchronisation or a trim.
#include "compute/memory.h"
#include "library.h"

static bool is_pool(const struct pool *handle) {
    return object_find(handle, POOL) && !handle->retired;
}

EXPORT int rtMemPoolCreate(struct pool **pool, const struct rt_pool_properties *properties) {
    ENTER_CONTEXT(context, pool && properties && properties->side == RT_SIDE_DEVICE);
    const struct chip *chip;
    TRY(find_device(properties->device, &chip));
    return pool_create(NULL, chip, LARGE_PAGE, pool);
}

EXPORT int rtMemPoolDestroy(struct pool *pool) {
    ENTER(is_pool(pool));
    pool_retire(pool);
    return RT_SUCCESS;
}

EXPORT int rtMemPoolTrimTo(struct pool *pool, uint64_t keep) {
    ENTER(is_pool(pool));
    pool_trim(pool, keep);
    return RT_SUCCESS;
}

EXPORT int rtMemPoolGetAttr(struct pool *pool, int attribute, void *value) {
    ENTER(is_pool(pool) && value);
    return pool_read(pool, attribute, value);
}

EXPORT int rtMemPoolSetAttr(struct pool *pool, int attribute, void *value) {
    ENTER(is_pool(pool) && value);
    return pool_write(pool, attribute, value);
}

// There is no default stream here.
EXPORT int rtMemPoolMallocAsync(void **address, uint64_t size, struct pool *pool,
                                struct stream *handle) {
    ENTER_STREAM(stream, handle && is_pool(pool));
    if (stream->capture)
        return RT_NOT_SUPPORTED;
    return pool_allocate(pool, round_up(size, LARGE_PAGE), stream, address);
}

// It also frees what came from no pool.
EXPORT int rtMemPoolFreeAsync(void *address, struct stream *handle) {
    ENTER_STREAM(stream, handle);
    if (stream->capture)
        return RT_NOT_SUPPORTED;
    struct task task;
    TRY(free_task(address, &task));
    return stream_submit(stream, task);
}
