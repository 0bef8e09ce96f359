/* Keeps a card fed with kernels for a time, and counts how many it finished. */
#pragma once

#include "probe.h"

struct load {
    unsigned long launches;
    double seconds; /* from the first launch until the last one was done */
    int code;
};

struct load load_card(const struct vendor *vendor, const struct kernel *kernel, int seconds,
                      int kernel_us);
