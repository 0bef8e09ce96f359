// What a chip reports of itself.
#pragma once

#include "shared.h"

#define WHOLE_CHIP (-1)

struct process_reading {
    int pid;  // 0 if the reader's PID namespace cannot see it
    int slot; // of the partition that it is in, or WHOLE_CHIP
    uint64_t container;
    uint64_t memory, peak_memory, busy;
    unsigned utilization;
};

struct reading {
    uint64_t time;
    uint64_t memory_total, memory_used; // bytes; the driver's reserve counts as used
    unsigned utilization;               // percent
    unsigned milliwatts;
    uint64_t millijoules;
    int celsius;
    int process_count;
    struct process_reading processes[MAX_TENANTS];
};

// A whole chip's reading takes in its partitions.
struct reading chip_read(const struct chip *chip);
