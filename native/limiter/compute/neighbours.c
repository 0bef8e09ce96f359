#include "neighbours.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LIST_EVERY (50 * MS)
#define LATELY (2 * SECOND)
/* Even with all its credit, a share of up to 90% cannot rightly keep another waiting this long. */
#define STUBBORN SECOND
enum { LARGEST_DOUBTED_SHARE = 90 };
/* A blocking open would wait for a lease that a tenant has taken on any file that it sees. */
#define ACCESS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

struct neighbour {
    struct neighbour *next;
    char name[NAME_MAX + 1];
    ino_t inode; /* of its terms, which are replaced when they change */
    bool is_listed;
    struct terms terms;
    int board_file, notice_count;
    uint64_t stances;   /* a digest of its processes' */
    nanos kept_waiting; /* how long we have waited since they last changed */
    void *mapping;      /* only to name the bell to the kernel */
};

static bool read_terms(int directory, const char *name, struct terms *terms) {
    char text[512] = "", *rest = text;
    int file = openat(directory, name, ACCESS);
    bool was_read = file >= 0 && read(file, text, sizeof text - 1) > 0;
    close(file);
    if (!was_read || strcmp(strsep(&rest, "\n"), "kubexpu-terms 1") != 0) {
        return false;
    }
    for (const char *line; (line = strsep(&rest, "\n"));) {
        terms_read_line(terms, line);
    }
    return true;
}

static struct neighbour *meet(int directory, const struct dirent *entry, size_t stem_length) {
    struct neighbour met = {.inode = entry->d_ino, .notice_count = 1};
    char board_name[NAME_MAX + 8];
    strcpy(met.name, entry->d_name);
    snprintf(board_name, sizeof board_name, "%.*s.turns", (int)stem_length, met.name);
    if (!read_terms(directory, met.name, &met.terms) ||
        (met.board_file = openat(directory, board_name, ACCESS)) < 0) {
        return NULL;
    }
    struct neighbour *neighbour = malloc(sizeof *neighbour);
    if (!neighbour) {
        close(met.board_file);
        return NULL;
    }
    void *mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, met.board_file, 0);
    met.mapping = mapping == MAP_FAILED ? NULL : mapping;
    *neighbour = met;
    return neighbour;
}

static void note_entry(struct neighbourhood *around, int directory, const struct dirent *entry) {
    const char *suffix = strrchr(entry->d_name, '.'), *own_name = slice_tenant();
    if (!suffix || strcmp(suffix, ".terms") != 0) {
        return;
    }
    size_t stem_length = (size_t)(suffix - entry->d_name);
    if (stem_length == strlen(own_name) && strncmp(entry->d_name, own_name, stem_length) == 0) {
        return;
    }
    struct neighbour *known = around->neighbours;
    while (known && (known->inode != entry->d_ino || strcmp(known->name, entry->d_name) != 0)) {
        known = known->next;
    }
    if (!known && (known = meet(directory, entry, stem_length))) {
        known->next = around->neighbours;
        around->neighbours = known;
    }
    if (known) {
        known->is_listed = true;
    }
}

static void forget_the_unlisted(struct neighbourhood *around) {
    for (struct neighbour **link = &around->neighbours, *each; (each = *link);) {
        if (each->is_listed) {
            each->is_listed = false;
            link = &each->next;
            continue;
        }
        *link = each->next;
        if (each->mapping) {
            munmap(each->mapping, 1);
        }
        close(each->board_file);
        free(each);
    }
}

void neighbours_list(struct neighbourhood *around, const struct card *card, nanos now) {
    if (around->listed_at && (!around->has_commons || now - around->listed_at < LIST_EVERY)) {
        return;
    }
    around->listed_at = now;
    char name[32];
    snprintf(name, sizeof name, "chip-%d", card->position);
    char *path = slice_path(name);
    DIR *directory = path ? opendir(path) : NULL;
    around->has_commons = directory || errno != ENOENT;
    free(path);
    if (directory) {
        for (const struct dirent *entry; (entry = readdir(directory));) {
            note_entry(around, dirfd(directory), entry);
        }
        closedir(directory);
        forget_the_unlisted(around);
    }
}

