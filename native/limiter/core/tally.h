/*
 * Running totals of one tenant on one card, for the agent's metrics. Nothing in the library acts on
 * them. src/kubexpu/agent/metrics/tallies.py holds the reader's side of the layout.
 */
#pragma once

#include <stdint.h>

#include "slice.h"

#define TALLY_FORMAT UINT64_C(0x316174757078626b) /* "kbxputa1" */

enum { TALLY_OFFSET = 129 * 4096 };

struct tally {
    _Atomic uint64_t refusals;
    _Atomic int64_t held_ns;      /* some launch waited for credit or for its turn */
    _Atomic int64_t timed_ns;     /* of the card's time, where every launch is timed */
    _Atomic int64_t estimated_ns; /* see compute/spots.h */
    _Atomic int64_t held_until;   /* so that launches that wait together count once */
    uint64_t reserved[3];
};

struct tally *tally_of(const struct card *card);
