#include "usage.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#include "bytes.h"
#include "process.h"
#include "tally.h"

#define FORMAT UINT64_C(0x327375757078626b) /* "kbxpuus2" */

enum { MAX_PROCESSES = 1024, NO_SLOT = -1 };
enum { TURN_POLL_MS = 2, LONGEST_TURN_MS = 10000 };

/* All zeros is a valid start. Locks: byte N for slot N, then one byte for each card's turn. */
struct usage_file {
    _Atomic uint64_t format;
    _Atomic uint64_t slots_ever_used, cards_ever_used;
    _Atomic uint64_t context_bytes[MAX_CARDS];
    _Atomic uint64_t bytes[MAX_CARDS][MAX_PROCESSES];
    _Alignas(4096) _Atomic uint64_t tally_format;
    _Alignas(64) struct tally tallies[MAX_CARDS];
};

_Static_assert(offsetof(struct usage_file, tally_format) == TALLY_OFFSET &&
                   sizeof(struct tally) == 64,
               "a new TALLY_FORMAT");

static const char *path;
static struct usage_file *shared;
static pthread_mutex_t claim_lock = PTHREAD_MUTEX_INITIALIZER;
static int own_slot = NO_SLOT;
static _Atomic uint64_t claimed_cards; /* a bit for each */

/* A fork in the middle of a claim would hand the child the lock. */
static void before_fork(void) {
    pthread_mutex_lock(&claim_lock);
}

static void after_fork(void) {
    pthread_mutex_unlock(&claim_lock);
}

static void in_child(void) {
    own_slot = NO_SLOT;
    claimed_cards = 0;
    after_fork();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, in_child);
}

static int open_file(void) {
    return open(path, O_RDWR | O_CLOEXEC);
}

static bool lock_byte(int file, int command, short type, int byte) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return TEMP_FAILURE_RETRY(fcntl(file, command, &range)) == 0;
}

/* Real blocks where possible: writing to a hole on a full disk is a SIGBUS. */
static bool grow(int file) {
    const off_t size = sizeof *shared;
    return lseek(file, 0, SEEK_END) >= size || fallocate(file, 0, 0, size) == 0 ||
           (errno == EOPNOTSUPP && ftruncate(file, size) == 0);
}

const char *usage_open(const char *file_path) {
    int file = (path = strdup(file_path)) ? open_file() : -1;
    shared = MAP_FAILED;
    if (file >= 0 && grow(file)) {
        shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    int cause = errno;
    close(file);
    if (shared == MAP_FAILED) {
        return strerror(cause);
    }
    madvise(shared, sizeof *shared, MADV_RANDOM); /* a few pages of it are ever used */
    uint64_t found = 0;
    atomic_compare_exchange_strong(&shared->format, &found, FORMAT);
    if (found != 0 && found != FORMAT) {
        return "it is damaged, or of another format";
    }
    shared->tally_format = TALLY_FORMAT;
    return NULL;
}

struct tally *tally_of(const struct card *card) {
    return &shared->tallies[card->position];
}

static int slots_in_use(void) {
    return (int)smaller(shared->slots_ever_used, MAX_PROCESSES);
}

static void clear_slot(int slot) {
    for (int card = 0; card < (int)smaller(shared->cards_ever_used, MAX_CARDS); card++) {
        if (shared->bytes[card][slot] != 0) {
            shared->bytes[card][slot] = 0;
        }
    }
}

/*
 * The lock lasts as long as the open file does, and a mapping keeps that open. Unlike a descriptor,
 * it is safe from a program that closes them all, and can be kept from a forked child.
 */
static void *anchor(int file) {
    void *mapping = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, 0);
    if (mapping != MAP_FAILED && madvise(mapping, 1, MADV_DONTFORK) != 0) {
        munmap(mapping, 1);
        return NULL;
    }
    return mapping == MAP_FAILED ? NULL : mapping;
}

static void raise_to(_Atomic uint64_t *mark, uint64_t least) {
    for (uint64_t seen = *mark;
         seen < least && !atomic_compare_exchange_weak(mark, &seen, least);) {
    }
}

