#include "callbacks.h"
#include "seats.h"

#include <stdlib.h>

struct callback {
    const void *stream, *context;
    const struct chip *chip;
    uint64_t position, ticket;
    void (*function)(void *);
    void *argument;
    LIST_ENTRY(callback) others;
};

static uint64_t next_ticket;

static bool any_before(const void *owner, uint64_t ticket) {
    struct callback *callback;
    LIST_FOREACH(callback, &process.callbacks, others) {
        if ((callback->stream == owner || callback->context == owner) && callback->ticket < ticket)
            return true;
    }
    return false;
}

static void wait_for_those_before(const void *owner, uint64_t ticket) {
    while (any_before(owner, ticket))
        pthread_cond_wait(&process.callback_done, &process.lock);
}

bool callbacks_pending(const void *owner) {
    return any_before(owner, next_ticket);
}

void callbacks_wait(const void *owner) {
    wait_for_those_before(owner, next_ticket);
}

static void *run_callback(void *argument) {
    struct callback *callback = argument;
    LOCK_DRIVER();
    bool due = object_find(callback->context, CONTEXT) &&
               seat_wait(callback->chip, callback->position, NEVER) == 0;
    wait_for_those_before(callback->stream, callback->ticket);
    if (due) {
        pthread_mutex_unlock(&process.lock);
        callback->function(callback->argument);
        pthread_mutex_lock(&process.lock);
    }
    LIST_REMOVE(callback, others);
    free(callback);
    pthread_cond_broadcast(&process.callback_done);
    return NULL;
}

int callback_queue(struct stream *stream, void (*function)(void *), void *argument) {
    TRY(check(function));
    if (stream->capture)
        return errors.not_supported;
    TRY(stream_order(stream));
    struct callback *callback = malloc(sizeof *callback);
    if (!callback)
        return errors.out_of_memory;
    *callback = (struct callback){
        .stream = stream,
        .context = stream->object.context,
        .chip = stream_chip(stream),
        .position = stream->tail,
        .ticket = next_ticket++,
        .function = function,
        .argument = argument,
    };
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_callback, callback) != 0) {
        free(callback);
        return errors.out_of_memory;
    }
    pthread_detach(thread);
    LIST_INSERT_HEAD(&process.callbacks, callback, others);
    return 0;
}
