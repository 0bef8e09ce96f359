/*
 * Adds and releases pointers at random, and compares their charge with a count made the slow way.
 * The addresses are what a driver might give and the simulated ones do not: unaligned, across the
 * ends of blocks, and given again before the first has been released.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/bytes.h"
#include "core/pointers.h"
#include "core/usage.h"

enum { STEPS = 60000, MOST_LIVE = 3000, BLOCKS = 600, CONTEXTS = 2 };

static const struct card card;
static uint64_t charged;
static struct holding live[MOST_LIVE];
static int live_count;

void usage_force(const struct card *on, uint64_t from, uint64_t to) {
    charged += to - from;
}

void usage_refund(const struct card *on, uint64_t bytes) {
    charged -= bytes;
}

static uint64_t expected(void) {
    static bool in_use[(CONTEXTS + 1) * 2 * BLOCKS];
    uint64_t bytes = 0;
    memset(in_use, false, sizeof in_use);
    for (const struct holding *each = live; each < live + live_count; each++) {
        if (each->span > MIB) {
            bytes += each->bytes;
            continue;
        }
        uint64_t ends[] = {each->name.key, each->name.key + each->span - 1};
        for (int i = 0; i < 2; i++) {
            bytes += in_use[ends[i] / BLOCK_BYTES] ? 0 : BLOCK_BYTES;
            in_use[ends[i] / BLOCK_BYTES] = true;
        }
    }
    return bytes;
}

static void add(void) {
    static const uint64_t offsets[] = {0, 32, 256, MIB, BLOCK_BYTES - 512};
    static const uint64_t sizes[] = {1, 512, 513, MIB, MIB + 1, 5 * MIB};
    uint64_t context = 1 + random() % CONTEXTS, size = sizes[random() % 6];
    uint64_t address =
        (context * 2 * BLOCKS + random() % BLOCKS) * BLOCK_BYTES + offsets[random() % 5];
    live[live_count] =
        (struct holding){NAME(POINTER, address), &card, round_up(size, BLOCK_BYTES), context, size};
    charged += live[live_count].bytes;
    pointer_add(&live[live_count++]);
}

static void forget(int index) {
    memmove(live + index, live + index + 1, (--live_count - index) * sizeof *live);
}

static void release(void) {
    uint64_t address = live[random() % live_count].name.key;
    int oldest = 0;
    while (live[oldest].name.key != address) {
        oldest++;
    }
    forget(oldest);
    pointer_release(address);
    pointer_release(address + 64); /* which was never added */
}

static void end_context(uint64_t context) {
    for (int i = live_count; i-- > 0;) {
        if (live[i].context == context) {
            forget(i);
        }
    }
    pointers_release_context(context);
}

/* A destroyed pool's bytes go with its last pointer, though its handle has been given again. */
static bool pools_outlive_their_handles(void) {
    static const uint64_t offsets[] = {0, 32, 512, 512, MIB, BLOCK_BYTES + 256};
    const int count = sizeof offsets / sizeof *offsets, handle = 0;
    for (uint64_t base = GIB; base <= 2 * GIB; base += GIB) {
        for (int i = 0; i < count; i++) {
            pointer_add_pooled(&(struct holding){NAME(POINTER, base + offsets[i]), &card}, &handle);
        }
        charged += base;
        pointers_end_pool(&handle, &card, base);
    }
    for (uint64_t base = GIB; base <= 2 * GIB; base += GIB) {
        uint64_t before = charged;
        for (int i = 0; i < count; i++) {
            pointer_release(base + offsets[i]);
            if (charged != before - (i == count - 1 ? base : 0)) {
                return false;
            }
        }
    }
    return true;
}

int main(void) {
    if (!pools_outlive_their_handles()) {
        puts("a pool was refunded at the wrong time");
        return EXIT_FAILURE;
    }
    for (int step = 1; step <= STEPS; step++) {
        if (step % 7001 == 0) {
            end_context(1 + step % CONTEXTS);
        } else if (random() % MOST_LIVE >= live_count) {
            add();
        } else {
            release();
        }
        if (step % 7 == 0 && charged != expected()) {
            printf("step %d: charged %lu, not %lu\n", step, charged, expected());
            return EXIT_FAILURE;
        }
    }
    while (live_count > 0) {
        release();
    }
    printf("%lu left\n", charged);
}
