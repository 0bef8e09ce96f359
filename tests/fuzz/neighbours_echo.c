/* For each moment on standard input, looks at the boards in ./chip-0 and prints what follows. */
#include <inttypes.h>
#include <stdio.h>

#include "compute/pace.h"
#include "compute/turns.h"

char *slice_path(const char *name) {
    return strdup(name);
}

const char *slice_tenant(void) {
    return "self";
}

struct terms slice_terms(const struct card *card) {
    return (struct terms){.core_percent = card->core_percent};
}

static bool waits(const struct neighbourhood *around, struct rival *self, nanos since, nanos now) {
    self->doings = (struct doings){WAITING, since, WITHIN_SHARE};
    const struct rival *obstacle = turn_obstacle(self, around, true, now);
    if (obstacle) {
        bell_wait(obstacle->bell, clamp(turn_handover_time(obstacle) - now, US, MS));
    }
    return obstacle;
}

int main(void) {
    static struct neighbourhood around;
    static struct board board;
    const struct card card = {.core_percent = 40};
    struct rival self = {.terms = slice_terms(&card)};
    struct pace pace = {0};
    for (nanos now; scanf("%" SCNd64, &now) == 1; alarm(0)) {
        alarm(20); /* the kernel gives the holder of a lease 45 s */
        neighbours_look(&around, &card, &(struct post){&board}, AWAY, now);
        nanos shared = pace_shared_time(&pace, &around, now - MS, now);
        printf("%d %d %d %" PRId64 "\n", around.rival_count, waits(&around, &self, now, now),
               waits(&around, &self, now - 2 * SECOND - 1, now),
               pace_own_time(&pace, &around, MS, shared, now));
        fflush(stdout);
    }
}
