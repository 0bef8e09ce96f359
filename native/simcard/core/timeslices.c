#include "timeslices.h"

static bool has_work(const struct tenant *tenant) {
    return tenant->clock < tenant->horizon;
}

static struct tenant *next_to_run(struct books *books) {
    if (books->slice_left > 0 && has_work(&books->tenants[books->running]))
        return &books->tenants[books->running];
    for (uint32_t turn = 1; turn <= books->seats_used; turn++) {
        uint32_t seat = (books->running + turn) % books->seats_used;
        if (has_work(&books->tenants[seat])) {
            books->running = seat;
            books->slice_left = TIME_SLICE;
            return &books->tenants[seat];
        }
    }
    books->slice_left = 0;
    return NULL;
}

static void close_window(struct books *books) {
    for (uint32_t seat = 0; seat < books->seats_used; seat++) {
        struct tenant *tenant = &books->tenants[seat];
        tenant->busy_last_window = tenant->busy_this_window;
        tenant->busy_this_window = 0;
    }
}

static void pass_time(struct books *books, uint64_t duration) {
    uint64_t window = books->time / UTILIZATION_WINDOW;
    books->time += duration;
    // After two, nothing is left to forget.
    for (uint64_t ended = smaller(books->time / UTILIZATION_WINDOW - window, 2); ended; ended--)
        close_window(books);
}

static void stamp(struct marks *marks, uint64_t clock, uint64_t time, uint64_t duration) {
    for (uint32_t mark = 0, used = marks->used; mark < used; mark++) {
        uint64_t target = marks->values[mark];
        if (target > clock && target <= clock + duration)
            atomic_compare_exchange_strong(&marks->values[mark], &target,
                                           STAMPED | (time + target - clock));
    }
}

// Runs up to the next thing that happens: the end of a slice, of a tenant's work or of a window.
static void step(struct books *books, uint64_t limit, struct marks *marks) {
    uint64_t duration = limit - books->time;
    struct tenant *tenant = next_to_run(books);
    if (tenant) {
        duration = smaller(duration, UTILIZATION_WINDOW - books->time % UTILIZATION_WINDOW);
        duration = smaller(duration, books->slice_left);
        uint64_t stop =
            tenant->barrier ? smaller(tenant->barrier, tenant->horizon) : tenant->horizon;
        if (tenant->clock < stop) {
            duration = smaller(duration, stop - tenant->clock);
            if (marks)
                stamp(&marks[books->running], tenant->clock, books->time, duration);
            tenant->clock += duration;
        }
        tenant->busy += duration;
        tenant->busy_this_window += duration;
        books->busy += duration;
        books->slice_left -= duration;
    }
    pass_time(books, duration);
}

void run_until(struct books *books, uint64_t time, struct marks *marks) {
    // Books kept on disk can be from before the host's last boot.
    books->time = smaller(books->time, time);
    while (books->time < time)
        step(books, time, marks);
}

uint64_t forecast(struct books *books, int seat, uint64_t target, uint64_t limit) {
    struct tenant *tenant = &books->tenants[seat];
    tenant->horizon = target;
    tenant->barrier = 0;
    while (has_work(tenant) && books->time < limit)
        step(books, limit, NULL);
    return books->time;
}
