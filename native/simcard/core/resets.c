#include "resets.h"
#include "faults.h"
#include "partitions.h"
#include "readings.h"

// Worn-out memory and a broken regulator: Xid 64, and Ascend's two.
static const uint32_t lasting_faults[] = {64, 0x80E18402, 0x80E3A201};

bool chip_in_use(const struct chip *chip) {
    return chip_read(chip).process_count > 0;
}

static void start_afresh(const struct chip *chip) {
    struct division *division = division_of(chip);
    division->restarts++;
    shared_chip(chip)->millijoules_at_reset += chip_read(chip).millijoules;
    shared_chip(chip)->share_enabled &= shared->share_survives_reboot;
    if (!is_ascend() || shared->vnpus_end_at_reboot) {
        FOR_EACH_PARTITION(slot, chip) {
            partition_remove(partition_at(chip, slot, NO_COMPUTE));
        }
    }
    division->mig_mode = division->mig_mode_pending;
    division->unplugged = false;
}

void chip_reset(const struct chip *chip) {
    start_afresh(chip);
    division_of(chip)->resets++;
    // nvidia-smi returns when the GPU is up again, and DCMI at once.
    division_of(chip)->up_at = is_ascend() ? now() + BOOT_TIME : 0;
    chip_heal_but(chip, lasting_faults, LENGTH(lasting_faults));
}

void server_reboot(void) {
    for (const struct chip *chip = server.chips; chip < server.chips + server.chip_count; chip++) {
        start_afresh(chip);
        chip_heal(chip);
    }
    shared->multi_die_policy = 0;
}
