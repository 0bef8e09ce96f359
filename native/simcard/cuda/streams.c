// Streams and events.
#include "compute/events.h"
#include "library.h"

#define STREAM_NON_BLOCKING 0x1
#define EVENT_DISABLE_TIMING 0x2

static int thread_stream(struct stream **found) {
    struct context *context;
    TRY(context_current(&context));
    FOR_EACH(struct stream, stream, &context->owned[STREAM]) {
        if (stream->per_thread && pthread_equal(stream->thread, pthread_self())) {
            *found = stream;
            return CUDA_SUCCESS;
        }
    }
    TRY(stream_create(context, true, found));
    (*found)->per_thread = true;
    (*found)->thread = pthread_self();
    return CUDA_SUCCESS;
}

int find_stream(void *handle, struct stream **stream) {
    if (handle == STREAM_PER_THREAD)
        return thread_stream(stream);
    return stream_find(handle == STREAM_LEGACY ? NULL : handle, stream);
}

EXPORT int cuStreamCreate(struct stream **stream, unsigned flags) {
    ENTER_CONTEXT(context, flags <= STREAM_NON_BLOCKING);
    return stream_create(context, !(flags & STREAM_NON_BLOCKING), stream);
}

// A process's streams all overlap, so a priority among them changes nothing.
EXPORT int cuStreamCreateWithPriority(struct stream **stream, unsigned flags, int priority UNUSED) {
    return cuStreamCreate(stream, flags);
}

EXPORT int cuStreamDestroy_v2(struct stream *stream) {
    ENTER(true);
    return stream_destroy(stream);
}

EXPORT int cuStreamGetCtx(void *handle, struct context **context) {
    ENTER_STREAM(stream, context);
    *context = stream->object.context;
    return CUDA_SUCCESS;
}
PER_THREAD(cuStreamGetCtx, (void *handle, struct context **context), (handle, context));

EXPORT int cuStreamGetCtx_v2(void *handle, struct context **context, void **green_context) {
    if (green_context)
        *green_context = NULL;
    return cuStreamGetCtx(handle, context);
}
PER_THREAD(cuStreamGetCtx_v2, (void *handle, struct context **context, void **green_context),
           (handle, context, green_context));

EXPORT int cuStreamQuery(void *handle) {
    ENTER_STREAM(stream, true);
    return stream_query(stream);
}
PER_THREAD(cuStreamQuery, (void *handle), (handle));

EXPORT int cuStreamSynchronize(void *handle) {
    ENTER_STREAM(stream, true);
    return stream_synchronize(stream, NEVER);
}
PER_THREAD(cuStreamSynchronize, (void *handle), (handle));

EXPORT int cuStreamWaitEvent(void *handle, struct event *event, unsigned flags UNUSED) {
    ENTER_STREAM(stream, true);
    return stream_wait_event(stream, event);
}
PER_THREAD(cuStreamWaitEvent, (void *handle, struct event *event, unsigned flags),
           (handle, event, flags));

EXPORT int cuEventCreate(struct event **event, unsigned flags) {
    ENTER(true);
    return event_create(!(flags & EVENT_DISABLE_TIMING), event);
}

EXPORT int cuEventDestroy_v2(struct event *event) {
    ENTER(true);
    return handle_destroy(event, EVENT);
}

EXPORT int cuEventRecord(struct event *event, void *handle) {
    ENTER_STREAM(stream, true);
    if (object_find(event, EVENT) && event->object.context != stream->object.context)
        return CUDA_ERROR_INVALID_HANDLE;
    return event_record(event, stream);
}
PER_THREAD(cuEventRecord, (struct event * event, void *handle), (event, handle));

EXPORT int cuEventRecordWithFlags(struct event *event, void *handle, unsigned flags) {
    return flags ? CUDA_ERROR_NOT_SUPPORTED : cuEventRecord(event, handle);
}
PER_THREAD(cuEventRecordWithFlags, (struct event * event, void *handle, unsigned flags),
           (event, handle, flags));

EXPORT int cuEventQuery(struct event *event) {
    ENTER(true);
    return event_query(event);
}

EXPORT int cuEventSynchronize(struct event *event) {
    ENTER(true);
    return event_synchronize(event, NEVER);
}

EXPORT int cuEventElapsedTime(float *milliseconds, struct event *start, struct event *end) {
    ENTER(true);
    return event_elapsed(start, end, milliseconds);
}
ALIAS(cuEventElapsedTime_v2, cuEventElapsedTime);
