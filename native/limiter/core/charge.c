#include "charge.h"

#include "bytes.h"
#include "pointers.h"
#include "pools.h"
#include "tally.h"
#include "usage.h"

bool charge_adjust(const struct card *card, uint64_t from, uint64_t to) {
    if (usage_adjust(card, from, to)) {
        return true;
    }
    pools_review(true);
    bool fits = usage_adjust(card, from, to);
    tally_of(card)->refusals += !fits;
    return fits;
}

bool charge_reserve(struct charge *charge, uint64_t size) {
    uint64_t blocks = round_up(size, BLOCK_BYTES);
    if (!charge_adjust(charge->card, charge->reserved, blocks)) {
        return false;
    }
    charge->size = size;
    charge->reserved = blocks;
    return true;
}

void charge_keep(const struct charge *charge, struct name name) {
    if (charge->reserved == 0) {
        return;
    }
    struct holding holding = {name, charge->card, charge->reserved, charge->context, charge->size};
    if (name.kind == POINTER) {
        pointer_add(&holding);
    } else {
        holding_add(holding, NAME(NOTHING, 0));
    }
}

void charge_cancel(const struct charge *charge) {
    usage_refund(charge->card, charge->reserved);
}

void charge_mapping(uint64_t address, uint64_t span, uint64_t handle, uint64_t context) {
    struct holding mapping = {.name = NAME(MAPPING, address), .span = span, .context = context};
    holding_add(mapping, NAME(PHYSICAL, handle));
}
