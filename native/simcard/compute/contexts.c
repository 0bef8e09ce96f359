#include "contexts.h"
#include "callbacks.h"
#include "capture.h"
#include "pools.h"
#include "seats.h"

_Thread_local struct context *current_context;

static void release_context(void *object) {
    struct context *context = object;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        while (!LIST_EMPTY(&context->owned[kind]))
            object_destroy(LIST_FIRST(&context->owned[kind]));
    seat_credit(context->chip, context->overhead);
}

static int furnish(struct context *context, uint64_t overhead) {
    TRY(seat_charge(context->chip, overhead));
    context->overhead = overhead;
    return stream_create(context, false, &context->default_stream);
}

int context_create(const struct chip *chip, uint64_t overhead, struct context **created) {
    struct context *context = object_new(sizeof *context, CONTEXT, NULL, release_context);
    if (!context)
        return errors.out_of_memory;
    context->chip = chip;
    int status = furnish(context, overhead);
    if (status == 0)
        *created = context;
    else
        object_destroy(context);
    return status;
}

int context_current(struct context **context) {
    *context = object_find(current_context, CONTEXT);
    return *context ? seat_check((*context)->chip) : errors.no_context;
}

int context_synchronize(struct context *context, uint64_t deadline) {
    uint64_t position = context->abandoned_tail;
    FOR_EACH(struct stream, stream, &context->owned[STREAM]) {
        TRY(capture_forbid(stream));
        position = larger(position, stream->tail);
    }
    TRY(seat_wait(context->chip, position, deadline));
    callbacks_wait(context);
    pools_release_idle();
    return 0;
}

int primary_retain(const struct chip *chip, struct context **context) {
    struct context **primary = &process.primary_contexts[chip->index];
    if (!*primary)
        TRY(context_create(chip, server.context_mib * MIB, primary));
    process.primary_users[chip->index]++;
    *context = *primary;
    return 0;
}

int primary_release(const struct chip *chip) {
    if (process.primary_users[chip->index] == 0)
        return errors.no_context;
    if (--process.primary_users[chip->index] == 0)
        primary_reset(chip);
    return 0;
}

void primary_reset(const struct chip *chip) {
    handle_destroy(process.primary_contexts[chip->index], CONTEXT);
    process.primary_contexts[chip->index] = NULL;
}
