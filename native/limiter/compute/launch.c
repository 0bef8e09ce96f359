#include "launch.h"

#include <stdlib.h>

#include "core/process.h"
#include "spots.h"
#include "watcher.h"

#define REVIEW_EVERY (50 * MS)

_Atomic nanos launches_are_free_until;

static pthread_mutex_t setup_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum { UNOPENED, OPEN, BROKEN } state;
static _Atomic nanos gates_are_needed_until, spots_are_needed_until;
/* By the cards' positions. Null for a card that is all the tenant's. */
static struct gate *gates[MAX_CARDS];

#define FOR_EACH_GATE(gate)                                                                        \
    for (struct gate **slot = gates, *gate; slot < gates + MAX_CARDS; slot++)                      \
        if ((gate = *slot))

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&setup_lock, NULL);
    state = UNOPENED;
    launches_are_free_until = gates_are_needed_until = spots_are_needed_until = 0;
    for (int i = 0; i < MAX_CARDS; i++) {
        gates[i] = NULL;
    }
}

static void dismiss_watchers(void) {
    FOR_EACH_GATE(gate) {
        watcher_dismiss(gate);
    }
}

static struct gate *open_gate(const struct card *card, const struct runtime *runtime) {
    struct board *board = board_open(card);
    struct gate *gate = board ? calloc(1, sizeof *gate) : NULL;
    if (gate) {
        pthread_mutex_init(&gate->lock, NULL);
        gate->card = card;
        gate->self.terms = slice_terms(card);
        gate->post.board = board;
        gate->budget = (struct budget){&board->paid_until, card->core_percent};
        gate->meter.runtime = runtime;
    }
    return gate;
}

static void introduce_to_others(struct gate *newcomer) {
    struct board **next = newcomer->other_boards;
    FOR_EACH_GATE(gate) {
        if (gate != newcomer) {
            *next++ = gate->post.board;
        }
    }
}

static bool open_gates(const struct runtime *runtime) {
    const struct card *card = slice_card_at(0);
    if (!card) {
        return false;
    }
    for (; card; card = slice_card_at(card->position + 1)) {
        if (card->core_percent < 100 && !(gates[card->position] = open_gate(card, runtime))) {
            return false;
        }
    }
    FOR_EACH_GATE(gate) {
        introduce_to_others(gate);
    }
    /* The driver has registered its own clean-up by now, so this runs before it. */
    atexit(dismiss_watchers);
    return true;
}

/* A tenant with no share takes turns only on a chip where somebody has something to lose by it. */
static void review(const struct runtime *runtime, nanos now) {
    nanos free_until = NEVER;
    bool has_neighbours = false;
    FOR_EACH_GATE(gate) {
        LOCKED(&gate->lock);
        neighbours_list(&gate->around, gate->card, now);
        if (gate->card->core_percent > 0 ||
            neighbours_have_rights(&gate->around, gate->self.terms)) {
            gates_are_needed_until = now + REVIEW_EVERY;
            return;
        }
        free_until = gate->around.has_commons ? now + REVIEW_EVERY : free_until;
        has_neighbours |= gate->around.neighbours != NULL;
    }
    if (has_neighbours && runtime->lacks_process_times) {
        spots_are_needed_until = now + REVIEW_EVERY;
    } else {
        launches_are_free_until = free_until;
    }
}

static bool are_gates_needed(const struct runtime *runtime, nanos now) {
    if (now >= gates_are_needed_until && now >= spots_are_needed_until) {
        launches_are_free_until = 0;
        review(runtime, now);
    }
    return now < gates_are_needed_until;
}

static int pass(struct gate *gate, struct place place, uint64_t key, struct span **span) {
    LOCKED(&gate->lock);
    gate_wait(gate, place);
    if (!watcher_start(gate)) {
        COMPLAIN("a launch on card %d is refused: no thread can be started", gate->card->index);
        return gate->meter.runtime->out_of_memory;
    }
    /* Whatever is done between the first event and the launch would be charged. */
    watcher_wake(gate);
    if (!meter_is_busy(&gate->meter)) {
        nanos now = clock_now();
        meter_expect_work(&gate->meter, now);
        gate_publish(gate, now);
    }
    return meter_open_span(&gate->meter, place, key, span);
}

int launch_begin(struct launch *launch, const struct runtime *runtime, void *stream, uint64_t key) {
    *launch = (struct launch){0};
    if (state == UNOPENED) {
        LOCKED(&setup_lock);
        if (state == UNOPENED) {
            state = open_gates(runtime) ? OPEN : BROKEN;
        }
    }
    if (state == BROKEN) {
        return runtime->refusal;
    }
    nanos now = clock_now();
    if (!are_gates_needed(runtime, now)) {
        launch->spot = now < spots_are_needed_until ? spot_begin(runtime, stream, now) : NULL;
        return 0;
    }
    struct place place;
    if (!runtime->locate(stream, &place)) {
        return 0;
    }
    const struct card *card;
    int code = runtime->card_of(place.context, &card);
    if (code == 0 && (launch->gate = gates[card->position])) {
        code = pass(launch->gate, place, key, &launch->span);
        launch->called_at = clock_now();
    }
    return code;
}

void launch_end(struct launch *launch, bool launched) {
    struct gate *gate = launch->gate;
    if (gate) {
        meter_end_span(&gate->meter, launch->span, launch->called_at, launched);
        LOCKED(&gate->lock);
        meter_close_span(launch->span);
        /* Now rather than before the next launch, since the chip has something to do. */
        gate_keep_up(gate);
    } else if (launch->spot) {
        spot_end(launch->spot, launched);
    }
}

void launches_forget(void) {
    if (state != OPEN) {
        return;
    }
    spots_forget(NULL);
    FOR_EACH_GATE(gate) {
        LOCKED(&gate->lock);
        if (gate->meter.timelines) {
            gate_clear(gate);
        }
    }
}

void launches_forget_stream(const struct runtime *runtime, void *stream) {
    struct place place;
    if (state != OPEN || !runtime->locate(stream, &place)) {
        return;
    }
    spots_forget(&place);
    FOR_EACH_GATE(gate) {
        LOCKED(&gate->lock);
        if (meter_is_busy(&gate->meter)) {
            gate_clear_stream(gate, place);
        }
    }
}
