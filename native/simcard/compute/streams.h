#pragma once

#include "contexts.h"

// A launch waits while this many are unfinished on its stream.
#define QUEUE_DEPTH 1024

// Anything that a stream can run. Only the duration takes time on the chip. The effect happens
// when the task is queued, which is as good as later, since effects then keep the program's order.
struct task {
    uint64_t duration;
    uint8_t group, group_size; // see peers.h; the size is 0 for a task that waits for nobody
    int (*effect)(const struct task *task);
    void *target;
    const void *source, *addend;
    size_t size;
    uint32_t value;
    unsigned width;
};

struct stream {
    struct object object;
    bool blocking; // takes turns with the default stream, as CUDA's streams do unless told not to
    bool per_thread;
    pthread_t thread;
    uint64_t tail; // the position at which its queued work ends
    uint64_t launches;
    uint64_t ends[QUEUE_DEPTH]; // of the latest launches

    struct graph *model; // on CANN, one that it is bound to: its tasks go there, and do not run
    struct capture *capture;
    uint64_t capture_tail; // from the start of the graph
    uint64_t captured_steps, joined_steps;
};

static inline const struct chip *stream_chip(const struct stream *stream) {
    return stream->object.context->chip;
}

// A kernel's duration is the first 8 bytes of its arguments. With fewer it takes no time.
struct task kernel_task(const void *arguments, size_t size);

int stream_create(struct context *context, bool blocking, struct stream **stream);
int stream_destroy(struct stream *handle);
// A null handle is the current context's default stream.
int stream_find(const void *handle, struct stream **stream);
// Moves the tail past all that the stream's next task has to wait for.
int stream_order(struct stream *stream);
int stream_submit(struct stream *stream, struct task task);
int stream_query(struct stream *stream);
int stream_synchronize(struct stream *stream, uint64_t deadline);
// Submits the task and waits for it.
int stream_run(struct stream *stream, struct task task);
