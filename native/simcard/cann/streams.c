// Streams, events and capture.
#include "compute/events.h"
#include "library.h"

// No stream waits for the default one here.
EXPORT int rtStreamCreate(struct stream **stream, int32_t priority UNUSED) {
    ENTER_CONTEXT(context, true);
    return stream_create(context, false, stream);
}

EXPORT int rtStreamCreateWithFlags(struct stream **stream, int32_t priority,
                                   uint32_t flags UNUSED) {
    return rtStreamCreate(stream, priority);
}

EXPORT int rtStreamDestroyForce(struct stream *stream) {
    ENTER(true);
    return stream_destroy(stream);
}

EXPORT int rtStreamDestroy(struct stream *stream) {
    TRY(check(stream));
    // A stream that cannot be waited for is destroyed all the same.
    rtStreamSynchronize(stream);
    return rtStreamDestroyForce(stream);
}

EXPORT int rtStreamQuery(struct stream *handle) {
    ENTER_STREAM(stream, true);
    int status = stream_query(stream);
    return status == errors.not_ready ? RT_STREAM_NOT_COMPLETE : status;
}

EXPORT int rtStreamSynchronizeWithTimeout(struct stream *handle, int32_t timeout_ms) {
    ENTER_STREAM(stream, timeout_ms >= -1);
    return stream_synchronize(stream, deadline_after(timeout_ms));
}

EXPORT int rtStreamSynchronize(struct stream *handle) {
    return rtStreamSynchronizeWithTimeout(handle, -1);
}

EXPORT int rtStreamWaitEvent(struct stream *handle, struct event *event) {
    ENTER_STREAM(stream, true);
    return stream_wait_event(stream, event);
}

EXPORT int rtEventCreateWithFlag(struct event **event, uint32_t flags) {
    ENTER(true);
    return event_create(flags & RT_EVENT_TIME_LINE, event);
}
ALIAS(rtEventCreateExWithFlag, rtEventCreateWithFlag);

EXPORT int rtEventCreate(struct event **event) {
    return rtEventCreateWithFlag(event, RT_EVENT_TIME_LINE);
}

EXPORT int rtEventDestroy(struct event *event) {
    ENTER(true);
    return handle_destroy(event, EVENT);
}

EXPORT int rtEventRecord(struct event *event, struct stream *handle) {
    ENTER_STREAM(stream, true);
    return event_record(event, stream);
}

EXPORT int rtEventQuery(struct event *event) {
    ENTER(true);
    return event_query(event);
}

EXPORT int rtEventQueryStatus(struct event *event, int *recorded) {
    TRY(check(recorded));
    int status = rtEventQuery(event);
    *recorded = status == RT_SUCCESS;
    return status == errors.not_ready ? RT_SUCCESS : status;
}

EXPORT int rtEventSynchronizeWithTimeout(struct event *event, int32_t timeout_ms) {
    ENTER(timeout_ms >= -1);
    int status = event_synchronize(event, deadline_after(timeout_ms));
    return status == errors.timed_out ? RT_EVENT_SYNC_TIMEOUT : status;
}

EXPORT int rtEventSynchronize(struct event *event) {
    return rtEventSynchronizeWithTimeout(event, -1);
}

EXPORT int rtEventElapsedTime(float *milliseconds, struct event *start, struct event *end) {
    ENTER(true);
    return event_elapsed(start, end, milliseconds);
}

EXPORT int rtStreamBeginCapture(struct stream *handle, unsigned mode) {
    ENTER_STREAM(stream, handle);
    return capture_begin(stream, mode);
}

EXPORT int rtStreamEndCapture(struct stream *handle, struct graph **model) {
    ENTER_STREAM(stream, handle);
    return capture_end(stream, model);
}

EXPORT int rtStreamGetCaptureInfo(struct stream *handle, int *status, struct graph **model) {
    ENTER_STREAM(stream, status || model);
    if (status)
        *status = capture_status(stream);
    if (model)
        *model = stream->capture ? stream->capture->graph : NULL;
    return RT_SUCCESS;
}

EXPORT int rtThreadExchangeCaptureMode(unsigned *mode) {
    ENTER(true);
    return capture_exchange_thread_mode(mode);
}
