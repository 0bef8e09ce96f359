/* The tenant's cards and limits, read on first use from the directory of this library. */
#pragma once

#include <stdint.h>

#include "terms.h"

#define MAX_CARDS 64
#define MAX_UUID_LENGTH 95

struct card {
    int position; /* in the limits file, from 0 */
    int index;
    char uuid[MAX_UUID_LENGTH + 1];
    uint64_t memory_bytes;
    int core_percent;
};

/*
 * Null for a card that is not the tenant's, and for every card when the slice's files are missing
 * or damaged, which is said once on standard error.
 */
const struct card *slice_card_by_index(const char *of_vendor, int index);
const struct card *slice_card_by_uuid(const char *of_vendor, const char *uuid);
/* Null past the last. */
const struct card *slice_card_at(int position);

/* These two are for callers that have a card. */
struct terms slice_terms(const struct card *card);
/* The name by which neighbours know the tenant. */
const char *slice_tenant(void);

/* The path of a file in the slice's directory, to be freed; or null. */
char *slice_path(const char *name);
