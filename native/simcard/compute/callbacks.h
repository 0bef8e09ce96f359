// Host functions that run once a stream's earlier work is done.
#pragma once

#include "streams.h"

int callback_queue(struct stream *stream, void (*function)(void *), void *argument);

// `owner` is a stream or a context. It is only compared, so it may be gone by now.
bool callbacks_pending(const void *owner);
// Waits for those that are queued already, without the driver's lock.
void callbacks_wait(const void *owner);
