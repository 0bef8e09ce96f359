#include "meter.h"

#include <stdlib.h>

/* Elapsed time comes as a float, so an old anchor would blur it. */
#define ANCHOR_LIFE (250 * MS)
/* An event that is reached this soon after it was recorded has met an idle stream. */
#define PROMPT (50 * US)
/* A launch call that takes longer may have been waiting for its own kernel. */
#define LONGEST_CALL (20 * US)
#define HICCUP (100 * US)
/* A shorter pause does not end a run of work. */
#define SHORT_PAUSE (200 * US)
#define UNKNOWN_KERNEL (10 * MS)
#define UNKNOWN_KERNEL_AT_WORST (50 * MS)
#define FORECAST_SLACK (5 * MS)

struct span {
    struct span *next;
    struct lane *lane;
    void *start, *end; /* events */
    uint64_t key;
    bool is_open, has_begun, failed;
    nanos expected, shortest, longest;
    nanos submitted_at, call_time, open_time;
    nanos started_at; /* of the first event */
    nanos began_at;   /* of the kernel */
    nanos read_until, shared;
};

/* Events can be compared only within a context. The anchor ties them to the host's clock. */
struct timeline {
    struct timeline *next;
    void *context, *anchor;
    nanos anchor_time;
    struct span *spares;
};

struct lane {
    struct lane *next;
    struct place place;
    struct timeline *timeline;
    struct span *first, *last;
    int count;
    nanos expected, longest; /* of all its spans */
    nanos first_since;       /* when the first span came to the front */
};

struct stretch {
    nanos from, to, shared;
};

static bool is_at(const struct lane *lane, const struct place *place) {
    return lane->place.stream == place->stream && lane->place.context == place->context &&
           lane->place.thread == place->thread;
}

static struct timeline *timeline_of(struct meter *meter, void *context) {
    struct timeline *timeline = meter->timelines;
    while (timeline && timeline->context != context) {
        timeline = timeline->next;
    }
    if (!timeline && (timeline = malloc(sizeof *timeline))) {
        *timeline = (struct timeline){.next = meter->timelines, .context = context};
        meter->timelines = timeline;
    }
    return timeline;
}

static struct lane *lane_at(struct meter *meter, struct place place, struct timeline *timeline,
                            nanos now) {
    struct lane *lane = meter->lanes;
    while (lane && !is_at(lane, &place)) {
        lane = lane->next;
    }
    if (!lane && (lane = malloc(sizeof *lane))) {
        *lane = (struct lane){meter->lanes, place, timeline, .first_since = now};
        meter->lanes = lane;
    }
    return lane;
}

/* Leaves a span with both its events at the head of the spares. */
static int prepare_spare(const struct runtime *runtime, struct timeline *timeline) {
    if (!timeline || (!timeline->spares && !(timeline->spares = calloc(1, sizeof(struct span))))) {
        return runtime->out_of_memory;
    }
    struct span *spare = timeline->spares;
    int code = spare->start ? 0 : runtime->create_event(timeline->context, &spare->start);
    return code || spare->end ? code : runtime->create_event(timeline->context, &spare->end);
}

void meter_expect_work(struct meter *meter, nanos now) {
    if (now - SHORT_PAUSE > meter->busy_until) {
        meter->busy_from = now;
    }
    meter->busy_until = NEVER;
}

int meter_open_span(struct meter *meter, struct place place, uint64_t key, struct span **opened) {
    struct timeline *timeline = timeline_of(meter, place.context);
    int code = prepare_spare(meter->runtime, timeline);
    if (code != 0) {
        return code;
    }
    struct span *span = timeline->spares;
    const struct kernel *kernel = kernel_find(&meter->kernels, key);
    nanos guess = meter->latest_expected ? meter->latest_expected : UNKNOWN_KERNEL;
    nanos now = clock_now();
    if ((code = meter->runtime->record(span->start, place.stream))) {
        return code;
    }
    struct lane *lane = lane_at(meter, place, timeline, now);
    if (!lane) {
        return meter->runtime->out_of_memory;
    }
    timeline->spares = span->next;
    *span = (struct span){
        .lane = lane,
        .start = span->start,
        .end = span->end,
        .key = key,
        .is_open = true,
        .expected = kernel->expected ? kernel->expected : guess,
        .shortest = kernel->shortest,
        .longest = kernel->longest ? kernel->longest : UNKNOWN_KERNEL_AT_WORST,
        .submitted_at = now,
    };
    *(lane->first ? &lane->last->next : &lane->first) = span;
    lane->last = *opened = span;
    lane->count++;
    lane->expected += span->expected;
    lane->longest += span->longest;
    return 0;
}

