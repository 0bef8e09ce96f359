#pragma once

#include "capture.h"

#define NO_MARK (-1)

struct event {
    struct object object;
    bool timed;
    uint64_t position;
    uint64_t recorded_at, finished_at; // monotonic time; 0 for not yet
    int mark;
    struct capture_point captured; // if the latest record was in a capture
};

int event_create(bool timed, struct event **event);
// These take handles from the program.
int event_record(struct event *event, struct stream *stream);
int event_query(struct event *event);
int event_synchronize(struct event *event, uint64_t deadline);
// Wall time, so it includes the slices that neighbours had in between.
int event_elapsed(struct event *start, struct event *end, float *milliseconds);
int stream_wait_event(struct stream *stream, struct event *event);
