#include "pointers.h"

#include <stdlib.h>

#include "bytes.h"
#include "process.h"
#include "table.h"
#include "usage.h"

/* The drivers pack allocations up to this size into shared blocks. The address tells which. */
#define LARGEST_PACKED MIB

enum { ALIGNMENT = 256, MOST_OWNERS = UINT16_MAX, NO_OWNER = -1 };

/* What the value of a pointer's slot is: blocks, bytes, nothing, or units of the alignment. */
enum form { BLOCK_COUNT, PACKED_SIZE, IN_POOL, GRAPH_UNITS };

/* What many pointers have in common. One with no card can be used again. */
struct owner {
    const struct card *card;
    uint64_t context;
    const void *pool; /* DESTROYED_POOL once its handle may be given again */
    uint64_t pooled_pointers, destroyed_pools_bytes;
};

#define DESTROYED_POOL ((const void *)-1)

/* Most pointers into a shared block have no slot, only a bit where they start. */
struct block {
    int owner;
    unsigned pointers;
    uint64_t starts[BLOCK_BYTES / ALIGNMENT / 64];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct books {
    struct table table; /* pointers under their addresses, and blocks under theirs plus one */
    struct owner *owners;
    int owner_count;
    struct block *spare_block;
} books;

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&lock, NULL);
    books = (struct books){0};
}

static int owner_of(const struct card *card, uint64_t context, const void *pool) {
    int unused = books.owner_count;
    for (int i = 0; i < books.owner_count; i++) {
        if (books.owners[i].card == card && books.owners[i].context == context &&
            books.owners[i].pool == pool) {
            return i;
        }
        unused = books.owners[i].card ? unused : i;
    }
    if (unused == books.owner_count) {
        struct owner *more =
            unused < MOST_OWNERS ? realloc(books.owners, (unused + 1) * sizeof *more) : NULL;
        if (!more) {
            return NO_OWNER;
        }
        books.owners = more;
        books.owner_count++;
    }
    books.owners[unused] = (struct owner){card, context, .pool = pool};
    return unused;
}

static void dismiss(struct owner *owner) {
    usage_refund(owner->card, owner->destroyed_pools_bytes);
    *owner = (struct owner){0};
}

static void dismiss_if_ended(struct owner *owner) {
    if (owner->pool == DESTROYED_POOL && owner->pooled_pointers == 0) {
        dismiss(owner);
    }
}

static void leave_pool(struct owner *owner) {
    owner->pooled_pointers--;
    dismiss_if_ended(owner);
}

/* A pool's blocks are paid for with the pool. */
static uint64_t block_charge(int owner) {
    return books.owners[owner].pool ? 0 : BLOCK_BYTES;
}

static uint64_t block_key(uint64_t address) {
    return address / BLOCK_BYTES * BLOCK_BYTES + 1;
}

static bool is_block(const struct slot *slot) {
    return slot->key & 1;
}

static struct block *block_at(uint64_t address) {
    struct slot *slot = table_find(&books.table, block_key(address));
    return slot ? slot->block : NULL;
}

static uint64_t *start_word(struct block *block, uint64_t address) {
    return &block->starts[address % BLOCK_BYTES / ALIGNMENT / 64];
}

static uint64_t start_bit(uint64_t address) {
    return address % ALIGNMENT ? 0 : UINT64_C(1) << address / ALIGNMENT % 64;
}

/* Adds to `new_bytes` if the block was not in use. Null if it is another owner's. */
static struct block *enter_block(uint64_t address, int owner, uint64_t *new_bytes) {
    struct block *block = block_at(address);
    if (!block && (block = books.spare_block ? books.spare_block : calloc(1, sizeof *block))) {
        books.spare_block = NULL;
        block->owner = owner;
        table_insert(&books.table, (struct slot){block_key(address), .block = block});
        *new_bytes += block_charge(owner);
    }
    if (!block || block->owner != owner) {
        return NULL;
    }
    block->pointers++;
    return block;
}

static void leave_block(uint64_t address) {
    struct slot *slot = table_find(&books.table, block_key(address));
    struct block *block = slot->block;
    if (--block->pointers > 0) {
        return;
    }
    table_erase(&books.table, slot);
    usage_refund(books.owners[block->owner].card, block_charge(block->owner));
    if (books.spare_block) {
        free(books.spare_block);
    }
    books.spare_block = block;
}

/* A bit is released before a slot, so it is not set while an older pointer has either. */
static bool mark_start(struct block *block, uint64_t address) {
    uint64_t *word = start_word(block, address), bit = start_bit(address) & ~*word;
    if (!bit || table_find(&books.table, address)) {
        return false;
    }
    *word |= bit;
    return true;
}

