// The memory that all processes of a server share. It stands for the kernel and the chips.
//
// A real kernel is never killed or frozen halfway through a call, but the processes that write
// here are. So nothing here has a lock that a tenant could hold, and all zeroes is a valid start.
#pragma once

#include "server.h"

#include <stdatomic.h>
#include <string.h>

#define MAX_TENANTS 128   // processes on one chip
#define MAX_MARKS 1024    // unfinished timed events of one process on one chip
#define MAX_FAULTS 16     // raised on one chip at once
#define MAX_PARTITIONS 16 // of one chip
#define MAX_COMPUTES 8    // compute instances of one GPU instance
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

struct account {
    _Atomic uint64_t edition; // a serial number above the number of the current page
    struct books pages[2 * MAX_TENANTS];
    struct marks marks[MAX_TENANTS];
};

struct shared_chip {
    _Atomic bool share_enabled, lost, hung;
    _Atomic uint32_t faults[MAX_FAULTS];
    _Atomic uint64_t millijoules_at_reset;
    _Atomic bool readdressed; // the RoCE port has the next two in place of its first address
    _Atomic uint32_t address, netmask;
    struct account account;
};

struct partition {
    _Atomic uint32_t serial; // 0 while there is none
    char name[16];
    uint32_t cores, cpus, memory_mib;
    uint32_t shape, start, span, slices; // MIG's
    struct {
        _Atomic uint32_t serial;
        uint32_t slices;
    } computes[MAX_COMPUTES];
};

// How a chip is cut, and whether it is up.
struct division {
    _Atomic bool mig_mode, mig_mode_pending;
    _Atomic bool absent, unplugged;    // not found yet after a boot; taken off the bus for a reset
    _Atomic uint32_t resets, restarts; // reboots count for the second too
    _Atomic uint64_t up_at;
    struct partition partitions[MAX_PARTITIONS]; // by slot: a GPU instance's id
};

struct fault_event {
    uint32_t chip, code;
    bool raised;
    uint64_t epoch_ms;
};

// State directories are kept, so new members go at the end.
struct shared {
    _Atomic uint32_t switch_changes; // a futex
    _Atomic uint32_t fault_count;
    struct fault_event fault_log[FAULT_LOG_LENGTH];
    _Atomic uint32_t share_survives_reboot, multi_die_policy;
    _Atomic uint64_t arrivals[MAX_GROUPS];
    struct shared_chip chips[MAX_CHIPS];
    _Atomic uint32_t driver_changes, partitions_made, vnpu_mode, vnpus_end_at_reboot;
    struct division divisions[MAX_CHIPS];
};

extern struct shared *shared;

static inline struct shared_chip *shared_chip(const struct chip *chip) {
    return &shared->chips[chip->index];
}

static inline struct division *division_of(const struct chip *chip) {
    return &shared->divisions[chip->index];
}

struct account *account_of(const struct chip *chip);

// NVIDIA has no switch for this: its GPUs always serve any number of containers.
static inline bool chip_is_shared(const struct chip *chip) {
    return shared_chip(chip)->share_enabled || strcmp(server.vendor, "nvidia") == 0;
}

bool shared_map(void);
// Partitions' accounts lie further on in the file, which grows when the first is needed.
bool shared_map_partitions(void);
// Whether the kernel runs another version of the driver than when this library first met it.
bool driver_has_changed(void);

// A seat is a record lock on one byte of the shared file. The kernel drops it when its holder
// ends in any way, does not hand it to a forked child, and names the holder across PID namespaces.
#define NOBODY (-1)
// Returns the seat, or NOBODY if the chip has none left.
int seat_take(const struct chip *chip);
void seat_leave(const struct chip *chip, int seat);
// NOBODY, or the holder's pid: 0 if the caller's PID namespace cannot see it.
int seat_holder(const struct chip *chip, int seat);
// Lets nobody take a seat until `seats_open`. False, with nothing closed, if one is taken.
bool seats_close(const struct chip *chip);
void seats_open(const struct chip *chip);
