#include "gate.h"

#include <stdatomic.h>

#include "core/tally.h"
#include "turns.h"

/* How much work a stream may have queued. What is queued cannot be held back any more. */
#define HORIZON (5 * MS)
#define HORIZON_NEAR_HIGH_PRIORITY (600 * US)
/* The same, if every kernel took the longest that it has lately. */
#define WORST_HORIZON (100 * MS)
enum { MOST_SPANS = 64, MOST_SPANS_AHEAD_OF_PEER = 16, MOST_SPANS_STUCK = 256 };
enum { FORECASTS_TO_TRUST = 4 };

/* A spent tenant rests until it has earned for this long, so that its turns are not slivers. */
#define SHORTEST_REST (15 * MS)
/* With this much credit, waiting would lose some of the share. */
#define PRESSING_CREDIT (DEEPEST_CREDIT - 8 * MS)
/* How far a tenant may pass its cap to reach a peer that waits on another of its cards. */
#define OVERDRAFT (60 * MS)
/* Ranks that each wait out a debt run up by waiting for the other would slow down without end. */
#define LONGEST_REST_FOR_WAITING (2 * SECOND)
/* A kernel this overdue may be waiting for the very launch that we hold back. */
#define STUCK (250 * MS)
/* A launch behind it on its only stream cannot be, but what the program does next may. */
#define STUCK_ALONE (2 * SECOND)
/* How long a borrower leaves the chip to a tenant that is owed it, although a peer may wait. */
#define BORROWERS_PATIENCE (120 * MS)
/* How long the end of a context waits to see what its kernels cost. */
#define LONGEST_FAREWELL SECOND

#define SHORTEST_SLEEP (30 * US)
#define LONGEST_SLEEP (2 * MS)

static _Thread_local const struct gate *last_gate __attribute__((tls_model("initial-exec")));
static _Thread_local bool drives_several_cards __attribute__((tls_model("initial-exec")));

static bool is_capped_out(const struct gate *gate) {
    return gate->is_spent && has_cap(gate->self.terms);
}

static bool is_pressed(const struct gate *gate) {
    return gate->credit >= PRESSING_CREDIT;
}

static bool may_go_on(const struct gate *gate, nanos now) {
    return !is_capped_out(gate) &&
           (is_pressed(gate) || turn_goes_on(&gate->self, &gate->around, now));
}

/* A program that waits after each launch keeps its turn over the pauses, if they are short. */
static nanos linger(const struct gate *gate) {
    return least(4 * gate->meter.latest_expected + 200 * US, MS);
}

static void take_stance(struct gate *gate, enum stance stance, nanos now) {
    gate->self.doings.stance = stance;
    gate->self.doings.since = now;
}

static void charge(struct gate *gate, nanos used, nanos now) {
    if (used > 0) {
        tally_of(gate->card)->timed_ns += used;
    }
    if (!has_floor(gate->self.terms)) {
        return;
    }
    nanos deepest_debt = NEVER;
    if (!has_cap(gate->self.terms)) {
        deepest_debt = DEEPEST_CREDIT; /* idle time is borrowed for free */
    } else if (meter_backlog(&gate->meter, NULL, now).overdue > STUCK) {
        deepest_debt = budget_earned_in(gate->budget, LONGEST_REST_FOR_WAITING);
    }
    budget_charge(gate->budget, used, deepest_debt, now);
    gate->credit = budget_credit(gate->budget, now);
    gate->is_spent =
        gate->credit <= (gate->is_spent ? budget_earned_in(gate->budget, SHORTEST_REST) : 0);
}

void gate_publish(struct gate *gate, nanos now) {
    struct doings doings = gate->self.doings;
    doings.busy_from = gate->meter.busy_from;
    doings.busy_until = gate->meter.busy_until;
    doings.pace = pace_known(&gate->meter.pace, now);
    if (doings.stance == HOLDING && gate->meter.good_forecasts >= FORECASTS_TO_TRUST &&
        !may_go_on(gate, now)) {
        struct backlog backlog = meter_backlog(&gate->meter, NULL, now);
        if (backlog.left > 0) {
            doings.stance = LEAVING;
            doings.busy_until = now + backlog.left;
        }
    }
    board_publish(&gate->post, &doings, now);
}

void gate_tend(struct gate *gate, bool from_watcher) {
    struct doings *self = &gate->self.doings;
    neighbours_look(&gate->around, gate->card, &gate->post, self->stance, clock_now());
    nanos used = meter_read(&gate->meter, &gate->around, from_watcher);
    nanos now = gate->tended_at = clock_now();
    self->overdue = meter_backlog(&gate->meter, NULL, now).overdue > 0;
    if (self->overdue && *gate->other_boards) {
        gate->meter.pace.peer_awaited_at = now;
    }
    charge(gate, used, now);
    bool is_within_share = has_floor(gate->self.terms) && !gate->is_spent;
    self->claim = is_within_share ? WITHIN_SHARE : turn_borrowers_claim(self, now);

    bool turn_is_over =
        self->stance == HOLDING && !meter_is_busy(&gate->meter) &&
        (!may_go_on(gate, now) || now - most(gate->meter.busy_until, self->since) > linger(gate));
    if (turn_is_over || (self->stance == WAITING && (is_capped_out(gate) || !gate->waiters))) {
        take_stance(gate, AWAY, now);
    }
    gate_publish(gate, now);
}

