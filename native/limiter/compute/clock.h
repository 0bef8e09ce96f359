/* Time is nanoseconds of CLOCK_MONOTONIC, which all containers of a node share. */
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define US INT64_C(1000)
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define NEVER INT64_MAX

typedef int64_t nanos;

static inline nanos least(nanos a, nanos b) {
    return a < b ? a : b;
}

static inline nanos most(nanos a, nanos b) {
    return a > b ? a : b;
}

static inline nanos clamp(nanos value, nanos low, nanos high) {
    return most(low, least(value, high));
}

static inline nanos read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline nanos clock_now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

/* A word to sleep on, and the value at which that is worthwhile. Only the kernel reads the word. */
struct bell {
    const void *word;
    uint32_t silent;
};

/* May end early. Without a word to listen to, it only sleeps. */
static inline void bell_wait(struct bell bell, nanos duration) {
    struct timespec time = {duration / SECOND, duration % SECOND};
    if (!bell.word) {
        syscall(SYS_nanosleep, &time, NULL);
    } else if (syscall(SYS_futex, bell.word, FUTEX_WAIT, bell.silent, &time) != 0 &&
               errno == EFAULT) {
        bell_wait((struct bell){0}, duration); /* its file has been truncated */
    }
}

static inline void bell_ring(_Atomic uint32_t *word) {
    ++*word;
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}
