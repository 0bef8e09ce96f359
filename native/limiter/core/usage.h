/*
 * How many bytes each of the tenant's processes holds on each card, in a file that they all map.
 *
 * A process writes only its own counters, one atomic step at a time, so a kill at any moment leaves
 * nothing half done. It owns them through a file lock, which the kernel drops at its exit or exec.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "slice.h"

/* Returns what is wrong, or null. */
const char *usage_open(const char *path);

/* Takes bytes from the card's limit, unless that would pass it. */
bool usage_reserve(const struct card *card, uint64_t bytes);
void usage_refund(const struct card *card, uint64_t bytes);
/* Turns one reservation into another. If the new one does not fit, the old one stands. */
bool usage_adjust(const struct card *card, uint64_t from, uint64_t to);
/* The same for memory that the driver has taken already, whether it fits or not. */
void usage_force(const struct card *card, uint64_t from, uint64_t to);

/* Narrows the card's own figures to the slice. Either may be null. */
void usage_narrow(const struct card *card, uint64_t *free_bytes, uint64_t *total_bytes);
/* What the tenant's living processes hold. */
uint64_t usage_bytes(const struct card *card);

/* What a context costs on the card; 0 until one of the tenant's processes has measured it. */
_Atomic uint64_t *usage_context_bytes(const struct card *card);
/* Waits until no sibling is measuring that. Null if one takes too long, as a frozen one would. */
void *usage_take_turn(const struct card *card);
void usage_end_turn(void *turn);
