/*
 * Measures the time for which one process keeps one chip busy.
 *
 * Each launch runs between two events, which make a span. Spans are laid on the host's clock, so
 * that streams which overlap count once. Nothing here waits for the chip.
 */
#pragma once

#include "pace.h"
#include "runtime.h"

struct span;

struct meter {
    const struct runtime *runtime;
    struct timeline *timelines; /* one for each context */
    struct lane *lanes;         /* one for each stream with unfinished spans */
    struct stretch *stretches;
    int stretch_count, stretch_room;
    nanos counted_until;
    nanos busy_from, busy_until; /* as in struct doings */
    nanos latest_expected;
    int good_forecasts; /* since the last that was far too low */
    struct pace pace;
    struct kernels kernels;
};

/* What is forecast of unfinished work. */
struct backlog {
    int spans;
    nanos left;     /* 0 once all should have finished */
    nanos at_worst; /* if each took the longest that it has lately */
    nanos overrun;  /* by how much the running kernel has passed its forecast */
    nanos overdue;  /* the same, against a generous multiple of its shortest run */
};

/* Starts a run of work, or carries on the last. */
void meter_expect_work(struct meter *meter, nanos now);
/* Call these around a launch, from its thread. */
int meter_open_span(struct meter *meter, struct place place, uint64_t key, struct span **span);
/* An open span is its thread's alone, so this one needs no lock and is never late for one. */
void meter_end_span(const struct meter *meter, struct span *span, nanos called_at, bool launched);
void meter_close_span(struct span *span);

/*
 * Returns the process's own time since the last reading. Only a thread of our own `may_enter` the
 * streams' contexts.
 */
nanos meter_read(struct meter *meter, const struct neighbourhood *around, bool may_enter);
/* Of one stream, or with no place the worst of all. */
struct backlog meter_backlog(const struct meter *meter, const struct place *place, nanos now);
/* Stops measuring one stream or all, and returns the time that the work is still expected to take.
 */
nanos meter_drop(struct meter *meter, const struct place *place, nanos now);
/* Drops all, and destroys the events. */
nanos meter_clear(struct meter *meter, nanos now);

static inline bool meter_is_busy(const struct meter *meter) {
    return meter->lanes;
}
