// Recording streams into a graph, and all that is forbidden meanwhile.
#pragma once

#include "graphs.h"

// CUDA and CANN number these alike.
enum capture_mode { CAPTURE_GLOBAL, CAPTURE_THREAD_LOCAL, CAPTURE_RELAXED };
enum capture_status { NOT_CAPTURING, CAPTURING, CAPTURE_INVALIDATED };

struct capture {
    uint64_t id;
    struct graph *graph;
    struct stream *origin;
    enum capture_mode mode;
    pthread_t thread;
    bool invalidated;
    LIST_ENTRY(capture) others;
};

// What an event remembers when it is recorded in a capture.
struct capture_point {
    uint64_t capture_id;
    struct stream *stream;
    uint64_t tail, steps;
};

int capture_begin(struct stream *stream, unsigned mode);
int capture_end(struct stream *stream, struct graph **graph);
enum capture_status capture_status(const struct stream *stream);
int capture_exchange_thread_mode(unsigned *mode);

int capture_task(struct stream *stream, struct task task);
int capture_record(struct stream *stream, struct capture_point *point);
// Makes the stream wait for the point, and draws it into that capture if it is in none.
int capture_join(struct stream *stream, struct capture_point point);

// These fail if a capture stands in the way, and then ruin that capture.
int capture_forbid(struct stream *stream);
int capture_check_unsafe_call(void);

void capture_invalidate(uint64_t id);
// For a stream that is being destroyed.
void capture_abandon(struct stream *stream);
