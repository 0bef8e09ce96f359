/*
 * How much of the time that it shares with others a process really gets, in thousandths.
 *
 * Halves are right for two full queues, but a short kernel spends nearly all of such time waiting.
 * So a process compares its kernels with what they take alone. One that cannot takes what the
 * others' paces leave.
 */
#pragma once

#include "kernels.h"
#include "neighbours.h"

struct pace {
    nanos own, shared; /* sums in which old kernels fade */
    nanos learnt_at;
    /* When the tenant last seemed to run collectives, which take no set time even alone. */
    nanos peer_awaited_at;
    int crowd; /* how many others were busy when time was last shared */
};

/* For how much of the interval another process had work on the chip. */
nanos pace_shared_time(struct pace *pace, const struct neighbourhood *around, nanos from, nanos to);
void pace_learn(struct pace *pace, const struct kernel *kernel, nanos wall, nanos shared,
                nanos now);
/* 0 if it is not known. */
int pace_known(const struct pace *pace, nanos now);
/* The process's own part of `wall`. */
nanos pace_own_time(const struct pace *pace, const struct neighbourhood *around, nanos wall,
                    nanos shared, nanos now);
