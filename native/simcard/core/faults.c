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

// The state can be from before the host's last boot, when the clock read anything.
bool chip_is_booting(const struct chip *chip) {
    uint64_t up_at = division_of(chip)->up_at;
    return up_at && up_at - now() <= BOOT_TIME;
}

static bool is_up(const struct chip *chip) {
    return !shared_chip(chip)->lost && !division_of(chip)->absent &&
           !division_of(chip)->unplugged && !chip_is_booting(chip);
}

bool chip_answers(const struct chip *chip) {
    for (;;) {
        uint32_t changes = shared->switch_changes;
        if (!shared_chip(chip)->hung)
            return is_up(chip);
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

void chip_heal_but(const struct chip *chip, const uint32_t *lasting_codes, size_t count) {
    shared_chip(chip)->lost = false;
    shared_chip(chip)->hung = false;
    for (int slot = 0; slot < MAX_FAULTS; slot++) {
        uint32_t code = shared_chip(chip)->faults[slot];
        for (size_t number = 0; number < count; number++)
            code = code == lasting_codes[number] ? 0 : code;
        if (code) {
            shared_chip(chip)->faults[slot] = 0;
            log_event(chip, code, false);
        }
    }
    announce_change();
}

void chip_heal(const struct chip *chip) {
    chip_heal_but(chip, NULL, 0);
}
