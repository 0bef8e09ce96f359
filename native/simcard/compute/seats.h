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
uint64_t seat_queue(const struct chip *chip, uint64_t after, uint64_t duration);
bool seat_reached(const struct chip *chip, uint64_t position);
// Lets go of the driver's lock while it sleeps, so any object may be gone afterwards.
int seat_wait(const struct chip *chip, uint64_t position, uint64_t deadline);
struct marks *seat_marks(const struct chip *chip);
