// Reading and changing a chip's books, without locks.
//
// A writer copies the current page to one of its seat's two, changes the copy, and publishes it
// with one compare-and-swap:
//
//     struct draft draft;
//     do {
//         draft_begin(&draft, chip, seat, SWEEP_WHEN_DUE);
//         ...change draft.books or draft.self...
//     } while (!draft_commit(&draft));
#pragma once

#include "shared.h"

// Sweeping removes tenants that have ended. It costs a system call for each one present.
enum sweep { SWEEP_WHEN_DUE, SWEEP_NOW };

struct draft {
    struct account *account;
    uint64_t edition;
    struct books *books; // run up to the present
    struct tenant *self;
};

void draft_begin(struct draft *draft, const struct chip *chip, int seat, enum sweep sweep);
bool draft_commit(const struct draft *draft);

// A private copy, swept and run up to the present.
void books_read(const struct chip *chip, struct books *copy);
// In bytes, with the driver's reserve.
uint64_t books_memory_used(const struct chip *chip, const struct books *books);
// Whether the chip is closed to a container because another has it and sharing is off.
bool books_exclude(const struct chip *chip, const struct books *books, uint64_t container);
