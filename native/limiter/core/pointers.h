/*
 * The holdings that are known by an address. A program may have millions, and makes and frees them
 * all the time, so each is a bit or a 16-byte slot. Only holdings.c and charge.c call this.
 */
#pragma once

#include "holdings.h"

/*
 * Takes over the holding's reservation. A packed pointer's charge becomes that of the blocks which
 * it is first in. Without host memory to note it, a charge just stays.
 */
void pointer_add(const struct holding *holding);
/* For a pointer whose holding is kept elsewhere. Returns the number to keep it under, or 0. */
uint32_t pointer_add_link(const struct holding *holding);

/* Ignores an unknown address. Returns a link's number, and 0 for any other pointer. */
uint32_t pointer_release(uint64_t address);
void pointers_release_context(uint64_t context);
