/* A hash table of addresses, flat so that a search reads one cache line. It takes no lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct slot {
    uint64_t key; /* 0 when empty; keys that differ only in their lowest bit lie together */
    union {
        struct block *block;
        struct {
            uint32_t value;
            uint16_t form, owner;
        };
    };
};

/* All zeros is an empty one. Equal keys stay in the order that they came. */
struct table {
    struct slot *slots;
    size_t size, count;
    int shift;
};

bool table_grow(struct table *table);

/* False if that many more cannot be inserted. Slots may move. */
static inline bool table_make_room(struct table *table, size_t more) {
    return table->count + more <= table->size - table->size / 4 || table_grow(table);
}

static inline size_t table_home(const struct table *table, uint64_t key) {
    return (key >> 1) * UINT64_C(0x9E3779B97F4A7C15) >> table->shift;
}

static inline size_t table_after(const struct table *table, size_t place) {
    return (place + 1) & (table->size - 1);
}

/* The oldest slot with the key, or null. */
static inline struct slot *table_find(const struct table *table, uint64_t key) {
    if (table->count == 0) {
        return NULL;
    }
    for (size_t at = table_home(table, key); table->slots[at].key; at = table_after(table, at)) {
        if (table->slots[at].key == key) {
            return &table->slots[at];
        }
    }
    return NULL;
}

static inline void table_insert(struct table *table, struct slot slot) {
    size_t at = table_home(table, slot.key);
    while (table->slots[at].key) {
        at = table_after(table, at);
    }
    table->slots[at] = slot;
    table->count++;
}

/* Later slots move up into the gap, so no search ever has to step over one. */
static inline void table_erase(struct table *table, struct slot *slot) {
    size_t gap = slot - table->slots, mask = table->size - 1;
    for (size_t at = table_after(table, gap); table->slots[at].key; at = table_after(table, at)) {
        if (((at - table_home(table, table->slots[at].key)) & mask) >= ((at - gap) & mask)) {
            table->slots[gap] = table->slots[at];
            gap = at;
        }
    }
    table->slots[gap].key = 0;
    table->count--;
}
