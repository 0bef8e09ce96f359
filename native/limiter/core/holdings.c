#include "holdings.h"

#include <stdlib.h>

#include "pointers.h"
#include "process.h"
#include "usage.h"

struct entry {
    struct holding holding;
    unsigned handles;    /* releases that the program still owes */
    unsigned dependants; /* entries that this one backs */
    struct entry *backing;
    struct entry *next; /* in the bucket, oldest first */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct chains {
    struct entry **buckets;
    size_t size; /* a power of two */
    size_t count;
} table;

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&lock, NULL);
    table = (struct chains){0};
}

static struct entry **bucket_of(struct name name) {
    uint64_t mixed = (name.key ^ name.key >> 21) * UINT64_C(0x9E3779B97F4A7C15);
    return &table.buckets[mixed >> 32 & (table.size - 1)];
}

static void append(struct entry *entry) {
    struct entry **end = bucket_of(entry->holding.name);
    while (*end) {
        end = &(*end)->next;
    }
    entry->next = NULL;
    *end = entry;
}

static void grow(void) {
    struct chains old = table;
    size_t size = old.size ? 2 * old.size : 256;
    struct entry **buckets = calloc(size, sizeof *buckets);
    if (!buckets) {
        return;
    }
    table = (struct chains){buckets, size, old.count};
    for (size_t i = 0; i < old.size; i++) {
        for (struct entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            append(entry);
        }
    }
    free(old.buckets);
}

static void insert(struct entry wanted) {
    if (table.count >= table.size) {
        grow();
    }
    if (wanted.backing) {
        wanted.backing->dependants++;
    }
    struct entry *entry = table.size ? malloc(sizeof *entry) : NULL;
    if (entry) {
        *entry = wanted;
        append(entry);
        table.count++;
    }
}

static struct entry *next_named(struct entry *entry, struct name name) {
    while (entry &&
           (entry->holding.name.key != name.key || entry->holding.name.kind != name.kind)) {
        entry = entry->next;
    }
    return entry;
}

static struct entry *oldest(struct name name) {
    return table.size && name.kind != NOTHING ? next_named(*bucket_of(name), name) : NULL;
}

static struct entry *newest(struct name name) {
    struct entry *entry = oldest(name);
    for (struct entry *later; entry && (later = next_named(entry->next, name));) {
        entry = later;
    }
    return entry;
}

static void end_if_unused(struct entry *entry) {
    if (entry->handles > 0 || entry->dependants > 0) {
        return;
    }
    struct entry **link = bucket_of(entry->holding.name);
    while (*link != entry) {
        link = &(*link)->next;
    }
    *link = entry->next;
    table.count--;
    usage_refund(entry->holding.card, entry->holding.bytes);
    if (entry->backing) {
        entry->backing->dependants--;
        end_if_unused(entry->backing);
    }
    free(entry);
}

void holding_add(struct holding holding, struct name backing) {
    LOCKED(&lock);
    insert((struct entry){.holding = holding, .handles = 1, .backing = newest(backing)});
}

const struct card *holding_card(struct name name) {
    LOCKED(&lock);
    struct entry *entry = newest(name);
    return entry ? entry->holding.card : NULL;
}

void holding_retain(struct name name) {
    LOCKED(&lock);
    struct entry *entry = newest(name);
    if (entry) {
        entry->handles++;
    }
}

uint64_t holding_release(struct name name) {
    if (name.kind == POINTER) {
        return pointer_release(name.key);
    }
    LOCKED(&lock);
    struct entry *entry = oldest(name);
    while (entry && entry->handles == 0) {
        entry = next_named(entry->next, name);
    }
    if (!entry) {
        return 0;
    }
    uint64_t span = entry->holding.span;
    entry->handles--;
    end_if_unused(entry);
    return span;
}

void holding_release_context(uint64_t context) {
    pointers_release_context(context);
    LOCKED(&lock);
    for (size_t i = 0; i < table.size; i++) {
        for (struct entry *entry = table.buckets[i]; entry;) {
            if (entry->holding.context == context && entry->handles > 0) {
                entry->handles = 0;
                end_if_unused(entry);
                entry = table.buckets[i]; /* its backing may have left this bucket too */
            } else {
                entry = entry->next;
            }
        }
    }
}