void gate_keep_up(struct gate *gate) {
    if (clock_now() - gate->tended_at > 200 * US) {
        gate_tend(gate, false);
    }
}

/* One launch's way through the gate. */
struct attempt {
    struct place place;
    nanos since;
    bool has_rested;
    struct bell bell;
};

static bool may_overdraw(const struct gate *gate, const struct attempt *attempt, nanos now) {
    if (has_floor(gate->self.terms) && gate->credit > -OVERDRAFT) {
        return true;
    }
    bool harms_nobody = !neighbours_have_rights(&gate->around, gate->self.terms);
    return !has_cap(gate->self.terms) &&
           (harms_nobody || now - attempt->since > BORROWERS_PATIENCE);
}

/* Whether a kernel on another of the tenant's cards seems to be waiting for its peer. */
static bool is_summoned(const struct gate *gate, const struct attempt *attempt, nanos now) {
    if (!*gate->other_boards || !may_overdraw(gate, attempt, now)) {
        return false;
    }
    for (struct board *const *board = gate->other_boards; *board; board++) {
        for (int i = board_notice_count(*board); i-- > 0;) {
            struct doings other;
            if (notice_read(&(*board)->notices[i], &other, now) < STALE_AFTER && other.overdue) {
                return true;
            }
        }
    }
    return false;
}

static bool is_beside_high_priority(const struct gate *gate) {
    return gate->around.high_priority_nearby && !gate->self.terms.high_priority;
}

static nanos time_to_drain(const struct gate *gate, nanos now) {
    struct backlog backlog = meter_backlog(&gate->meter, NULL, now);
    return clamp(backlog.left + backlog.overrun / 4, SHORTEST_SLEEP, LONGEST_SLEEP);
}

static nanos time_to_rest(const struct gate *gate) {
    nanos rest = SHORTEST_REST - budget_time_to_earn(gate->budget, gate->credit);
    return clamp(rest, SHORTEST_SLEEP, *gate->other_boards ? LONGEST_SLEEP : STALE_AFTER);
}

/* 0 if there is room. */
static nanos time_to_room(const struct gate *gate, struct place place, nanos now) {
    struct backlog backlog = meter_backlog(&gate->meter, &place, now);
    nanos ahead = backlog.left + backlog.overrun;
    nanos horizon = is_beside_high_priority(gate) ? HORIZON_NEAR_HIGH_PRIORITY : HORIZON;
    /* The queue deepens only as forecasts come true. */
    bool is_shallow =
        backlog.spans < 2 || (backlog.spans <= gate->meter.good_forecasts &&
                              backlog.spans < MOST_SPANS && backlog.at_worst < WORST_HORIZON);
    if (is_shallow && ahead < horizon) {
        return 0;
    }
    return clamp(ahead / 2, SHORTEST_SLEEP, LONGEST_SLEEP);
}

/*
 * A thread that drives several cards may queue a few collectives on one before it turns to the
 * next. Holding it here would keep it from launching the peer that this card waits for.
 */
static bool holds_up_own_peer(const struct gate *gate, const struct attempt *attempt, nanos now) {
    if (!drives_several_cards || !gate->self.doings.overdue || !may_overdraw(gate, attempt, now)) {
        return false;
    }
    return gate->meter.latest_expected &&
           meter_backlog(&gate->meter, &attempt->place, now).spans < MOST_SPANS_AHEAD_OF_PEER;
}

/*
 * While a kernel waits for its peer it keeps the chip busy, so work on other streams costs nothing
 * more. That work may be what the peer is waiting for, as when a receive is posted early.
 */
static bool may_free_stuck_kernel(const struct gate *gate, const struct attempt *attempt,
                                  nanos now) {
    struct backlog all = meter_backlog(&gate->meter, NULL, now);
    if (all.overdue <= STUCK) {
        return false;
    }
    struct backlog own = meter_backlog(&gate->meter, &attempt->place, now);
    nanos waited = now - attempt->since;
    if (all.spans == own.spans && !drives_several_cards) {
        return waited > STUCK && (*gate->other_boards || all.overdue > STUCK_ALONE);
    }
    return time_to_room(gate, attempt->place, now) == 0 || waited > STUCK ||
           (own.overdue > STUCK && own.spans < MOST_SPANS_STUCK);
}

