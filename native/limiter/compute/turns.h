/*
 * Whose turn it is on a chip.
 *
 * Events give wall time, which is a process's own only while it has the chip to itself, so
 * processes take turns. There is no lock to hold: each applies these rules to what the others have
 * published. Every wait has an end, after which the two share the chip as they would without us.
 */
#pragma once

#include "neighbours.h"

/* Whether a holder may go on launching. */
bool turn_goes_on(const struct rival *self, const struct neighbourhood *around, nanos now);

/* Whom a waiter has to wait for, or null. `in_a_hurry` lets high priority start at once. */
const struct rival *turn_obstacle(const struct rival *self, const struct neighbourhood *around,
                                  bool in_a_hurry, nanos now);

/* When the next process may start, if that is known; else NEVER. */
nanos turn_handover_time(const struct rival *holder);

/* The claim of a process that has no credit. */
enum claim turn_borrowers_claim(const struct doings *self, nanos now);
