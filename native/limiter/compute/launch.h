/* What a front calls around each launch, to hold the tenant to its share of the card's time. */
#pragma once

#include <stdatomic.h>

#include "clock.h"
#include "kernels.h"
#include "runtime.h"

struct launch {
    struct gate *gate; /* null if it is not measured */
    struct span *span;
    nanos called_at;
    struct spot *spot; /* where it has no gate, and is timed for the metrics alone */
};

/* Until then no launch needs a gate. It is NEVER where that cannot change. */
extern _Atomic nanos launches_are_free_until;

static inline bool launches_are_free(void) {
    nanos until = atomic_load_explicit(&launches_are_free_until, memory_order_relaxed);
    return until == NEVER || (until && read_clock(CLOCK_MONOTONIC_COARSE) < until);
}

/* May sleep. Returns 0, or the code to refuse with. */
int launch_begin(struct launch *launch, const struct runtime *runtime, void *stream, uint64_t key);
void launch_end(struct launch *launch, bool launched);
/* Call before any context may end, since its events go with it. */
void launches_forget(void);
/* Call before a stream ends, where its events cannot be asked about afterwards. */
void launches_forget_stream(const struct runtime *runtime, void *stream);

/* The body of a hook that returns the result of `call`, which launches on `stream`. */
#define RETURN_GATED(runtime, stream, key, call)                                                   \
    if (launches_are_free()) {                                                                     \
        return call;                                                                               \
    }                                                                                              \
    struct launch launch;                                                                          \
    int launch_code = launch_begin(&launch, runtime, stream, key);                                 \
    if (launch_code == 0) {                                                                        \
        launch_end(&launch, (launch_code = call) == 0);                                            \
    }                                                                                              \
    return launch_code
