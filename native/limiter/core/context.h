/*
 * The memory that a driver takes for a context, which no call states.
 *
 * The tenant's first context on a card is measured in the driver's list of processes. Every later
 * one is reserved at that size before it is made.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "slice.h"

enum { MAX_LISTED_PROCESSES = 256 };

struct process_list {
    int count;
    struct listed_process {
        uint32_t pid;
        uint64_t bytes;
    } processes[MAX_LISTED_PROCESSES];
};

struct context_meter {
    bool (*list_processes)(const struct card *card, struct process_list *list);
    uint64_t assumed_bytes; /* for when the list cannot be had */
};

struct new_context {
    const struct card *card;
    const struct context_meter *meter;
    uint64_t reserved;
    void *turn;
    struct process_list *before; /* null unless this context is being measured */
};

/* False if the slice has no room. Otherwise make the context, then call one of the next two. */
bool context_reserve(struct new_context *context, const struct card *card,
                     const struct context_meter *meter);
void context_cancel(struct new_context *context);
/* False if it has turned out too large, and the caller must destroy it. */
bool context_keep(struct new_context *context, uint64_t key);

/* Charges for a context that was made out of our sight, unless it is known. False if no room. */
bool context_adopt(const struct card *card, const struct context_meter *meter, uint64_t key);

/* The key of the one context that a process shares on a card. No handle is that small. */
static inline uint64_t primary_context(const struct card *card) {
    return (uint64_t)card->position + 1;
}
