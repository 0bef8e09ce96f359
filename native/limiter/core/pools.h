/*
 * Stream-ordered memory. It comes from pools, which grow in large steps and keep what is freed, so
 * the charge is each pool's size as the driver reports it and not the sum of the allocations.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "slice.h"

struct pool_driver {
    int out_of_memory;
    uint64_t step; /* what a pool grows by */
    int (*read)(void *pool, int attribute, uint64_t *bytes);
    void (*trim)(void *pool);
};

/* `context` is the key of the one that takes the pool along, or 0. False without host memory. */
bool pool_add(const struct pool_driver *driver, void *handle, const struct card *card,
              uint64_t context);
/* Null for a pool that is not charged, such as one of host memory. */
const struct card *pool_card(void *handle);
/* Returns the code of `destroy`. The charge lasts while memory from the pool is in use. */
int pool_destroy(void *handle, int (*destroy)(void *handle));
/* For pools that have gone with their context. */
void pools_forget(uint64_t context);

struct pool_request {
    void *pool, *stream;
    void *out; /* where the driver writes the address */
    uint64_t size;
    int (*ask)(const struct pool_request *request);
    /* Frees what `ask` gave, and waits for that. */
    void (*undo)(const struct pool_request *request);
};

/* Returns the driver's code. */
int pool_allocate(const struct pool_request *request);

/* Brings the charges of this process's pools up to date; `trim` first returns their idle memory. */
void pools_review(bool trim);
