/* Where one process's launches on one card wait for credit, for its turn, and for room. */
#pragma once

#include <pthread.h>

#include "budget.h"
#include "meter.h"

struct gate {
    pthread_mutex_t lock; /* over all of this, and never held while sleeping */
    const struct card *card;
    struct rival self;
    struct post post;
    struct budget budget;
    nanos credit, tended_at;
    bool is_spent; /* from when the credit runs out until a useful amount is back */
    int waiters;   /* threads */
    /* The tenant's boards for its other cards, ending in null. */
    struct board *other_boards[MAX_CARDS];

    enum { NO_WATCHER, WATCHER_PARKED, WATCHER_AWAKE, WATCHER_DISMISSED } watcher;
    _Atomic uint32_t watcher_bell;

    struct neighbourhood around;
    struct meter meter;
};

/* Looks around, charges what has run, gives up the turn if it is over, and publishes all that. */
void gate_tend(struct gate *gate, bool from_watcher);
/* Tends the gate unless that has just been done. */
void gate_keep_up(struct gate *gate);
/* Returns when the launch may go. */
void gate_wait(struct gate *gate, struct place place);
void gate_publish(struct gate *gate, nanos now);
/* How soon a holder whose threads launch nothing more should be tended again. */
nanos gate_next_check(const struct gate *gate, nanos now);
/* Waits a while for what is unfinished, then stops measuring it and charges its forecast. */
void gate_clear(struct gate *gate);
void gate_clear_stream(struct gate *gate, struct place place);
