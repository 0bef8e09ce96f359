#include "board.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/process.h"

#define ABANDONED_AFTER (2 * SECOND)

_Static_assert(sizeof(struct notice) == 64 && sizeof(struct board) == 16384, "a new format");

/* Real blocks where possible: writing to a hole on a full disk is a SIGBUS. */
static bool grow(int file) {
    const off_t size = sizeof(struct board);
    return fallocate(file, 0, 0, size) == 0 || (errno == EOPNOTSUPP && ftruncate(file, size) == 0);
}

struct board *board_open(const struct card *card) {
    char name[32];
    snprintf(name, sizeof name, "turns-%d", card->position);
    char *path = slice_path(name);
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    struct board *board = MAP_FAILED;
    if (file >= 0 && grow(file)) {
        board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    if (board == MAP_FAILED) {
        COMPLAIN("launches are refused, because %s cannot be used: %s", path ? path : name,
                 strerror(errno));
    }
    close(file);
    free(path);
    return board == MAP_FAILED ? NULL : board;
}

int board_notice_count(const struct board *board) {
    return (int)least(board->notices_used, MAX_NOTICES);
}

static nanos age_of(nanos heartbeat, nanos now) {
    /* It may have been written since `now` was read, but not by much. */
    return heartbeat > 0 && heartbeat < now + SECOND ? most(now - heartbeat, 0) : NEVER;
}

nanos notice_read(const struct notice *notice, struct doings *doings, nanos now) {
    uint32_t stance = notice->stance, claim = notice->claim;
    *doings = (struct doings){
        .stance = stance,
        .since = clamp(notice->since, 0, now + SECOND),
        .claim = claim,
        .busy_from = most(notice->busy_from, 0),
        .busy_until = most(notice->busy_until, 0),
        .pace = (int)least(notice->pace, WHOLE_PACE),
        .overdue = notice->overdue,
    };
    return stance > LEAVING || claim > WITHIN_SHARE ? NEVER : age_of(notice->heartbeat, now);
}

/* Takes the first notice that is abandoned. On a full board, one that is idle will do. */
static struct notice *take_notice(struct board *board, nanos now) {
    for (int pass = 0; pass < 2; pass++) {
        for (struct notice *each = board->notices; each < board->notices + MAX_NOTICES; each++) {
            nanos heartbeat = each->heartbeat;
            bool is_free = age_of(heartbeat, now) > (pass ? STALE_AFTER : ABANDONED_AFTER);
            if (is_free && atomic_compare_exchange_strong(&each->heartbeat, &heartbeat, now)) {
                return each;
            }
        }
    }
    return NULL;
}

void board_publish(struct post *post, const struct doings *doings, nanos now) {
    struct board *board = post->board;
    if (!post->notice || post->notice->owner != post->owner) {
        if (!(post->notice = take_notice(board, now))) {
            return;
        }
        /* Process ids repeat across namespaces; the moment does not. */
        post->notice->owner = post->owner = (uint64_t)now ^ (uint64_t)getpid() << 40;
    }
    struct notice *notice = post->notice;
    uint32_t used = board->notices_used, needed = (uint32_t)(notice - board->notices) + 1;
    while (used < needed && !atomic_compare_exchange_weak(&board->notices_used, &used, needed)) {
    }
    if (board->format != BOARD_FORMAT) {
        board->format = BOARD_FORMAT;
    }
    notice->since = doings->since;
    notice->claim = doings->claim;
    notice->busy_from = doings->busy_from;
    notice->busy_until = doings->busy_until;
    notice->pace = (uint32_t)doings->pace;
    notice->overdue = doings->overdue;
    notice->heartbeat = now;
    bool has_changed = atomic_exchange(&notice->stance, doings->stance) != doings->stance;
    if (has_changed && (doings->stance == AWAY || doings->stance == LEAVING)) {
        bell_ring(&board->bell);
    }
}
