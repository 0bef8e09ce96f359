/*
 * The holdings that are known by an address. A program may have millions, and makes and frees them
 * all the time, so each is a bit or a 16-byte slot. Those of one address are released oldest first.
 */
#pragma once

#include "holdings.h"

/*
 * Takes over the holding's reservation. A packed pointer's charge becomes that of the blocks which
 * it is first in. Without host memory to note it, a charge just stays.
 */
void pointer_add(const struct holding *holding);
/* These two carry no charge: their memory is part of a pool's, or of the graphs'. */
void pointer_add_pooled(const struct holding *holding, const void *pool);
void pointer_add_for_graph(const struct holding *holding);

/* Refunds a destroyed pool's bytes, once the last of its pointers has been released. */
void pointers_end_pool(const void *pool, const struct card *card, uint64_t bytes);

/* Ignores an unknown address. Returns the size of a graph's pointer, and 0 for any other. */
uint64_t pointer_release(uint64_t address);
void pointers_release_context(uint64_t context);
