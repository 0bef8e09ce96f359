// Small allocations share large pages. One piece in use keeps a whole page on the chip.
#pragma once

#include "contexts.h"

#define LARGE_PAGE (2 * MIB)

struct block;

// Gives the first gap that fits, in one of the context's blocks or else in a new one.
int block_take(struct context *context, size_t size, struct block **block, char **address);
void block_give(struct block *block, const char *address, size_t size);

// Address space that starts at a multiple of `alignment`, a power of two. Null if there is none.
char *map_aligned(size_t size, size_t alignment, int protection);
