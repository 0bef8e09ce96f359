#include "seats.h"
#include "core/books.h"
#include "core/faults.h"
#include "core/partitions.h"
#include "core/timeslices.h"

#include <sys/prctl.h>

// A forecast cannot know that a neighbour will die or the chip be lost.
#define LONGEST_SLEEP (20 * MILLISECOND)

static struct seat *seat_on(const struct chip *chip) {
    return &process.seats[chip->index];
}

struct marks *seat_marks(const struct chip *chip) {
    return &account_of(chip)->marks[seat_on(chip)->number];
}

int seat_check(const struct chip *chip) {
    bool was_reset = seat_on(chip)->taken && seat_on(chip)->restarts != division_of(chip)->restarts;
    return chip_answers(chip) && !was_reset ? 0 : errors.chip_lost;
}

// Root on the host and privileged containers need no device sharing. A plain install, where
// everyone counts as privileged, holds everyone to it.
static bool is_exempt(void) {
    return !server.plain && is_privileged();
}

static int try_charge(const struct chip *chip, uint64_t bytes, enum sweep sweep) {
    struct seat *seat = seat_on(chip);
    struct draft draft;
    do {
        draft_begin(&draft, chip, seat->number, sweep);
        if (!seat->taken) {
            *draft.self = (struct tenant){.present = true, .container = own_container()};
            if (books_exclude(chip, draft.books, draft.self->container) && !is_exempt())
                return errors.chip_occupied;
        }
        if (bytes > chip->memory_mib * MIB - books_memory_used(chip, draft.books))
            return errors.out_of_memory;
        draft.self->memory += bytes;
        draft.self->peak_memory = larger(draft.self->peak_memory, draft.self->memory);
    } while (!draft_commit(&draft));
    seat->memory += bytes;
    return 0;
}

static int join(const struct chip *chip, uint64_t bytes) {
    struct seat *seat = seat_on(chip);
    if ((seat->number = seat_take(chip)) == NOBODY)
        return errors.chip_occupied;
    seat_marks(chip)->used = 0;
    seat->restarts = division_of(chip)->restarts;
    // With the seat taken, nobody can cut the chip or destroy the partition any more.
    bool serves = chip->parent ? partition_exists(chip) : !chip_is_split(chip);
    int status = serves ? try_charge(chip, bytes, SWEEP_NOW) : errors.chip_occupied;
    seat->taken = status == 0;
    if (!seat->taken)
        seat_leave(chip, seat->number);
    return status;
}

int seat_charge(const struct chip *chip, uint64_t bytes) {
    TRY(seat_check(chip));
    if (!seat_on(chip)->taken)
        return join(chip, bytes);
    // Nobody is refused on account of a process that has ended.
    return try_charge(chip, bytes, SWEEP_WHEN_DUE) == 0 ? 0 : try_charge(chip, bytes, SWEEP_NOW);
}

void seat_credit(const struct chip *chip, uint64_t bytes) {
    if (bytes == 0)
        return;
    struct seat *seat = seat_on(chip);
    seat->memory -= bytes;
    struct draft draft;
    do {
        draft_begin(&draft, chip, seat->number, SWEEP_WHEN_DUE);
        draft.self->memory = seat->memory;
        if (seat->memory == 0)
            *draft.self = (struct tenant){0};
    } while (!draft_commit(&draft));
    if (seat->memory == 0) {
        seat_leave(chip, seat->number);
        seat->taken = false;
        seat->times_left++;
    }
}

uint64_t chip_free_memory(const struct chip *chip) {
    struct books books;
    books_read(chip, &books);
    return chip->memory_mib * MIB - books_memory_used(chip, &books);
}

uint64_t seat_queue(const struct chip *chip, uint64_t after, uint64_t duration, bool waits) {
    uint64_t end;
    struct draft draft;
    do {
        draft_begin(&draft, chip, seat_on(chip)->number, SWEEP_WHEN_DUE);
        end = larger(after, draft.self->clock) + duration;
        draft.self->horizon = larger(draft.self->horizon, end);
        uint64_t barrier = barrier_of(end, duration);
        if (waits && (!draft.self->barrier || barrier < draft.self->barrier))
            draft.self->barrier = barrier;
    } while (!draft_commit(&draft));
    return end;
}

void seat_move_barrier(const struct chip *chip, uint64_t position) {
    struct draft draft;
    do {
        draft_begin(&draft, chip, seat_on(chip)->number, SWEEP_WHEN_DUE);
        draft.self->barrier = position;
    } while (!draft_commit(&draft));
}

// The page stays as it is until this process's next draft.
static const struct books *catch_up(const struct chip *chip) {
    struct draft draft;
    do {
        draft_begin(&draft, chip, seat_on(chip)->number, SWEEP_WHEN_DUE);
    } while (!draft_commit(&draft));
    return draft.books;
}

bool seat_reached(const struct chip *chip, uint64_t position) {
    return position == 0 || catch_up(chip)->tenants[seat_on(chip)->number].clock >= position;
}

// The kernel's usual 50 microseconds of timer slack would be as long as a short kernel.
void sleep_unlocked(uint64_t until) {
    struct timespec time = as_timespec(until);
    pthread_mutex_unlock(&process.lock);
    int slack = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, 1UL);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    prctl(PR_SET_TIMERSLACK, (unsigned long)slack);
    pthread_mutex_lock(&process.lock);
}

int seat_wait(const struct chip *chip, uint64_t position, uint64_t deadline) {
    struct seat *seat = seat_on(chip);
    for (uint64_t times_left = seat->times_left; seat->taken && seat->times_left == times_left;) {
        TRY(seat_check(chip));
        const struct books *current = catch_up(chip);
        if (current->tenants[seat->number].clock >= position)
            break;
        if (current->time >= deadline)
            return errors.timed_out;
        struct books books = *current;
        const struct tenant *self = &books.tenants[seat->number];
        bool is_held = self->barrier && self->clock >= self->barrier;
        uint64_t soonest = books.time + (is_held ? PEER_POLL : 0);
        uint64_t limit = smaller(deadline, books.time + LONGEST_SLEEP);
        sleep_unlocked(larger(soonest, forecast(&books, seat->number, position, limit)));
    }
    return 0;
}
