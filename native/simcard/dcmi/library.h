// What the files of libdcmi.so share.
#pragma once

#include "core/faults.h"
#include "dcmi_interface_api.h"

// The chips that dcmi_init found. A chip's number here is its logic id.
extern struct view visible;

// Looks a chip up without asking it anything.
int find_chip(int card, int position, const struct chip **chip);
// Checks `output` and waits for the chip to answer: the start of nearly every call.
int reach_chip(int card, int position, const void *output, const struct chip **chip);

// The start of a call that reads a setting of the whole driver, or changes one to `flag`.
int check_query(const void *output);
int check_change(unsigned flag);
// Looks up a chip that the caller may cut or reset.
int find_own_chip(int card, int position, const struct chip **chip);
int query_vnpus(const struct chip *chip, unsigned detail, void *buffer, unsigned size);

#define REACH(chip, output)                                                                        \
    const struct chip *chip;                                                                       \
    TRY(reach_chip(card, position, output, &chip))

static inline int require(const char *feature) {
    return server_has(feature) ? DCMI_OK : DCMI_NOT_SUPPORTED;
}
