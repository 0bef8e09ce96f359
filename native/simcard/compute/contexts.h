#pragma once

#include "process.h"

struct context {
    struct object object;
    const struct chip *chip;
    uint64_t overhead;
    struct stream *default_stream;
    uint64_t abandoned_tail; // where the work of destroyed streams ends
    bool is_green;
    struct object_list owned[KIND_COUNT];
};

// The calling thread's context. It may have been destroyed since: ask context_current.
extern _Thread_local struct context *current_context;

int context_create(const struct chip *chip, uint64_t overhead, struct context **context);
int context_current(struct context **context);
int context_synchronize(struct context *context, uint64_t deadline);

// A chip's primary context is shared by the process's threads, and lives while any retains it.
int primary_retain(const struct chip *chip, struct context **context);
int primary_release(const struct chip *chip);
// Destroys it and all that it owns, whoever retains it.
void primary_reset(const struct chip *chip);
