// Units and small helpers that every part of the simulation uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))
// Exports `name` as a second name of `target`, which the same file must define.
#define ALIAS(name, target) EXPORT extern __typeof__(target) name __attribute__((alias(#target)))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

// Leaves the calling function with the step's status, unless that is zero.
#define TRY(step)                                                                                  \
    do {                                                                                           \
        int status_ = (step);                                                                      \
        if (status_ != 0)                                                                          \
            return status_;                                                                        \
    } while (0)

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}
static inline uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

// Saturates, so that an absurd size stays absurd and does not wrap to a small one.
static inline uint64_t round_up(uint64_t size, uint64_t unit) {
    return size > UINT64_MAX - unit ? UINT64_MAX : (size + unit - 1) / unit * unit;
}

static inline uint64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

// The vendors' timeouts are milliseconds, and negative for none.
static inline uint64_t deadline_after(int64_t milliseconds) {
    return milliseconds < 0 ? NEVER : now() + (uint64_t)milliseconds * MILLISECOND;
}

static inline struct timespec as_timespec(uint64_t time) {
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}
