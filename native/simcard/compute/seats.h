// This process's entries in the chips' books: its memory and its queued time.
#pragma once

#include "process.h"

// Blocks while the chip hangs, and fails if it is lost.
int seat_check(const struct chip *chip);

// The first charge takes a seat, and the last credit gives it up.
int seat_charge(const struct chip *chip, uint64_t bytes);
void seat_credit(const struct chip *chip, uint64_t bytes);
uint64_t chip_free_memory(const struct chip *chip);

// A position is a reading of this process's clock on the chip: see `struct tenant`.

// Queues work that starts no sooner than position `after`, and returns the position of its end.
// Work that `waits` for its peers stops at a barrier, until that is moved on.
uint64_t seat_queue(const struct chip *chip, uint64_t after, uint64_t duration, bool waits);
// 0 removes it.
void seat_move_barrier(const struct chip *chip, uint64_t position);
bool seat_reached(const struct chip *chip, uint64_t position);
// Lets go of the driver's lock while it sleeps, so any object may be gone afterwards.
int seat_wait(const struct chip *chip, uint64_t position, uint64_t deadline);
struct marks *seat_marks(const struct chip *chip);
// Lets go of the driver's lock meanwhile.
void sleep_unlocked(uint64_t until);

// How often a kernel looks whether its peers have come.
#define PEER_POLL (100 * MICROSECOND)

// Just inside the work, so that what ends where it starts is not held up.
static inline uint64_t barrier_of(uint64_t end, uint64_t duration) {
    return end - duration + 1;
}
