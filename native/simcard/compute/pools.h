// Memory that is taken from the chip in chunks and handed out in pieces. A pool only counts:
// the pieces have addresses of their own, so it never fragments.
#pragma once

#include "process.h"

struct pool {
    struct object object;
    const struct chip *chip; // null for a pool of host memory
    uint64_t chunk;
    uint64_t used, reserved;
    uint64_t release_threshold; // what it keeps at a synchronisation
    bool retired;               // destroyed by the program while pieces were still out
};

static inline uint64_t pool_piece(uint64_t size) {
    return round_up(size, 512);
}

int pool_create(struct context *owner, const struct chip *chip, uint64_t chunk, struct pool **pool);
int pool_take(struct pool *pool, uint64_t size);
// The bytes stay reserved until a trim.
void pool_give(struct pool *pool, uint64_t size);
void pool_trim(struct pool *pool, uint64_t keep);
// Destroys the pool once its last piece is back.
void pool_retire(struct pool *pool);
// CUDA and CANN number the attributes alike.
int pool_read(const struct pool *pool, int attribute, uint64_t *value);
int pool_write(struct pool *pool, int attribute, const uint64_t *value);
// Trims the process's pools to their thresholds, as every synchronisation does.
void pools_release_idle(void);
