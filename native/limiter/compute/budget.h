/*
 * A tenant's credit of one chip's time, which grows at the rate of its share.
 *
 * It is kept as the moment up to which the share has been spent, so that one word holds it for all
 * the tenant's processes and no kill can leave it half changed.
 */
#pragma once

#include "clock.h"

/* The most that a tenant can save. It bounds the burst after a pause. */
#define DEEPEST_CREDIT (64 * MS)

struct budget {
    _Atomic nanos *paid_until;
    int percent; /* above 0 */
};

/* Negative for a debt. */
nanos budget_credit(struct budget budget, nanos now);
/* The charge does not take the debt past `deepest_debt`. */
void budget_charge(struct budget budget, nanos used, nanos deepest_debt, nanos now);

static inline nanos budget_earned_in(struct budget budget, nanos wall_time) {
    return wall_time * budget.percent / 100;
}

static inline nanos budget_time_to_earn(struct budget budget, nanos credit) {
    return credit * 100 / budget.percent;
}