void meter_end_span(const struct meter *meter, struct span *span, nanos called_at, bool launched) {
    span->call_time = clock_now() - called_at;
    span->failed = !launched || meter->runtime->record(span->end, span->lane->place.stream) != 0;
    span->open_time = clock_now() - span->submitted_at;
}

void meter_close_span(struct span *span) {
    span->is_open = false;
}

static bool time_between(const struct meter *meter, void *start, void *end, nanos *duration) {
    float milliseconds;
    if (meter->runtime->elapsed(start, end, &milliseconds) != 0) {
        return false;
    }
    *duration = (nanos)((double)milliseconds * MS);
    return true;
}

/* The first event has been reached. It cannot have been before it was recorded. */
static void note_beginning(struct meter *meter, struct span *span) {
    struct timeline *timeline = span->lane->timeline;
    nanos since_anchor;
    span->started_at = span->submitted_at;
    if (timeline->anchor && span->submitted_at - timeline->anchor_time < 8 * ANCHOR_LIFE &&
        time_between(meter, timeline->anchor, span->start, &since_anchor)) {
        timeline->anchor_time = most(timeline->anchor_time, span->submitted_at - since_anchor);
        span->started_at = timeline->anchor_time + since_anchor;
    }
    /* On an idle stream, the event ran while the launch call was still on its way. */
    bool was_idle = span->started_at - span->submitted_at < PROMPT &&
                    span->lane->first_since <= span->submitted_at + span->call_time;
    span->began_at = span->started_at + (was_idle ? least(span->call_time, LONGEST_CALL) : 0);
    span->read_until = span->began_at;
    span->has_begun = true;
}

/*
 * If the host takes the CPU from a thread between the two events, they enclose that pause too.
 * A launch that blocks looks the same, but has never returned before its kernel ended.
 */
static nanos without_hiccup(struct meter *meter, const struct span *span, nanos ended_at) {
    nanos wall = ended_at - span->began_at;
    struct kernel *kernel = kernel_find(&meter->kernels, span->key);
    bool was_asynchronous = kernel->is_asynchronous;
    kernel->is_asynchronous = span->open_time < wall / 2;
    if (!was_asynchronous || span->open_time < HICCUP) {
        return ended_at;
    }
    return span->began_at + most(least(wall, span->expected), wall - span->open_time);
}

/* The second event has been reached. It cannot have been in the future. */
static nanos note_end(struct meter *meter, struct span *span, nanos now) {
    struct timeline *timeline = span->lane->timeline;
    nanos duration;
    if (!time_between(meter, span->start, span->end, &duration)) {
        return now;
    }
    nanos ended_at = span->started_at + duration, lead = most(ended_at - clock_now(), 0);
    timeline->anchor_time -= lead;
    if (!timeline->anchor || ended_at - timeline->anchor_time > ANCHOR_LIFE) {
        void *retired = timeline->anchor;
        timeline->anchor = span->end;
        timeline->anchor_time = ended_at - lead;
        span->end = retired;
    }
    return without_hiccup(meter, span, most(ended_at, span->began_at));
}

static void add_stretch(struct meter *meter, const struct neighbourhood *around, struct span *span,
                        nanos until) {
    if (until <= span->read_until) {
        return;
    }
    if (meter->stretch_count == meter->stretch_room) {
        int room = 2 * meter->stretch_room + 64;
        struct stretch *grown = realloc(meter->stretches, (size_t)room * sizeof *grown);
        if (!grown) {
            return;
        }
        meter->stretches = grown;
        meter->stretch_room = room;
    }
    struct stretch stretch = {span->read_until, until, 0};
    span->shared += stretch.shared = pace_shared_time(&meter->pace, around, stretch.from, until);
    span->read_until = until;
    /* They come nearly in order. */
    int position = meter->stretch_count++;
    for (; position > 0 && meter->stretches[position - 1].from > stretch.from; position--) {
        meter->stretches[position] = meter->stretches[position - 1];
    }
    meter->stretches[position] = stretch;
}

static void learn(struct meter *meter, const struct neighbourhood *around, const struct span *span,
                  nanos ended_at) {
    struct kernel *kernel = kernel_find(&meter->kernels, span->key);
    nanos wall = ended_at - span->began_at, shared = least(span->shared, wall);
    pace_learn(&meter->pace, kernel, wall, shared, ended_at);
    nanos own = pace_own_time(&meter->pace, around, wall, shared, ended_at);
    bool was_far_out = own > 2 * span->expected + FORECAST_SLACK;
    meter->good_forecasts = was_far_out ? 0 : (int)least(meter->good_forecasts + 1, INT16_MAX);
    kernel_ran(kernel, wall, shared, own, ended_at);
    meter->latest_expected = kernel->expected;
    if (span->next && span->next->key == span->key) {
        span->next->shortest = kernel->shortest;
    }
}

