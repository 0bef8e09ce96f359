#include "peers.h"
#include "seats.h"

#include <stdlib.h>

struct meeting {
    struct meeting *next;
    uint64_t barrier, times_left;
    uint8_t group, group_size;
    uint64_t last_arrival; // the count that completes its round; 0 until it has arrived itself
};

struct task peers_task(uint64_t word) {
    return (struct task){
        .duration = larger(word & UINT32_MAX, MICROSECOND),
        .group = word >> 40 & 0xFF,
        .group_size = word >> 32 & 0xFF,
    };
}

static bool is_void(const struct chip *chip, const struct meeting *meeting) {
    return process.seats[chip->index].times_left != meeting->times_left || seat_check(chip) != 0;
}

static bool is_complete(const struct chip *chip, struct meeting *meeting) {
    _Atomic uint64_t *arrivals = &shared->arrivals[meeting->group];
    if (!meeting->last_arrival && seat_reached(chip, meeting->barrier))
        meeting->last_arrival = round_up(++*arrivals, meeting->group_size);
    return meeting->last_arrival && *arrivals >= meeting->last_arrival;
}

// Chips share no clock, so a thread stands in for the link between them while any kernel waits.
static void *attend(void *argument) {
    const struct chip *chip = argument;
    LOCK_DRIVER();
    struct seat *seat = &process.seats[chip->index];
    for (struct meeting *meeting; (meeting = seat->meetings);) {
        if (!is_void(chip, meeting) && !is_complete(chip, meeting)) {
            sleep_unlocked(now() + PEER_POLL);
            continue;
        }
        seat->meetings = meeting->next;
        if (seat->taken && seat->times_left == meeting->times_left)
            seat_move_barrier(chip, meeting->next ? meeting->next->barrier : 0);
        free(meeting);
    }
    return NULL;
}

int peers_await(const struct chip *chip, uint64_t end, struct task task) {
    struct seat *seat = &process.seats[chip->index];
    struct meeting *meeting = malloc(sizeof *meeting), **link = &seat->meetings;
    if (!meeting)
        return errors.out_of_memory;
    if (!seat->meetings) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, attend, (void *)chip) != 0) {
            free(meeting);
            return errors.out_of_memory;
        }
        pthread_detach(thread);
    }
    uint64_t barrier = barrier_of(end, task.duration);
    while (*link && ((*link)->barrier <= barrier || is_void(chip, *link)))
        link = &(*link)->next;
    *meeting = (struct meeting){*link, barrier, seat->times_left, task.group, task.group_size, 0};
    *link = meeting;
    return 0;
}
