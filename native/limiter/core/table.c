#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "bytes.h"

enum { FIRST_SIZE = 256, HUGE_PAGE_BYTES = 2 << 20 };

/* A large table is read at random, so on small pages nearly every search would miss the TLB. */
static struct slot *empty_slots(size_t bytes) {
    struct slot *slots = aligned_alloc(smaller(bytes, HUGE_PAGE_BYTES), bytes);
    if (slots && bytes >= HUGE_PAGE_BYTES) {
        madvise(slots, bytes, MADV_HUGEPAGE);
    }
    return slots ? memset(slots, 0, bytes) : NULL;
}

bool table_grow(struct table *table) {
    struct table old = *table;
    size_t size = old.size ? 2 * old.size : FIRST_SIZE, at = 0;
    struct slot *slots = empty_slots(size * sizeof *slots);
    if (!slots) {
        return false;
    }
    *table = (struct table){slots, size, .shift = 64 - __builtin_ctzl(size)};
    /* From an empty slot on, so that a run which wraps round the end keeps its order. */
    while (old.count > 0 && old.slots[at].key) {
        at++;
    }
    for (; table->count < old.count; at = table_after(&old, at)) {
        if (old.slots[at].key) {
            table_insert(table, old.slots[at]);
        }
    }
    free(old.slots);
    return true;
}