bool neighbours_have_rights(const struct neighbourhood *around, struct terms own) {
    for (const struct neighbour *each = around->neighbours; each; each = each->next) {
        if (has_floor(each->terms) || each->terms.high_priority != own.high_priority) {
            return true;
        }
    }
    return false;
}

/* One that is resting at its cap has lost its latency already. */
static bool may_come_in_a_hurry(const struct rival *rival, nanos age) {
    bool is_resting =
        has_cap(rival->terms) && rival->doings.claim != WITHIN_SHARE && age < STALE_AFTER;
    return rival->terms.high_priority && age < LATELY && !is_resting;
}

static void add_rivals(struct neighbourhood *around, const struct board *board, int count,
                       struct rival rival, const struct notice *own, nanos now) {
    for (const struct notice *notice = board->notices; count-- > 0; notice++) {
        nanos age = notice == own ? NEVER : notice_read(notice, &rival.doings, now);
        around->high_priority_nearby |= may_come_in_a_hurry(&rival, age);
        if (age < STALE_AFTER && around->rival_count < MAX_RIVALS) {
            around->rivals[around->rival_count++] = rival;
        }
    }
}

/* Returns how many notices were copied. A board of another format has none that we can read. */
static int copy_board(struct neighbour *neighbour, struct board *copy) {
    int asked;
    do {
        asked = neighbour->notice_count;
        size_t size = offsetof(struct board, notices) + (size_t)asked * sizeof(struct notice);
        if (pread(neighbour->board_file, copy, size, 0) != (ssize_t)size ||
            copy->format != BOARD_FORMAT) {
            neighbour->notice_count = 1;
            return 0;
        }
        neighbour->notice_count = board_notice_count(copy);
    } while (neighbour->notice_count > asked);
    return neighbour->notice_count;
}

/* One that goes on claiming the chip and never gives way is disregarded, until it does. */
static void doubt(struct neighbour *neighbour, struct rival *rivals, int count, nanos waited) {
    uint64_t stances = 0;
    for (int i = 0; i < count; i++) {
        stances = stances * 5 + rivals[i].doings.stance + 1;
    }
    neighbour->kept_waiting = stances == neighbour->stances ? neighbour->kept_waiting + waited : 0;
    neighbour->stances = stances;
    if (neighbour->kept_waiting > STUBBORN &&
        neighbour->terms.core_percent <= LARGEST_DOUBTED_SHARE) {
        for (int i = 0; i < count; i++) {
            rivals[i].doings.stance = AWAY;
        }
    }
}

void neighbours_look(struct neighbourhood *around, const struct card *card, const struct post *own,
                     enum stance own_stance, nanos now) {
    neighbours_list(around, card, now);
    nanos waited = own_stance == WAITING ? least(now - around->seen_at, STALE_AFTER) : 0;
    around->seen_at = now;
    around->rival_count = 0;
    around->high_priority_nearby = false;
    struct rival sibling = {.terms = slice_terms(card),
                            .bell = {&own->board->bell, own->board->bell}};
    add_rivals(around, own->board, board_notice_count(own->board), sibling, own->notice, now);

    for (struct neighbour *each = around->neighbours; each; each = each->next) {
        int count = copy_board(each, &around->copy);
        const struct board *mapped = each->mapping;
        struct rival rival = {.terms = each->terms,
                              .bell = {mapped ? &mapped->bell : NULL, around->copy.bell}};
        int first = around->rival_count;
        add_rivals(around, &around->copy, count, rival, NULL, now);
        doubt(each, around->rivals + first, around->rival_count - first, waited);
    }
}
