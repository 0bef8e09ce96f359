/*
 * The other processes on a chip: those of other tenants, and this one's siblings.
 *
 * A neighbour's board is copied with pread and never touched through a mapping, so nothing that its
 * owner does to the file can raise a signal here. Its terms come from a file that it cannot write.
 */
#pragma once

#include "board.h"

enum { MAX_RIVALS = 128 };

struct rival {
    struct doings doings;
    struct terms terms;
    struct bell bell;
};

struct neighbourhood {
    struct neighbour *neighbours;
    nanos listed_at, seen_at;
    bool has_commons;
    bool high_priority_nearby; /* such a process may want the chip at any moment */
    int rival_count;
    struct rival rivals[MAX_RIVALS];
    struct board copy; /* too large for a guest to put on the stack */
};

/* Learns who has come and gone, unless it has just done so. */
void neighbours_list(struct neighbourhood *around, const struct card *card, nanos now);
/* Whether any has a share, or another priority than this tenant: something to give way to. */
bool neighbours_have_rights(const struct neighbourhood *around, struct terms own);
/* Brings the rivals up to date. */
void neighbours_look(struct neighbourhood *around, const struct card *card, const struct post *own,
                     enum stance own_stance, nanos now);
