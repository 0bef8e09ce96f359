#include "faults.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static void wait_for_change(uint32_t changes_seen, uint64_t deadline) {
    struct timespec until = as_timespec(deadline);
    syscall(SYS_futex, &shared->switch_changes, FUTEX_WAIT_BITSET, changes_seen,
            deadline == NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void announce_change(void) {
    shared->switch_changes++;
    syscall(SYS_futex, &shared->switch_changes, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

bool chip_answers(const struct chip *chip) {
    for (;;) {
        uint32_t changes = shared->switch_changes;
        if (!shared_chip(chip)->hung)
            return !shared_chip(chip)->lost;
        wait_for_change(changes, NEVER);
    }
}

static _Atomic uint32_t *find_fault(const struct chip *chip, uint32_t code) {
    for (int slot = 0; slot < MAX_FAULTS; slot++)
        if (shared_chip(chip)->faults[slot] == code)
            return &shared_chip(chip)->faults[slot];
    return NULL;
}

bool chip_has_fault(const struct chip *chip, uint32_t code) {
    return find_fault(chip, code) != NULL;
}

bool fault_event_wait(uint32_t *cursor, uint64_t deadline, struct fault_event *event) {
    for (;;) {
        uint32_t changes = shared->switch_changes, count = shared->fault_count;
        // A listener that falls too far behind loses events, as with a driver's queue.
        if (count - *cursor >= FAULT_LOG_LENGTH)
            *cursor = count - FAULT_LOG_LENGTH + 1;
        if (*cursor != count) {
            *event = shared->fault_log[(*cursor)++ % FAULT_LOG_LENGTH];
            return true;
        }
        if (now() >= deadline)
            return false;
        wait_for_change(changes, deadline);
    }
}

static void log_event(const struct chip *chip, uint32_t code, bool raised) {
    shared->fault_log[shared->fault_count % FAULT_LOG_LENGTH] = (struct fault_event){
        .chip = chip->index,
        .code = code,
        .raised = raised,
        .epoch_ms = read_clock(CLOCK_REALTIME) / MILLISECOND,
    };
    shared->fault_count++;
    announce_change();
}

bool fault_raise(const struct chip *chip, uint32_t code) {
    _Atomic uint32_t *slot = find_fault(chip, code);
    if (!slot && !(slot = find_fault(chip, 0)))
        return false;
    *slot = code;
    log_event(chip, code, true);
    return true;
}

void chip_lose(const struct chip *chip, uint32_t code) {
    shared_chip(chip)->lost = true;
    fault_raise(chip, code);
}

void chip_hang(const struct chip *chip) {
    shared_chip(chip)->hung = true;
}

void chip_heal(const struct chip *chip) {
    shared_chip(chip)->lost = false;
    shared_chip(chip)->hung = false;
    for (int slot = 0; slot < MAX_FAULTS; slot++) {
        uint32_t code = atomic_exchange(&shared_chip(chip)->faults[slot], 0);
        if (code)
            log_event(chip, code, false);
    }
    announce_change();
}
