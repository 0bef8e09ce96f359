#include "events.h"
#include "pools.h"
#include "seats.h"

static const struct chip *event_chip(const struct event *event) {
    return event->object.context->chip;
}

static struct event **mark_owners(const struct chip *chip) {
    return process.seats[chip->index].mark_owners;
}

// Returns the time that the mark was stamped with, or 0.
static uint64_t drop_mark(struct event *event) {
    if (event->mark == NO_MARK)
        return 0;
    uint64_t value = atomic_exchange(&seat_marks(event_chip(event))->values[event->mark], 0);
    mark_owners(event_chip(event))[event->mark] = NULL;
    event->mark = NO_MARK;
    return value & STAMPED ? value & ~STAMPED : 0;
}

static void release_event(void *event) {
    drop_mark(event);
}

// An event that was never recorded counts as finished.
static bool has_finished(struct event *event) {
    if (event->finished_at || !event->recorded_at)
        return true;
    if (!seat_reached(event_chip(event), event->position))
        return false;
    // Its stream may have run dry before it was recorded.
    event->finished_at = larger(drop_mark(event), event->recorded_at);
    return true;
}

static int free_mark(const struct chip *chip) {
    for (int mark = 0; mark < MAX_MARKS; mark++)
        if (!mark_owners(chip)[mark])
            return mark;
    return NO_MARK;
}

// Like a full queue, a full set of marks makes the program wait for the earliest.
static int wait_for_free_mark(const struct chip *chip) {
    while (free_mark(chip) == NO_MARK) {
        uint64_t earliest = UINT64_MAX;
        for (int mark = 0; mark < MAX_MARKS; mark++) {
            struct event *owner = mark_owners(chip)[mark];
            earliest = smaller(earliest, owner->position);
            has_finished(owner);
        }
        TRY(seat_wait(chip, earliest, NEVER));
    }
    return 0;
}

static void place_mark(struct event *event) {
    const struct chip *chip = event_chip(event);
    struct marks *marks = seat_marks(chip);
    event->mark = free_mark(chip);
    mark_owners(chip)[event->mark] = event;
    marks->values[event->mark] = event->position;
    marks->used = larger(marks->used, event->mark + 1);
}

int event_create(bool timed, struct event **event) {
    struct context *context;
    TRY(check(event));
    TRY(context_current(&context));
    if (!(*event = object_new(sizeof **event, EVENT, context, release_event)))
        return errors.out_of_memory;
    (*event)->timed = timed;
    (*event)->mark = NO_MARK;
    return 0;
}

int event_record(struct event *event, struct stream *stream) {
    TRY(wait_for_free_mark(stream_chip(stream)));
    if (!object_find(event, EVENT) || !object_find(stream, STREAM) ||
        event_chip(event) != stream_chip(stream))
        return errors.bad_handle;
    if (stream->model)
        return errors.not_supported;
    if (stream->capture)
        return capture_record(stream, &event->captured);
    TRY(stream_order(stream));
    drop_mark(event);
    event->captured = (struct capture_point){0};
    event->position = stream->tail;
    event->recorded_at = now();
    event->finished_at = 0;
    if (event->timed)
        place_mark(event);
    // A neighbour may have run the chip past the position before the mark was there.
    has_finished(event);
    return 0;
}

static int check_observable(struct event *event) {
    if (!object_find(event, EVENT))
        return errors.bad_handle;
    if (event->captured.capture_id) {
        capture_invalidate(event->captured.capture_id);
        return errors.captured_event;
    }
    TRY(capture_check_unsafe_call());
    return seat_check(event_chip(event));
}

int event_query(struct event *event) {
    TRY(check_observable(event));
    return has_finished(event) ? 0 : errors.not_ready;
}

int event_synchronize(struct event *event, uint64_t deadline) {
    TRY(check_observable(event));
    TRY(seat_wait(event_chip(event), event->position, deadline));
    pools_release_idle();
    return 0;
}

int event_elapsed(struct event *start, struct event *end, float *milliseconds) {
    TRY(check(milliseconds));
    TRY(check_observable(start));
    TRY(check_observable(end));
    if (!start->timed || !end->timed || !start->recorded_at || !end->recorded_at)
        return errors.bad_timestamp;
    if (!has_finished(start) || !has_finished(end))
        return errors.not_ready;
    *milliseconds = (double)(int64_t)(end->finished_at - start->finished_at) / MILLISECOND;
    return 0;
}

int stream_wait_event(struct stream *stream, struct event *event) {
    if (!object_find(event, EVENT))
        return errors.bad_handle;
    if (event->captured.capture_id)
        return capture_join(stream, event->captured);
    if (stream->capture && event->recorded_at) {
        capture_forbid(stream);
        return errors.capture_isolation;
    }
    // Two chips share no clock, so there the caller waits in the stream's place.
    if (event_chip(event) != stream_chip(stream))
        return seat_wait(event_chip(event), event->position, NEVER);
    stream->tail = larger(stream->tail, event->position);
    return 0;
}
