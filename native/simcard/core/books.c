#include "books.h"
#include "timeslices.h"

#include <string.h>

#define PAGE_COUNT (2 * MAX_TENANTS)
#define SWEEP_INTERVAL (10 * MILLISECOND)

static void copy_page(struct books *copy, const struct books *page) {
    memcpy(copy, page, offsetof(struct books, tenants));
    // A page that its owner is rewriting may hold anything. The caller then throws the copy away.
    copy->seats_used = smaller(copy->seats_used, MAX_TENANTS);
    memcpy(copy->tenants, page->tenants, copy->seats_used * sizeof *copy->tenants);
}

// False if a newer edition came out meanwhile. Otherwise the copy was current at `time`.
static bool copy_edition(struct account *account, uint64_t edition, struct books *copy,
                         uint64_t *time) {
    copy_page(copy, &account->pages[edition % PAGE_COUNT]);
    *time = now();
    atomic_thread_fence(memory_order_acquire);
    return atomic_load(&account->edition) == edition;
}

static void sweep_ended(const struct chip *chip, struct books *books, uint64_t time) {
    for (uint32_t seat = 0; seat < books->seats_used; seat++)
        if (books->tenants[seat].present && seat_holder(chip, seat) == NOBODY)
            books->tenants[seat] = (struct tenant){0};
    books->swept_at = time;
}

void draft_begin(struct draft *draft, const struct chip *chip, int seat, enum sweep sweep) {
    uint64_t time;
    draft->account = account_of(chip);
    do {
        draft->edition = atomic_load(&draft->account->edition);
        bool first_is_current = draft->edition % PAGE_COUNT == 2 * (uint64_t)seat;
        draft->books = &draft->account->pages[2 * seat + first_is_current];
    } while (!copy_edition(draft->account, draft->edition, draft->books, &time));

    struct books *books = draft->books;
    while (books->seats_used <= (uint32_t)seat)
        books->tenants[books->seats_used++] = (struct tenant){0};
    draft->self = &books->tenants[seat];
    if (sweep == SWEEP_NOW || time - books->swept_at > SWEEP_INTERVAL)
        sweep_ended(chip, books, time);
    // A writer that has closed its descriptors has lost its seat, and must be swept again later.
    draft->self->present = true;
    run_until(books, time, draft->account->marks);
}

bool draft_commit(const struct draft *draft) {
    uint64_t expected = draft->edition;
    uint64_t page = (uint64_t)(draft->books - draft->account->pages);
    uint64_t next = (expected / PAGE_COUNT + 1) * PAGE_COUNT + page;
    return atomic_compare_exchange_strong(&draft->account->edition, &expected, next);
}

void books_read(const struct chip *chip, struct books *copy) {
    struct account *source = account_of(chip);
    uint64_t time;
    while (!copy_edition(source, atomic_load(&source->edition), copy, &time))
        continue;
    sweep_ended(chip, copy, time);
    run_until(copy, time, NULL);
}

uint64_t books_memory_used(const struct chip *chip, const struct books *books) {
    uint64_t used = chip->reserved_mib * MIB;
    for (uint32_t seat = 0; seat < books->seats_used; seat++)
        used += books->tenants[seat].memory;
    return used;
}

bool books_exclude(const struct chip *chip, const struct books *books, uint64_t container) {
    if (chip_is_shared(chip))
        return false;
    for (uint32_t seat = 0; seat < books->seats_used; seat++)
        if (books->tenants[seat].present && books->tenants[seat].container != container)
            return true;
    return false;
}