static bool claim_slot(void) {
    int file = open_file(), slot = 0;
    while (file >= 0 && slot < MAX_PROCESSES && !lock_byte(file, F_OFD_SETLK, F_WRLCK, slot)) {
        slot++;
    }
    if (file >= 0 && slot < MAX_PROCESSES && anchor(file)) {
        clear_slot(slot);
        raise_to(&shared->slots_ever_used, slot + 1);
        own_slot = slot;
    } else {
        COMPLAIN("memory is refused, because none of the %d places in %s can be had: %s",
                 MAX_PROCESSES, path, strerror(errno));
    }
    close(file);
    return own_slot != NO_SLOT;
}

__attribute__((cold)) static bool claim(const struct card *card) {
    LOCKED(&claim_lock);
    if (own_slot == NO_SLOT && !claim_slot()) {
        return false;
    }
    raise_to(&shared->cards_ever_used, card->position + 1);
    claimed_cards |= UINT64_C(1) << card->position;
    return true;
}

/* A read lock can be had only on a slot with no owner, and keeps a new one out meanwhile. */
static void forget_the_dead(const struct card *card) {
    int file = open_file();
    for (int slot = 0; file >= 0 && slot < slots_in_use(); slot++) {
        if (shared->bytes[card->position][slot] != 0 &&
            lock_byte(file, F_OFD_SETLK, F_RDLCK, slot)) {
            clear_slot(slot);
            lock_byte(file, F_OFD_SETLK, F_UNLCK, slot);
        }
    }
    close(file);
}

static uint64_t bytes_in_use(const struct card *card) {
    uint64_t sum = 0;
    for (int slot = slots_in_use(); slot-- > 0;) {
        sum += smaller(shared->bytes[card->position][slot], TOO_MUCH / MAX_PROCESSES);
    }
    return sum;
}

static _Atomic uint64_t *own_bytes(const struct card *card) {
    return &shared->bytes[card->position][own_slot];
}

/* Each racer shows its bytes before it counts, so of two that do not fit at least one sees it. */
static bool try_reserve(const struct card *card, uint64_t bytes) {
    while (plus(bytes_in_use(card), bytes) <= card->memory_bytes) {
        *own_bytes(card) += bytes;
        if (bytes_in_use(card) <= card->memory_bytes) {
            return true;
        }
        *own_bytes(card) -= bytes;
        sched_yield();
    }
    return false;
}

static bool has_slot(const struct card *card) {
    return claimed_cards >> card->position & 1 || claim(card);
}

bool usage_reserve(const struct card *card, uint64_t bytes) {
    if (!has_slot(card)) {
        return false;
    }
    if (try_reserve(card, bytes)) {
        return true;
    }
    forget_the_dead(card);
    return try_reserve(card, bytes);
}

void usage_refund(const struct card *card, uint64_t bytes) {
    usage_force(card, bytes, 0);
}

bool usage_adjust(const struct card *card, uint64_t from, uint64_t to) {
    if (to > from) {
        return usage_reserve(card, to - from);
    }
    usage_force(card, from, to);
    return true;
}

void usage_force(const struct card *card, uint64_t from, uint64_t to) {
    if (from != to && has_slot(card)) {
        *own_bytes(card) += to - from;
    }
}

uint64_t usage_bytes(const struct card *card) {
    forget_the_dead(card);
    return bytes_in_use(card);
}

void usage_narrow(const struct card *card, uint64_t *free_bytes, uint64_t *total_bytes) {
    if (free_bytes) {
        uint64_t room = card->memory_bytes - smaller(usage_bytes(card), card->memory_bytes);
        *free_bytes = smaller(*free_bytes, room);
    }
    if (total_bytes) {
        *total_bytes = smaller(*total_bytes, card->memory_bytes);
    }
}

_Atomic uint64_t *usage_context_bytes(const struct card *card) {
    return &shared->context_bytes[card->position];
}

static void *try_turn(const struct card *card) {
    LOCKED(&claim_lock);
    int file = open_file();
    void *turn =
        lock_byte(file, F_OFD_SETLK, F_WRLCK, MAX_PROCESSES + card->position) ? anchor(file) : NULL;
    close(file);
    return turn;
}

void *usage_take_turn(const struct card *card) {
    void *turn = try_turn(card);
    for (int waited_ms = 0; !turn && *usage_context_bytes(card) == 0 && waited_ms < LONGEST_TURN_MS;
         waited_ms += TURN_POLL_MS) {
        usleep(TURN_POLL_MS * 1000);
        turn = try_turn(card);
    }
    return turn;
}

void usage_end_turn(void *turn) {
    if (turn) {
        munmap(turn, 1);
    }
}
