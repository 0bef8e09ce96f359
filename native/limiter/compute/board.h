/*
 * A tenant's board for one card: the file in which its processes say what they do on the chip.
 *
 * Only the tenant can write it, and the chip's other tenants read it. It has no lock, all zeros is
 * a valid start, and a notice counts only while its process keeps it fresh. Limiters of different
 * releases meet here, so a change of layout or meaning needs a new BOARD_FORMAT.
 */
#pragma once

#include <stdbool.h>

#include "clock.h"
#include "core/slice.h"

#define BOARD_FORMAT UINT64_C(0x317574757078626b) /* "kbxputu1" */
/* After this long without a sign of life, a process is taken for frozen or dead. */
#define STALE_AFTER (100 * MS)

enum { MAX_NOTICES = 255, WHOLE_PACE = 1000 };

/* A holder that will launch no more is LEAVING, and its `busy_until` is a forecast. */
enum stance { AWAY, WAITING, HOLDING, LEAVING };
enum claim { BORROWING, LONG_KEPT_WAITING, WITHIN_SHARE };

/* What one process is doing on one chip. */
struct doings {
    enum stance stance;
    nanos since; /* it took that stance */
    enum claim claim;
    nanos busy_from, busy_until; /* its latest run of work, which ends NEVER while it lasts */
    int pace;                    /* see pace.h; 0 if unknown */
    bool overdue;                /* a kernel runs for longer than it should */
};

struct notice {
    _Atomic nanos heartbeat, since, busy_from, busy_until;
    _Atomic uint64_t owner;
    _Atomic uint32_t stance, claim, pace, overdue;
    uint64_t reserved;
};

struct board {
    _Atomic uint64_t format;
    _Atomic uint32_t bell; /* rings when one of the processes stands back */
    _Atomic uint32_t notices_used;
    _Atomic nanos paid_until; /* see budget.h */
    uint64_t reserved[5];
    struct notice notices[MAX_NOTICES];
};

/* One process's notice, which it loses if it stays silent while others need the place. */
struct post {
    struct board *board;
    struct notice *notice;
    uint64_t owner;
};

/* Maps the tenant's own board. Null if that fails, which is said on standard error. */
struct board *board_open(const struct card *card);
void board_publish(struct post *post, const struct doings *doings, nanos now);

int board_notice_count(const struct board *board);
/* How long ago the notice was written, or NEVER if it makes no sense. It may hold anything. */
nanos notice_read(const struct notice *notice, struct doings *doings, nanos now);
