// The memory that all processes of a server share. It stands for the kernel and the chips.
//
// A real kernel is never killed or frozen halfway through a call, but the processes that write
// here are. So nothing here has a lock that a tenant could hold, and all zeroes is a valid start.
#pragma once

#include "server.h"

#include <stdatomic.h>
#include <string.h>

#define MAX_TENANTS 128 // processes on one chip
#define MAX_MARKS 1024  // unfinished timed events of one process on one chip
#define MAX_FAULTS 16   // raised on one chip at once
#define FAULT_LOG_LENGTH 256
#define MAX_GROUPS 256 // of kernels that wait for each other

// One process on one chip.
struct tenant {
    bool present;
    uint64_t container;
    uint64_t memory, peak_memory;
    // The tenant's clock runs only while it has the chip. All its streams advance with it, and its
    // queued work ends when the clock reaches the horizon.
    uint64_t clock, horizon;
    // Where a kernel waits for its peers, or 0. There the clock stands, and the chip stays busy.
    uint64_t barrier;
    uint64_t busy, busy_this_window, busy_last_window;
};

// A chip's own account. Tenants are indexed by seat.
struct books {
    uint64_t time; // the monotonic time up to which the chip has been run
    uint64_t swept_at;
    uint64_t busy;
    uint64_t slice_left;
    uint32_t running;
    uint32_t seats_used;
    struct tenant tenants[MAX_TENANTS];
};

// Readings of a tenant's clock at which it wants to know the time. Whoever runs the chip past one
// replaces it with STAMPED and that time. Zero is a free mark.
#define STAMPED (UINT64_C(1) << 63)
struct marks {
    _Atomic uint32_t used;
    _Atomic uint64_t values[MAX_MARKS];
};

struct shared_chip {
    _Atomic bool share_enabled, lost, hung;
    _Atomic uint32_t faults[MAX_FAULTS];
    _Atomic uint64_t millijoules_at_reset;
    _Atomic bool readdressed; // the RoCE port has the next two in place of its first address
    _Atomic uint32_t address, netmask;
    _Atomic uint64_t edition; // a serial number above the number of the current page
    struct books pages[2 * MAX_TENANTS];
    struct marks marks[MAX_TENANTS];
};

struct fault_event {
    uint32_t chip, code;
    bool raised;
    uint64_t epoch_ms;
};

struct shared {
    _Atomic uint32_t switch_changes; // a futex
    _Atomic uint32_t fault_count;
    struct fault_event fault_log[FAULT_LOG_LENGTH];
    _Atomic uint32_t share_survives_reboot, multi_die_policy;
    _Atomic uint64_t arrivals[MAX_GROUPS];
    struct shared_chip chips[MAX_CHIPS];
};

extern struct shared *shared;

static inline struct shared_chip *shared_chip(const struct chip *chip) {
    return &shared->chips[chip->index];
}

// NVIDIA has no switch for this: its GPUs always serve any number of containers.
static inline bool chip_is_shared(const struct chip *chip) {
    return shared_chip(chip)->share_enabled || strcmp(server.vendor, "nvidia") == 0;
}

bool shared_map(void);

// A seat is a record lock on one byte of the shared file. The kernel drops it when its holder
// ends in any way, does not hand it to a forked child, and names the holder across PID namespaces.
#define NOBODY (-1)
// Returns the seat, or NOBODY if the chip has none left.
int seat_take(const struct chip *chip);
void seat_leave(const struct chip *chip, int seat);
// NOBODY, or the holder's pid: 0 if the caller's PID namespace cannot see it.
int seat_holder(const struct chip *chip, int seat);