static void retire_first(struct lane *lane, nanos ended_at) {
    struct span *span = lane->first;
    lane->first = span->next;
    lane->first_since = lane->first ? most(ended_at, lane->first->submitted_at) : ended_at;
    lane->count--;
    lane->expected -= span->expected;
    lane->longest -= span->longest;
    span->next = lane->timeline->spares;
    lane->timeline->spares = span;
}

static void read_lane(struct meter *meter, const struct neighbourhood *around, struct lane *lane,
                      nanos now) {
    for (struct span *span; (span = lane->first) && !span->is_open;) {
        if (span->failed) {
            retire_first(lane, lane->first_since);
            continue;
        }
        bool is_running = meter->runtime->is_pending(span->end);
        if (!span->has_begun && is_running && meter->runtime->is_pending(span->start)) {
            return;
        }
        if (!span->has_begun) {
            note_beginning(meter, span);
        }
        nanos until = is_running ? now : note_end(meter, span, now);
        add_stretch(meter, around, span, until);
        if (is_running) {
            return;
        }
        learn(meter, around, span, until);
        retire_first(lane, until);
    }
}

/* The process's own part of the union of the stretches. */
static nanos count_stretches(struct meter *meter, const struct neighbourhood *around, nanos now) {
    nanos wall = 0, shared = 0;
    for (int i = 0; i < meter->stretch_count; i++) {
        struct stretch each = meter->stretches[i];
        nanos fresh = each.to - most(each.from, meter->counted_until);
        if (fresh > 0) {
            wall += fresh;
            shared += (nanos)((double)each.shared * (double)fresh / (double)(each.to - each.from));
            meter->counted_until = each.to;
        }
    }
    meter->stretch_count = 0;
    return pace_own_time(&meter->pace, around, wall, shared, now);
}

static void drop_empty_lanes(struct meter *meter) {
    for (struct lane **link = &meter->lanes, *lane; (lane = *link);) {
        if (lane->first) {
            link = &lane->next;
        } else {
            *link = lane->next;
            free(lane);
        }
    }
    if (!meter->lanes) {
        meter->busy_until = meter->counted_until;
    }
}

nanos meter_read(struct meter *meter, const struct neighbourhood *around, bool may_enter) {
    if (!meter->lanes) {
        meter->busy_until = meter->counted_until;
        return 0;
    }
    nanos now = clock_now();
    for (struct lane *lane = meter->lanes; lane; lane = lane->next) {
        if (may_enter) {
            meter->runtime->enter(lane->place.context);
        }
        int mode = meter->runtime->swap_capture_mode(CAPTURE_MODE_RELAXED);
        read_lane(meter, around, lane, now);
        meter->runtime->swap_capture_mode(mode);
    }
    nanos used = count_stretches(meter, around, now);
    drop_empty_lanes(meter);
    return used;
}

struct backlog meter_backlog(const struct meter *meter, const struct place *place, nanos now) {
    struct backlog worst = {0};
    for (const struct lane *lane = meter->lanes; lane; lane = lane->next) {
        if (place && !is_at(lane, place)) {
            continue;
        }
        const struct span *first = lane->first;
        nanos ran = now - most(lane->first_since, first->began_at) - first->shared / 2;
        worst.spans += lane->count;
        worst.left = most(worst.left, lane->expected - least(ran, first->expected));
        worst.at_worst = most(worst.at_worst, lane->longest);
        worst.overrun = most(worst.overrun, ran - first->expected);
        worst.overdue = most(worst.overdue, ran - first->shortest * 3 / 2 - 2 * MS);
    }
    return worst;
}

static void destroy_event(const struct meter *meter, void **event) {
    if (*event) {
        meter->runtime->destroy_event(*event);
        *event = NULL;
    }
}

nanos meter_drop(struct meter *meter, const struct place *place, nanos now) {
    nanos left = meter_backlog(meter, place, now).left;
    /* An open span's thread is inside its launch, so that stream is not one that ends. */
    for (struct lane *lane = meter->lanes; lane; lane = lane->next) {
        while ((!place || is_at(lane, place)) && lane->first && !lane->first->is_open) {
            retire_first(lane, now);
        }
    }
    drop_empty_lanes(meter);
    return left;
}

nanos meter_clear(struct meter *meter, nanos now) {
    nanos left = meter_drop(meter, NULL, now);
    for (struct timeline *timeline = meter->timelines; timeline; timeline = timeline->next) {
        destroy_event(meter, &timeline->anchor);
        for (struct span *span; (span = timeline->spares); free(span)) {
            timeline->spares = span->next;
            destroy_event(meter, &span->start);
            destroy_event(meter, &span->end);
        }
    }
    return left;
}
