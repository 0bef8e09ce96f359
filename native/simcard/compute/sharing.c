#include "sharing.h"

enum { SIZE_BITS = 40, CHIP_BITS = 8, SEAL = 0x51CA };

static ticket issue(const struct chip *chip, uint64_t size) {
    return ((ticket)SEAL << CHIP_BITS | chip->index) << SIZE_BITS | size;
}

static int redeem(ticket shown, const struct chip **chip, size_t *size) {
    int index = shown >> SIZE_BITS & ((1 << CHIP_BITS) - 1);
    TRY(check(shown >> (SIZE_BITS + CHIP_BITS) == SEAL && index < server.chip_count));
    *chip = NULL;
    for (int number = 0; number < process.devices.count; number++)
        if (process.devices.chips[number]->index == index)
            *chip = process.devices.chips[number];
    *size = shown & ((UINT64_C(1) << SIZE_BITS) - 1);
    return check(*chip);
}

int export_pointer(const void *address, ticket *exported) {
    const struct region *region = region_at(address);
    TRY(check(region && region->origin == FROM_DEVICE));
    *exported = issue(region->chip, region->range.size);
    return 0;
}

int import_pointer(struct context *context, ticket imported, void **address) {
    struct region plan = {.origin = FROM_IMPORT};
    size_t size;
    TRY(redeem(imported, &plan.chip, &size));
    return region_allocate(context, size, plan, address);
}

int close_import(void *address) {
    struct region *region = region_at(address);
    TRY(check(region && region->origin == FROM_IMPORT && region->range.base == address));
    object_destroy(region);
    return 0;
}

int export_physical(const struct physical *handle, ticket *exported) {
    TRY(check(object_find(handle, PHYSICAL) && handle->chip && !handle->imported));
    *exported = issue(handle->chip, handle->pages.size);
    return 0;
}

int import_physical(ticket imported, struct physical **physical) {
    const struct chip *chip;
    size_t size;
    TRY(redeem(imported, &chip, &size));
    TRY(physical_create(NULL, size, physical));
    (*physical)->chip = chip;
    (*physical)->imported = true;
    return 0;
}
