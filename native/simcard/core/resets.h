// What a reset and a reboot leave of a chip. All of this needs LOCK_SERVER.
#pragma once

#include "shared.h"

// Whether a process is on the chip or on one of its partitions.
bool chip_in_use(const struct chip *chip);
// It minds no process: one that is there fails from then on.
void chip_reset(const struct chip *chip);
void server_reboot(void);
