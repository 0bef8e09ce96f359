/*
 * How long kernels have taken, by function and geometry. Their arguments are never read, so this
 * is only a forecast: it sizes the queue, and apportions time that a neighbour shared.
 */
#pragma once

#include <stdbool.h>

#include "clock.h"

enum { KNOWN_KERNELS = 1024 };

/* A duration is 0 until it has been seen. */
struct kernel {
    uint64_t key;
    nanos expected; /* of the chip's time; quick to rise and slow to fall */
    nanos alone;    /* the mean of the runs that had the chip to themselves */
    nanos alone_at;
    nanos shortest;       /* of late, in wall time */
    nanos longest;        /* of late, of the chip's time */
    bool is_asynchronous; /* its last launch returned well before it ended */
};

struct kernels {
    struct kernel known[KNOWN_KERNELS];
};

static inline uint64_t kernel_key(const void *function, uint64_t variant) {
    return (uintptr_t)function + variant * UINT64_C(0xff51afd7ed558ccd);
}

/* An entry lasts until the next call, since a newcomer takes the place of any other. */
struct kernel *kernel_find(struct kernels *kernels, uint64_t key);
/* `shared` is the part of `wall` in which a neighbour was busy too, and `own` what was charged. */
void kernel_ran(struct kernel *kernel, nanos wall, nanos shared, nanos own, nanos now);
