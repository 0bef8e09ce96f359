// The switches that make a chip sick: fault codes, loss and hanging.
#pragma once

#include "shared.h"

// How long an Ascend chip is away after a reset.
#define BOOT_TIME (500 * MILLISECOND)

bool chip_is_booting(const struct chip *chip);
// Blocks for as long as the chip hangs. False if it is lost, or not up.
bool chip_answers(const struct chip *chip);
bool chip_has_fault(const struct chip *chip, uint32_t code);

// Waits for the event that `cursor` counts up to, and moves the cursor past it. A listener starts
// its cursor at shared->fault_count. False if the deadline comes first.
bool fault_event_wait(uint32_t *cursor, uint64_t deadline, struct fault_event *event);

// The rest needs LOCK_SERVER.

// False if the chip has too many faults already.
bool fault_raise(const struct chip *chip, uint32_t code);
// `code` is how the vendor's driver announces the loss.
void chip_lose(const struct chip *chip, uint32_t code);
void chip_hang(const struct chip *chip);
void chip_heal(const struct chip *chip);
void chip_heal_but(const struct chip *chip, const uint32_t *lasting_codes, size_t count);
