#include "streams.h"
#include "callbacks.h"
#include "capture.h"
#include "peers.h"
#include "pools.h"
#include "seats.h"

// Thirteen days. It keeps positions from overflowing when a program passes a pointer first.
#define LONGEST_KERNEL (UINT64_C(1) << 50)

struct task kernel_task(const void *arguments, size_t size) {
    uint64_t duration = 0;
    if (arguments && size >= sizeof duration)
        memcpy(&duration, arguments, sizeof duration);
    if (duration >> 48 == PEERS_TAG)
        return peers_task(duration);
    return (struct task){.duration = smaller(duration, LONGEST_KERNEL)};
}

static void release_stream(void *object) {
    struct stream *stream = object;
    struct context *context = stream->object.context;
    context->abandoned_tail = larger(context->abandoned_tail, stream->tail);
    capture_abandon(stream);
}

int stream_create(struct context *context, bool blocking, struct stream **stream) {
    TRY(check(stream));
    if (!(*stream = object_new(sizeof **stream, STREAM, context, release_stream)))
        return errors.out_of_memory;
    (*stream)->blocking = blocking;
    return 0;
}

static bool is_default(const struct stream *stream) {
    return stream == stream->object.context->default_stream;
}

int stream_destroy(struct stream *handle) {
    if (!object_find(handle, STREAM) || is_default(handle))
        return errors.bad_handle;
    object_destroy(handle);
    return 0;
}

int stream_find(const void *handle, struct stream **stream) {
    if (handle) {
        *stream = object_find(handle, STREAM);
        return *stream ? seat_check(stream_chip(*stream)) : errors.bad_handle;
    }
    struct context *context;
    TRY(context_current(&context));
    *stream = context->default_stream;
    return 0;
}

int stream_order(struct stream *stream) {
    struct context *context = stream->object.context;
    if (stream->blocking)
        stream->tail = larger(stream->tail, context->default_stream->tail);
    if (!is_default(stream))
        return 0;
    FOR_EACH(struct stream, other, &context->owned[STREAM]) {
        if (other->blocking && capture_forbid(other) != 0)
            return errors.capture_implicit;
        if (other->blocking)
            stream->tail = larger(stream->tail, other->tail);
    }
    return 0;
}

static int wait_for_room(struct stream *stream) {
    uint64_t oldest = stream->ends[stream->launches % QUEUE_DEPTH];
    if (oldest > 0)
        TRY(seat_wait(stream_chip(stream), oldest, NEVER));
    return object_find(stream, STREAM) ? 0 : errors.bad_handle;
}

static int add_to_model(struct stream *stream, struct task task) {
    struct node *node;
    if (!object_find(stream->model, GRAPH))
        return errors.bad_handle;
    return graph_add(stream->model, task, stream->model->duration, &node);
}

int stream_submit(struct stream *stream, struct task task) {
    if (stream->model)
        return add_to_model(stream, task);
    if (stream->capture)
        return task.group_size ? errors.not_supported : capture_task(stream, task);
    TRY(wait_for_room(stream));
    TRY(stream_order(stream));
    if (task.effect)
        TRY(task.effect(&task));
    if (task.duration > 0) {
        stream->tail =
            seat_queue(stream_chip(stream), stream->tail, task.duration, task.group_size > 0);
        stream->ends[stream->launches++ % QUEUE_DEPTH] = stream->tail;
    }
    return task.group_size ? peers_await(stream_chip(stream), stream->tail, task) : 0;
}

int stream_query(struct stream *stream) {
    TRY(capture_forbid(stream));
    TRY(stream_order(stream));
    bool idle = seat_reached(stream_chip(stream), stream->tail) && !callbacks_pending(stream);
    return idle ? 0 : errors.not_ready;
}

int stream_synchronize(struct stream *stream, uint64_t deadline) {
    TRY(capture_forbid(stream));
    TRY(stream_order(stream));
    TRY(seat_wait(stream_chip(stream), stream->tail, deadline));
    callbacks_wait(stream);
    pools_release_idle();
    return 0;
}

int stream_run(struct stream *stream, struct task task) {
    TRY(capture_forbid(stream));
    TRY(stream_submit(stream, task));
    return stream_synchronize(stream, NEVER);
}