/* Returns whom to wait for, or null. */
static const struct rival *ask_for_turn(struct gate *gate, const struct attempt *attempt,
                                        nanos now) {
    if (gate->self.doings.stance == AWAY) {
        /* Of two that ask at once, at least one sees the other. */
        take_stance(gate, WAITING, now);
        gate_publish(gate, now);
        neighbours_look(&gate->around, gate->card, &gate->post, WAITING, now);
    }
    return turn_obstacle(&gate->self, &gate->around, !attempt->has_rested, now);
}

/* 0 if the launch may go now. */
static nanos delay_of(struct gate *gate, struct attempt *attempt, nanos now) {
    attempt->bell = (struct bell){0};
    if (may_free_stuck_kernel(gate, attempt, now) || holds_up_own_peer(gate, attempt, now)) {
        return 0;
    }
    if (gate->self.doings.stance == HOLDING) {
        return may_go_on(gate, now) || is_summoned(gate, attempt, now)
                   ? time_to_room(gate, attempt->place, now)
                   : time_to_drain(gate, now);
    }
    if (is_summoned(gate, attempt, now) || is_pressed(gate)) {
        return 0;
    }
    if (is_capped_out(gate)) {
        attempt->has_rested = true;
        return time_to_rest(gate);
    }
    const struct rival *obstacle = ask_for_turn(gate, attempt, now);
    if (!obstacle) {
        return 0;
    }
    attempt->bell = obstacle->bell;
    return clamp(turn_handover_time(obstacle) - now, US, LONGEST_SLEEP);
}

static void count_hold(struct tally *tally, nanos from) {
    if (from != NEVER) {
        nanos now = clock_now(), counted_until = atomic_exchange(&tally->held_until, now);
        tally->held_ns += now - clamp(counted_until, from, now);
    }
}

void gate_wait(struct gate *gate, struct place place) {
    drives_several_cards |= last_gate && last_gate != gate;
    last_gate = gate;
    nanos now = clock_now();
    struct attempt attempt = {.place = place, .since = now};
    nanos trusted_for = is_beside_high_priority(gate) ? 100 * US : MS;
    bool is_fresh = gate->self.doings.stance == HOLDING && now - gate->tended_at < trusted_for;
    if (is_fresh && delay_of(gate, &attempt, now) == 0) {
        return;
    }
    gate->waiters++;
    for (nanos delay;
         gate_tend(gate, false), (delay = delay_of(gate, &attempt, gate->tended_at));) {
        /* A holder waits only for its own work. */
        nanos held_from = gate->self.doings.stance == HOLDING ? NEVER : gate->tended_at;
        pthread_mutex_unlock(&gate->lock);
        bell_wait(attempt.bell, delay);
        count_hold(tally_of(gate->card), held_from);
        pthread_mutex_lock(&gate->lock);
    }
    gate->waiters--;
    if (gate->self.doings.stance != HOLDING) {
        take_stance(gate, HOLDING, gate->tended_at);
    }
}

nanos gate_next_check(const struct gate *gate, nanos now) {
    bool is_contended = false;
    for (int i = 0; i < gate->around.rival_count; i++) {
        is_contended |= gate->around.rivals[i].doings.stance != AWAY;
    }
    if (gate->waiters) {
        return 4 * LONGEST_SLEEP; /* they tend the gate themselves */
    }
    if (!is_contended) {
        return LONGEST_SLEEP;
    }
    if (!meter_is_busy(&gate->meter)) {
        return clamp(gate->meter.busy_until + linger(gate) - now, SHORTEST_SLEEP, LONGEST_SLEEP);
    }
    return most(time_to_drain(gate, now), may_go_on(gate, now) ? linger(gate) / 2 : 0);
}

/* Unfinished work would be charged by its forecast alone, which need never have been right. */
static void see_out(struct gate *gate, const struct place *place) {
    nanos deadline = clock_now() + LONGEST_FAREWELL;
    while (gate_tend(gate, false),
           gate->tended_at < deadline &&
               meter_backlog(&gate->meter, place, gate->tended_at).spans > 0) {
        nanos delay = time_to_drain(gate, gate->tended_at);
        pthread_mutex_unlock(&gate->lock);
        bell_wait((struct bell){0}, delay);
        pthread_mutex_lock(&gate->lock);
    }
}

void gate_clear_stream(struct gate *gate, struct place place) {
    see_out(gate, &place);
    charge(gate, meter_drop(&gate->meter, &place, gate->tended_at), gate->tended_at);
}

void gate_clear(struct gate *gate) {
    see_out(gate, NULL);
    int mode = gate->meter.runtime->swap_capture_mode(CAPTURE_MODE_RELAXED);
    charge(gate, meter_clear(&gate->meter, gate->tended_at), gate->tended_at);
    gate->meter.runtime->swap_capture_mode(mode);
    gate_tend(gate, false);
}
