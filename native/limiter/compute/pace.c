#include "pace.h"

#define REMEMBERED_FOR (200 * MS)
#define SAMPLE_SIZE (200 * MS)
/* No chip keeps a process waiting for longer than this on account of one other. */
#define LONGEST_TIME_SLICE (5 * MS)

nanos pace_shared_time(struct pace *pace, const struct neighbourhood *around, nanos from,
                       nanos to) {
    nanos sum = 0;
    int crowd = 0;
    for (int i = 0; i < around->rival_count; i++) {
        const struct doings *other = &around->rivals[i].doings;
        nanos common = least(to, other->busy_until) - most(from, other->busy_from);
        sum += most(common, 0);
        crowd += common > 0;
    }
    pace->crowd = crowd ? crowd : pace->crowd;
    return least(sum, to - from);
}

/*
 * 0 if unknown. An old figure, or the shortest run, may have had an unseen neighbour in it, so it
 * tells something only if it is much less than this run took.
 */
static nanos time_alone(const struct kernel *kernel, nanos wall, nanos now) {
    if (kernel->alone && now - kernel->alone_at < REMEMBERED_FOR) {
        return kernel->alone;
    }
    nanos best = kernel->alone ? kernel->alone : kernel->shortest;
    return best < wall / 2 ? best : 0;
}

void pace_learn(struct pace *pace, const struct kernel *kernel, nanos wall, nanos shared,
                nanos now) {
    nanos alone = time_alone(kernel, wall, now);
    if (shared == 0 || alone == 0 || now - pace->peer_awaited_at < SECOND) {
        return;
    }
    if (!pace_known(pace, now)) {
        pace->own = pace->shared = 0;
    }
    /* The forecast may be far out, if the kernel has other arguments now. */
    nanos fair = (shared - pace->crowd * LONGEST_TIME_SLICE) / (pace->crowd + 1);
    pace->own += clamp(alone - (wall - shared), most(fair, 0), shared);
    pace->shared += shared;
    pace->learnt_at = now;
    if (pace->shared > SAMPLE_SIZE) {
        pace->own /= 2;
        pace->shared /= 2;
    }
}

int pace_known(const struct pace *pace, nanos now) {
    if (pace->shared == 0 || now - pace->learnt_at > REMEMBERED_FOR) {
        return 0;
    }
    return (int)most(pace->own * WHOLE_PACE / pace->shared, 1);
}

/* The chip is never idle while two have work for it, so their paces add up to the whole at least.
 */
static int reconciled(const struct pace *pace, const struct neighbourhood *around, nanos now) {
    int own = pace_known(pace, now), others = 0, unknown = pace->crowd;
    for (int i = 0; i < around->rival_count && unknown > 0; i++) {
        const struct doings *other = &around->rivals[i].doings;
        if (other->pace && other->busy_until > now - LONGEST_TIME_SLICE) {
            others += other->pace;
            unknown--;
        }
    }
    if (!own) {
        return (int)most((WHOLE_PACE - others) / (1 + unknown), WHOLE_PACE / (1 + pace->crowd));
    }
    return unknown ? own : (int)most(own, own * WHOLE_PACE / (own + others));
}

nanos pace_own_time(const struct pace *pace, const struct neighbourhood *around, nanos wall,
                    nanos shared, nanos now) {
    return shared ? wall - shared + shared * reconciled(pace, around, now) / WHOLE_PACE : wall;
}
