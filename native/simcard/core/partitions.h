// Hard splits: vNPUs and MIG's GPU instances. To the rest of the simulation a partition is a chip
// with an account of its own, which shares its parent's index and so its faults.
#pragma once

#include "shared.h"

#define FIRST_VNPU_ID 100
#define NO_COMPUTE (-1)

#define FOR_EACH_PARTITION(slot, chip)                                                             \
    for (int slot = 0; slot < MAX_PARTITIONS; slot++)                                              \
        if (division_of(chip)->partitions[slot].serial)

static inline struct partition *record_of(const struct chip *part) {
    return &division_of(part)->partitions[part->slot];
}
static inline int vnpu_id(const struct chip *chip, int slot) {
    return FIRST_VNPU_ID + MAX_PARTITIONS * chip->index + slot;
}

// The same pointer for as long as the partition lasts, and null if there is none. `compute` picks
// one of a GPU instance's compute instances.
const struct chip *partition_at(const struct chip *chip, int slot, int compute);
// Whether a pointer from the program is one that `partition_at` gave, to what still exists.
bool partition_exists(const void *handle);
int partition_count(const struct chip *chip);
// A chip in MIG mode or with a vNPU serves nobody as a whole.
bool chip_is_split(const struct chip *chip);
// The partitions whose nodes a view opens, one a call, from `*position` 0. Null after the last.
const struct chip *next_open_partition(const struct view *view, const struct chip *chip,
                                       int *position);
// With the profile, for a MIG device. Returns what snprintf does.
int write_gpu_name(const struct chip *chip, char *text, size_t size);

// The rest needs LOCK_SERVER.

void partition_add(const struct chip *chip, int slot, const struct partition *plan);
void compute_add(const struct chip *part, int compute, unsigned slices);
// Takes a compute instance alone, or a partition with all of them. It minds no process.
void partition_remove(const struct chip *part);
// False if a process is there.
bool partition_remove_idle(const struct chip *part);
