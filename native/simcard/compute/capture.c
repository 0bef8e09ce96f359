#include "capture.h"

#include <stdlib.h>

static _Thread_local enum capture_mode thread_mode;

static struct capture *find_capture(uint64_t id) {
    struct capture *capture;
    LIST_FOREACH(capture, &process.captures, others) {
        if (capture->id == id)
            break;
    }
    return capture;
}

static void enter(struct stream *stream, struct capture *capture) {
    stream->capture = capture;
    stream->capture_tail = stream->captured_steps = stream->joined_steps = 0;
}

int capture_begin(struct stream *stream, unsigned mode) {
    static uint64_t last_id;
    TRY(check(mode <= CAPTURE_RELAXED));
    if (stream == stream->object.context->default_stream)
        return errors.capturing_stream;
    if (stream->capture)
        return errors.already_capturing;
    struct capture *capture = malloc(sizeof *capture);
    if (!capture)
        return errors.out_of_memory;
    *capture =
        (struct capture){.id = ++last_id, .origin = stream, .mode = mode, .thread = pthread_self()};
    if (graph_create(GRAPH, &capture->graph) != 0) {
        free(capture);
        return errors.out_of_memory;
    }
    LIST_INSERT_HEAD(&process.captures, capture, others);
    enter(stream, capture);
    return 0;
}

// Returns whether every stream that forked from the origin has joined again.
static bool dissolve(struct capture *capture) {
    bool joined = true;
    FOR_EACH(struct stream, stream, &capture->origin->object.context->owned[STREAM]) {
        if (stream->capture != capture)
            continue;
        joined &= stream == capture->origin || stream->joined_steps == stream->captured_steps;
        stream->capture = NULL;
    }
    LIST_REMOVE(capture, others);
    free(capture);
    return joined;
}

int capture_end(struct stream *stream, struct graph **graph) {
    struct capture *capture = stream->capture;
    if (!capture)
        return errors.not_capturing;
    if (capture->origin != stream)
        return errors.capture_unmatched;
    int status = 0;
    if (capture->mode != CAPTURE_RELAXED && !pthread_equal(capture->thread, pthread_self()))
        status = errors.capture_wrong_thread;
    else if (capture->invalidated || !object_find(capture->graph, GRAPH))
        status = errors.capture_invalidated;

    struct graph *recorded = capture->graph;
    if (!dissolve(capture) && status == 0)
        status = errors.capture_unjoined;
    if (status != 0 || !graph)
        handle_destroy(recorded, GRAPH);
    if (graph)
        *graph = status == 0 ? recorded : NULL;
    return status;
}

void capture_abandon(struct stream *stream) {
    if (stream->capture && stream->capture->origin == stream) {
        handle_destroy(stream->capture->graph, GRAPH);
        dissolve(stream->capture);
    } else if (stream->capture && stream->joined_steps != stream->captured_steps) {
        stream->capture->invalidated = true;
    }
}

enum capture_status capture_status(const struct stream *stream) {
    if (!stream->capture)
        return NOT_CAPTURING;
    return stream->capture->invalidated ? CAPTURE_INVALIDATED : CAPTURING;
}

int capture_exchange_thread_mode(unsigned *mode) {
    TRY(check(mode && *mode <= CAPTURE_RELAXED));
    enum capture_mode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return 0;
}

int capture_task(struct stream *stream, struct task task) {
    if (stream->capture->invalidated || !object_find(stream->capture->graph, GRAPH))
        return errors.capture_invalidated;
    struct node *node;
    TRY(graph_add(stream->capture->graph, task, stream->capture_tail, &node));
    stream->capture_tail = node->end;
    stream->captured_steps++;
    return 0;
}

int capture_record(struct stream *stream, struct capture_point *point) {
    if (stream->capture->invalidated)
        return errors.capture_invalidated;
    *point = (struct capture_point){stream->capture->id, stream, stream->capture_tail,
                                    stream->captured_steps};
    return 0;
}

int capture_join(struct stream *stream, struct capture_point point) {
    struct capture *capture = find_capture(point.capture_id);
    TRY(check(capture));
    if (stream->capture && stream->capture != capture) {
        stream->capture->invalidated = capture->invalidated = true;
        return errors.capture_merge;
    }
    struct context *context = capture->origin->object.context;
    if (stream->object.context != context || stream == context->default_stream) {
        capture->invalidated = true;
        return errors.capture_implicit;
    }
    if (!stream->capture)
        enter(stream, capture);
    stream->capture_tail = larger(stream->capture_tail, point.tail);

    // The waiting stream takes over the duty of bringing the other's work back to the origin.
    struct stream *other = object_find(point.stream, STREAM);
    if (other && other != stream && other != capture->origin && other->joined_steps < point.steps) {
        other->joined_steps = point.steps;
        stream->captured_steps++;
    }
    return 0;
}

int capture_forbid(struct stream *stream) {
    if (!stream->capture)
        return 0;
    stream->capture->invalidated = true;
    return errors.capturing_stream;
}

static bool forbids_unsafe_calls(const struct capture *capture) {
    if (thread_mode == CAPTURE_RELAXED || capture->mode == CAPTURE_RELAXED)
        return false;
    return pthread_equal(capture->thread, pthread_self()) ||
           (thread_mode == CAPTURE_GLOBAL && capture->mode == CAPTURE_GLOBAL);
}

int capture_check_unsafe_call(void) {
    int status = 0;
    struct capture *capture;
    LIST_FOREACH(capture, &process.captures, others) {
        if (forbids_unsafe_calls(capture)) {
            capture->invalidated = true;
            status = errors.unsafe_during_capture;
        }
    }
    return status;
}

void capture_invalidate(uint64_t id) {
    struct capture *capture = find_capture(id);
    if (capture)
        capture->invalidated = true;
}
