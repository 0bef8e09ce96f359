#include "pools.h"
#include "seats.h"

enum pool_attribute { RELEASE_THRESHOLD = 4, RESERVED_NOW = 5, USED_NOW = 7 };

static void release_pool(void *pool) {
    pool_trim(pool, 0);
}

int pool_create(struct context *owner, const struct chip *chip, uint64_t chunk,
                struct pool **pool) {
    if (!(*pool = object_new(sizeof **pool, POOL, owner, release_pool)))
        return errors.out_of_memory;
    (*pool)->chip = chip;
    (*pool)->chunk = chunk;
    return 0;
}

int pool_take(struct pool *pool, uint64_t size) {
    size = pool_piece(size);
    uint64_t spare = pool->reserved - pool->used;
    if (size > spare) {
        uint64_t growth = round_up(size - spare, pool->chunk);
        if (pool->chip)
            TRY(seat_charge(pool->chip, growth));
        pool->reserved += growth;
    }
    pool->used += size;
    return 0;
}

void pool_give(struct pool *pool, uint64_t size) {
    pool->used -= pool_piece(size);
    if (pool->retired)
        pool_retire(pool);
}

void pool_trim(struct pool *pool, uint64_t keep) {
    uint64_t kept = smaller(pool->reserved, round_up(larger(pool->used, keep), pool->chunk));
    if (pool->chip)
        seat_credit(pool->chip, pool->reserved - kept);
    pool->reserved = kept;
}

void pool_retire(struct pool *pool) {
    pool->retired = true;
    if (pool->used == 0)
        object_destroy(pool);
}

int pool_read(const struct pool *pool, int attribute, uint64_t *value) {
    switch (attribute) {
    case RELEASE_THRESHOLD:
        *value = pool->release_threshold;
        return 0;
    case RESERVED_NOW:
        *value = pool->reserved;
        return 0;
    case USED_NOW:
        *value = pool->used;
        return 0;
    }
    return errors.not_supported;
}

int pool_write(struct pool *pool, int attribute, const uint64_t *value) {
    if (attribute != RELEASE_THRESHOLD)
        return errors.not_supported;
    pool->release_threshold = *value;
    return 0;
}

void pools_release_idle(void) {
    FOR_EACH(struct pool, pool, &process.owned[POOL]) {
        pool_trim(pool, pool->release_threshold);
    }
}
