#include "budget.h"

#include <stdatomic.h>

#define FIRST_CREDIT (20 * MS)
#define LONGEST_DEBT (3600 * SECOND)

/* The word is zero at first, and may since have been scribbled on or have outlived a reboot. */
static nanos sane(struct budget budget, nanos paid_until, nanos now) {
    if (paid_until == 0 || paid_until > now + LONGEST_DEBT) {
        return now - budget_time_to_earn(budget, FIRST_CREDIT);
    }
    return most(paid_until, now - budget_time_to_earn(budget, DEEPEST_CREDIT));
}

nanos budget_credit(struct budget budget, nanos now) {
    return budget_earned_in(budget, now - sane(budget, *budget.paid_until, now));
}

void budget_charge(struct budget budget, nanos used, nanos deepest_debt, nanos now) {
    nanos limit = now + least(budget_time_to_earn(budget, least(deepest_debt, LONGEST_DEBT)),
                              LONGEST_DEBT - SECOND);
    nanos found = *budget.paid_until, next;
    do {
        nanos before = sane(budget, found, now);
        next = most(before, least(before + budget_time_to_earn(budget, used), limit));
    } while (!atomic_compare_exchange_weak(budget.paid_until, &found, next));
}
