// What one process holds in the driver. Everything in compute/ runs under the driver's lock.
#pragma once

#include "core/shared.h"

#include <pthread.h>
#include <sys/queue.h>

// Each vendor's library says what its codes are. Success is 0 for both.
extern const struct error_codes {
    int bad_argument, bad_handle, no_context, out_of_memory, chip_occupied, chip_lost;
    int not_ready, timed_out, not_supported, bad_timestamp;
    int already_capturing, not_capturing, capturing_stream, unsafe_during_capture;
    int capture_invalidated, capture_merge, capture_unmatched, capture_unjoined;
    int capture_isolation, capture_implicit, capture_wrong_thread, captured_event;
} errors;

static inline int check(bool arguments_valid) {
    return arguments_valid ? 0 : errors.bad_argument;
}

// A context destroys what it owns in this order.
enum kind {
    EVENT,
    STREAM,
    REGION,
    ARRAY,
    BLOCK,
    MODULE,
    GRAPH,
    EXECUTABLE,
    PHYSICAL,
    POOL,
    CONTEXT,
    KIND_COUNT
};

// The first member of everything that a program gets a handle to.
struct object {
    enum kind kind;
    struct context *context; // null for what belongs to the process as a whole
    void (*release)(void *object);
    LIST_ENTRY(object) siblings;
};

LIST_HEAD(object_list, object);

// Declares `name` as each object of one kind in turn. The loop must not destroy them.
#define FOR_EACH(type, name, list)                                                                 \
    for (type *name = (type *)LIST_FIRST(list); name;                                              \
         name = (type *)LIST_NEXT(&name->object, siblings))

// This process's place on one chip, which it has for as long as it holds memory there.
struct seat {
    bool taken;
    int number;
    uint32_t restarts; // the chip's, when the seat was taken
    uint64_t memory;
    uint64_t times_left;
    struct meeting *meetings; // by position
    struct event *mark_owners[MAX_MARKS];
};

// A forked child starts with all of this zero, as if it had never touched the driver.
extern struct process {
    pthread_mutex_t lock;
    struct view devices;                    // by ordinal; empty until the driver is initialised
    void *handles, *regions, *reservations; // search trees
    struct object_list owned[KIND_COUNT];
    LIST_HEAD(, capture) captures;
    LIST_HEAD(, callback) callbacks;
    pthread_cond_t callback_done;
    struct seat seats[MAX_CHIPS];
    struct context *primary_contexts[MAX_CHIPS];
    int primary_users[MAX_CHIPS];
    struct pool *default_pools[MAX_CHIPS], *managed_pools[MAX_CHIPS], *graph_pools[MAX_CHIPS];
} process;

// Holds the lock until the calling block ends. Waits let go of it while they sleep.
#define LOCK_DRIVER() UNUSED __attribute__((cleanup(unlock_driver))) bool locked_ = lock_driver()
bool lock_driver(void);
void unlock_driver(bool *locked);

// Zeroed, or null if the host has no memory.
void *object_new(size_t size, enum kind kind, struct context *owner, void (*release)(void *));
// Null unless the handle is a live object of that kind.
void *object_find(const void *handle, enum kind kind);
void object_destroy(void *object);
// The same for a handle from the program, which may be anything.
int handle_destroy(void *handle, enum kind kind);
