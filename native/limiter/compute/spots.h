/*
 * Estimates what a tenant without a share uses, where the driver cannot tell neighbours apart.
 *
 * About a hundred launches a second are picked at random and timed, and each stands for those that
 * were passed over. Nothing is held back. The figure includes time spent waiting for neighbours.
 */
#pragma once

#include "clock.h"
#include "runtime.h"

struct spot;

/* Null if this launch is not picked, or cannot be timed. */
struct spot *spot_begin(const struct runtime *runtime, void *stream, nanos now);
void spot_end(struct spot *spot, bool launched);
/* Counts what has finished and forgets the rest: on one stream, or with no place on all. */
void spots_forget(const struct place *place);
