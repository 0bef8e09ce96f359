/* One allocation: reserved before the driver sees it, then kept under its name or cancelled. */
#pragma once

#include "holdings.h"

struct charge {
    const struct card *card; /* null for memory that is not charged */
    uint64_t context;
    uint64_t size;     /* as the driver will be asked for it */
    uint64_t reserved; /* whole blocks */
};

/* Like usage_adjust, but idle memory in the process's pools gives way, as in the drivers. */
bool charge_adjust(const struct card *card, uint64_t from, uint64_t to);

/* Sets the size, or changes it. False, with nothing changed, if the slice has no room. */
bool charge_reserve(struct charge *charge, uint64_t size);
void charge_keep(const struct charge *charge, struct name name);
void charge_cancel(const struct charge *charge);

/* Physical memory stays on the card until its handle is released and its last mapping is gone. */
void charge_mapping(uint64_t address, uint64_t span, uint64_t handle, uint64_t context);