/* False, with the reservation as it was, if the pointer cannot share its blocks. */
static bool add_packed(const struct holding *holding, int owner) {
    uint64_t first = holding->name.key, last = first + holding->span - 1, new_bytes = 0;
    bool straddles = block_key(first) != block_key(last);
    struct block *block = enter_block(first, owner, &new_bytes);
    if (block && straddles && !enter_block(last, owner, &new_bytes)) {
        usage_force(holding->card, 0, new_bytes);
        leave_block(first);
        return false;
    }
    if (!block) {
        return false;
    }
    if (straddles || !mark_start(block, first)) {
        table_insert(&books.table,
                     (struct slot){first, .value = holding->span, PACKED_SIZE, owner});
    }
    usage_force(holding->card, holding->bytes, new_bytes);
    return true;
}

/* NO_OWNER if the pointer cannot be noted. It may need a slot, and one for each of two blocks. */
static int prepare(const struct holding *holding, const void *pool) {
    bool is_key = holding->name.key != 0 && holding->name.key % 2 == 0;
    return is_key && table_make_room(&books.table, 3)
               ? owner_of(holding->card, holding->context, pool)
               : NO_OWNER;
}

void pointer_add(const struct holding *holding) {
    LOCKED(&lock);
    int owner = prepare(holding, NULL);
    if (owner != NO_OWNER && (holding->span > LARGEST_PACKED || !add_packed(holding, owner))) {
        uint32_t blocks = holding->bytes / BLOCK_BYTES;
        table_insert(&books.table,
                     (struct slot){holding->name.key, .value = blocks, BLOCK_COUNT, owner});
    }
}

void pointer_add_pooled(const struct holding *holding, const void *pool) {
    LOCKED(&lock);
    int owner = prepare(holding, pool);
    if (owner == NO_OWNER) {
        return;
    }
    books.owners[owner].pooled_pointers++;
    /* One at the start of a block may well have all of it, and is cheaper as a slot. */
    uint64_t address = holding->name.key, nothing = 0;
    struct block *block = address % BLOCK_BYTES ? enter_block(address, owner, &nothing) : NULL;
    if (block && mark_start(block, address)) {
        return;
    }
    if (block) {
        leave_block(address);
    }
    table_insert(&books.table, (struct slot){address, .form = IN_POOL, owner});
}

void pointer_add_for_graph(const struct holding *holding) {
    LOCKED(&lock);
    int owner = prepare(holding, NULL);
    uint32_t units = round_up(holding->span, ALIGNMENT) / ALIGNMENT;
    if (owner != NO_OWNER) {
        table_insert(&books.table,
                     (struct slot){holding->name.key, .value = units, GRAPH_UNITS, owner});
    }
}

void pointers_end_pool(const void *pool, const struct card *card, uint64_t bytes) {
    LOCKED(&lock);
    for (int i = 0; i < books.owner_count; i++) {
        if (books.owners[i].pool == pool) {
            books.owners[i].pool = DESTROYED_POOL;
            books.owners[i].destroyed_pools_bytes = bytes;
            dismiss_if_ended(&books.owners[i]);
            return;
        }
    }
    usage_refund(card, bytes);
}

static uint64_t release(struct slot *slot) {
    struct slot pointer = *slot;
    table_erase(&books.table, slot);
    if (pointer.form == BLOCK_COUNT) {
        usage_refund(books.owners[pointer.owner].card, pointer.value * BLOCK_BYTES);
    } else if (pointer.form == PACKED_SIZE) {
        uint64_t last = pointer.key + pointer.value - 1;
        leave_block(pointer.key);
        if (block_key(last) != block_key(pointer.key)) {
            leave_block(last);
        }
    } else if (pointer.form == IN_POOL) {
        leave_pool(&books.owners[pointer.owner]);
    }
    return pointer.form == GRAPH_UNITS ? (uint64_t)pointer.value * ALIGNMENT : 0;
}

uint64_t pointer_release(uint64_t address) {
    LOCKED(&lock);
    struct block *block = block_at(address);
    if (block && *start_word(block, address) & start_bit(address)) {
        struct owner *owner = &books.owners[block->owner];
        *start_word(block, address) &= ~start_bit(address);
        leave_block(address);
        if (owner->pool) {
            leave_pool(owner);
        }
        return 0;
    }
    struct slot *slot = table_find(&books.table, address);
    return slot && !is_block(slot) ? release(slot) : 0;
}

static const struct owner *owner_in(const struct slot *slot) {
    return &books.owners[is_block(slot) ? slot->block->owner : slot->owner];
}

/* A pointer and its blocks have one owner, so they all go, and in any order. */
static void discard(struct slot *slot) {
    const struct card *card = owner_in(slot)->card;
    if (is_block(slot)) {
        usage_refund(card, block_charge(slot->block->owner));
        free(slot->block);
    } else if (slot->form == BLOCK_COUNT) {
        usage_refund(card, slot->value * BLOCK_BYTES);
    }
    table_erase(&books.table, slot);
}

void pointers_release_context(uint64_t context) {
    LOCKED(&lock);
    for (size_t at = 0; at < books.table.size; at++) {
        struct slot *slot = &books.table.slots[at];
        while (slot->key && owner_in(slot)->context == context) {
            discard(slot);
        }
    }
    for (int i = 0; i < books.owner_count; i++) {
        if (books.owners[i].context == context) {
            dismiss(&books.owners[i]);
        }
    }
}
