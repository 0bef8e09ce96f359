/*
 * What this process has been charged for, under the names that the driver gave it.
 *
 * A holding is added after the driver has made the thing and released after the driver has freed
 * it. In between, another thread may be given the same name, so a name can be here twice: the
 * oldest is the one to release, and the newest the one to use.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "slice.h"

enum holding_kind { NOTHING, POINTER, PHYSICAL, MAPPING, ARRAY, CONTEXT };

struct name {
    enum holding_kind kind;
    uint64_t key;
};

#define NAME(kind, key) ((struct name){kind, (uint64_t)(key)})

struct holding {
    struct name name;
    const struct card *card;
    uint64_t bytes;   /* reserved already; refunded when the holding ends */
    uint64_t context; /* the key of the context that takes it along, or 0 */
    uint64_t span;    /* in addresses */
};

/*
 * `backing` then lasts at least as long. Without host memory to note it, a charge just stays.
 * Pointers are added by pointers.h, and released here like the rest.
 */
void holding_add(struct holding holding, struct name backing);

/* Null if the name is unknown. */
const struct card *holding_card(struct name name);

/* One more release is then needed. */
void holding_retain(struct name name);
/* Ignores an unknown name. Returns the span of a mapping, or of a graph's pointer. */
uint64_t holding_release(struct name name);
void holding_release_context(uint64_t context);
