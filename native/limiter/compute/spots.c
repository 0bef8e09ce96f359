#include "spots.h"

#include <stddef.h>

#include "core/process.h"
#include "core/tally.h"

enum { PICKS_A_SECOND = 100, MOST_SPOTS = 64, SPOTS_TO_HALVE_PICKS = 8 };

struct spot {
    enum { VACANT, LAUNCHING, QUEUED } state;
    const struct runtime *runtime;
    const struct card *card;
    struct place place;
    void *start, *end; /* events */
    int64_t weight;    /* how many launches it stands for */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct spot spots[MOST_SPOTS];
static _Atomic int spots_taken;

static _Thread_local struct {
    nanos began_at;
    int64_t launches, launches_a_second;
    uint64_t dice;
} period __attribute__((tls_model("initial-exec")));

#define FOR_EACH_SPOT(spot) for (struct spot *spot = spots; spot < spots + MOST_SPOTS; spot++)

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&lock, NULL);
    spots_taken = 0;
    FOR_EACH_SPOT(spot) {
        spot->state = VACANT;
    }
}

static void vacate(struct spot *spot) {
    if (spot->start) {
        spot->runtime->destroy_event(spot->start);
    }
    if (spot->end) {
        spot->runtime->destroy_event(spot->end);
    }
    spot->state = VACANT;
    spots_taken--;
}

static void collect(struct spot *spot, bool finished_or_not) {
    const struct runtime *runtime = spot->runtime;
    int mode = runtime->swap_capture_mode(CAPTURE_MODE_RELAXED);
    bool has_finished = !runtime->is_pending(spot->end);
    float milliseconds;
    if (has_finished && runtime->elapsed(spot->start, spot->end, &milliseconds) == 0) {
        tally_of(spot->card)->estimated_ns += (nanos)((double)milliseconds * MS) * spot->weight;
    }
    if (has_finished || finished_or_not) {
        vacate(spot);
    }
    runtime->swap_capture_mode(mode);
}

static void collect_in(void *context) {
    FOR_EACH_SPOT(spot) {
        if (spot->state == QUEUED && spot->place.context == context) {
            collect(spot, false);
        }
    }
}

/* 0 for a launch that is passed over. The odds rest on the past alone, so the sum is unbiased. */
static int64_t pick(void) {
    int64_t rate = most(period.launches_a_second, ++period.launches);
    int64_t weight = most(rate / PICKS_A_SECOND, 1 << spots_taken / SPOTS_TO_HALVE_PICKS);
    period.dice = period.dice * UINT64_C(6364136223846793005) + 1;
    return ((period.dice >> 32) * (uint64_t)weight) >> 32 == 0 ? weight : 0;
}

static bool begins_period(nanos now) {
    nanos lasted = now - period.began_at;
    if (lasted < SECOND) {
        return false;
    }
    period.launches_a_second = period.launches * SECOND / lasted;
    period.launches = 0;
    period.began_at = now;
    period.dice ^= (uint64_t)now;
    return true;
}

static struct spot *open_spot(struct spot wanted) {
    const struct runtime *runtime = wanted.runtime;
    FOR_EACH_SPOT(spot) {
        if (spot->state != VACANT) {
            continue;
        }
        *spot = wanted;
        spots_taken++;
        if (runtime->create_event(wanted.place.context, &spot->start) == 0 &&
            runtime->create_event(wanted.place.context, &spot->end) == 0 &&
            runtime->record(spot->start, wanted.place.stream) == 0) {
            return spot;
        }
        vacate(spot);
        break;
    }
    return NULL;
}

struct spot *spot_begin(const struct runtime *runtime, void *stream, nanos now) {
    bool is_collection_due = begins_period(now);
    struct spot wanted = {LAUNCHING, runtime, .weight = pick()};
    if (!(wanted.weight || is_collection_due) || !runtime->locate(stream, &wanted.place) ||
        runtime->card_of(wanted.place.context, &wanted.card) != 0) {
        return NULL;
    }
    LOCKED(&lock);
    collect_in(wanted.place.context);
    return wanted.weight ? open_spot(wanted) : NULL;
}

void spot_end(struct spot *spot, bool launched) {
    bool is_timed = launched && spot->runtime->record(spot->end, spot->place.stream) == 0;
    LOCKED(&lock);
    if (is_timed) {
        spot->state = QUEUED;
    } else {
        vacate(spot);
    }
}

void spots_forget(const struct place *place) {
    if (!spots_taken) {
        return;
    }
    LOCKED(&lock);
    FOR_EACH_SPOT(spot) {
        if (spot->state == QUEUED && (!place || (spot->place.stream == place->stream &&
                                                 spot->place.context == place->context))) {
            collect(spot, true);
        }
    }
}
