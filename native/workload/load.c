#include "load.h"

#include <time.h>

/* Enough work is queued to outlast a late wake-up, and little enough to end on time. */
enum { BATCHES_IN_FLIGHT = 4, BATCH_US = 5000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

struct load load_card(const struct vendor *vendor, const struct kernel *kernel, int seconds,
                      int kernel_us) {
    struct load load = {.code = kernel->prepare()};
    void *marks[BATCHES_IN_FLIGHT], *latest = NULL;
    for (int i = 0; i < BATCHES_IN_FLIGHT && !load.code; i++) {
        load.code = vendor->create_mark(&marks[i]);
    }

    double start = now();
    for (unsigned batch = 0; !load.code && now() - start < seconds; batch++) {
        latest = marks[batch % BATCHES_IN_FLIGHT];
        load.code = batch < BATCHES_IN_FLIGHT ? 0 : vendor->await_mark(latest);
        for (long queued_us = 0; queued_us < BATCH_US && !load.code; queued_us += kernel_us) {
            load.code = kernel->launch(kernel_us * UINT64_C(1000));
            load.launches += !load.code;
        }
        load.code = load.code ? load.code : vendor->set_mark(latest);
    }
    load.code = load.code || !latest ? load.code : vendor->await_mark(latest);
    load.seconds = now() - start;
    return load;
}
