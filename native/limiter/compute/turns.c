#include "turns.h"

/* Long enough that handing over costs little. */
#define QUANTUM (20 * MS)
/* How long one turn can hold up an equal. Its kernel may be waiting for ours, on another node. */
#define PATIENCE (120 * MS)
/* After this a borrower ranks with those of high priority, for one turn. */
#define LONG_WAIT (200 * MS)
/* Whatever the others claim, nobody waits longer. */
#define LONGEST_WAIT (2 * SECOND)
/* About what it takes to wake and launch, so that the chip does not idle between turns. */
#define HEAD_START (150 * US)

/* Those that come first here go first. */
enum rank { OWED_AND_URGENT, OWED, URGENT, ORDINARY };

static enum rank rank_of(const struct rival *process) {
    bool is_high = process->terms.high_priority;
    if (process->doings.claim == WITHIN_SHARE && has_floor(process->terms)) {
        return is_high ? OWED_AND_URGENT : OWED;
    }
    return is_high || process->doings.claim == LONG_KEPT_WAITING ? URGENT : ORDINARY;
}

enum claim turn_borrowers_claim(const struct doings *self, nanos now) {
    nanos lasted = now - self->since;
    bool is_owed_a_turn = self->stance == WAITING
                              ? lasted > LONG_WAIT
                              : self->claim == LONG_KEPT_WAITING && lasted < QUANTUM;
    return is_owed_a_turn ? LONG_KEPT_WAITING : BORROWING;
}

static bool ends_turn(const struct rival *self, const struct rival *other, nanos now) {
    if (other->doings.stance == AWAY || other->doings.stance == LEAVING) {
        return false;
    }
    if (rank_of(other) != rank_of(self)) {
        return rank_of(other) < rank_of(self);
    }
    /* Of two that hold the chip together, the earlier one leaves. */
    return now - self->doings.since > QUANTUM &&
           (other->doings.stance == WAITING || other->doings.since > self->doings.since);
}

bool turn_goes_on(const struct rival *self, const struct neighbourhood *around, nanos now) {
    for (int i = 0; i < around->rival_count; i++) {
        if (ends_turn(self, &around->rivals[i], now)) {
            return false;
        }
    }
    return true;
}

nanos turn_handover_time(const struct rival *holder) {
    return holder->doings.stance == LEAVING ? holder->doings.busy_until - HEAD_START : NEVER;
}

static bool is_ahead(const struct rival *other, const struct rival *self) {
    return rank_of(other) != rank_of(self) ? rank_of(other) < rank_of(self)
                                           : other->doings.since < self->doings.since;
}

static bool must_wait_for_holder(const struct rival *self, const struct rival *holder,
                                 bool in_a_hurry, nanos now) {
    if (in_a_hurry && self->terms.high_priority && !holder->terms.high_priority &&
        rank_of(self) < rank_of(holder)) {
        return false;
    }
    bool has_overstayed = now - most(self->doings.since, holder->doings.since) > PATIENCE;
    return !has_overstayed || (rank_of(holder) < rank_of(self) && !holder->doings.overdue);
}

const struct rival *turn_obstacle(const struct rival *self, const struct neighbourhood *around,
                                  bool in_a_hurry, nanos now) {
    if (now - self->doings.since > LONGEST_WAIT) {
        return NULL;
    }
    const struct rival *obstacle = NULL;
    for (const struct rival *other = around->rivals; other < around->rivals + around->rival_count;
         other++) {
        if (other->doings.stance == WAITING && is_ahead(other, self)) {
            return other;
        }
        bool holds = other->doings.stance == HOLDING ||
                     (other->doings.stance == LEAVING && turn_handover_time(other) > now);
        if (holds && must_wait_for_holder(self, other, in_a_hurry, now)) {
            obstacle = other;
        }
    }
    return obstacle;
}
