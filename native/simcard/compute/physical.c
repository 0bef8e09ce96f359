#include "physical.h"
#include "seats.h"

#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

#define UNBACKED (MAP_ANONYMOUS | MAP_NORESERVE)

static void release_physical(void *object) {
    struct physical *physical = object;
    munmap(physical->pages.base, physical->pages.size);
    if (physical->chip && !physical->imported)
        seat_credit(physical->chip, physical->pages.size);
}

static void destroy_if_unused(struct physical *physical) {
    if (physical->handles == 0 && physical->mappings == 0)
        object_destroy(physical);
}

int physical_create(const struct chip *chip, size_t size, struct physical **created) {
    TRY(check(created && size > 0 && size % LARGE_PAGE == 0));
    // Shared pages, so that they can be mapped at several addresses and keep their contents.
    char *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | UNBACKED, -1, 0);
    if (base == MAP_FAILED)
        return errors.out_of_memory;
    struct physical *physical = object_new(sizeof *physical, PHYSICAL, NULL, release_physical);
    if (!physical) {
        munmap(base, size);
        return errors.out_of_memory;
    }
    physical->pages = (struct range){base, size};
    int status = chip ? seat_charge(chip, size) : 0;
    if (status != 0) {
        object_destroy(physical);
        return status;
    }
    physical->chip = chip;
    physical->handles = 1;
    *created = physical;
    return 0;
}

int physical_release(struct physical *handle) {
    TRY(check(object_find(handle, PHYSICAL) && handle->handles > 0));
    handle->handles--;
    destroy_if_unused(handle);
    return 0;
}

int physical_retain(void *address, struct physical **physical) {
    const struct region *region = region_at(address);
    TRY(check(physical && region && region->physical));
    *physical = region->physical;
    (*physical)->handles++;
    return 0;
}

static struct range *find_overlap(void *const *tree, void *address, size_t size) {
    struct range **found = tfind(&(struct range){address, size}, tree, compare_ranges);
    return found ? *found : NULL;
}

int address_reserve(size_t size, size_t alignment, void **address) {
    TRY(check(address && size > 0 && size % LARGE_PAGE == 0 && (alignment & (alignment - 1)) == 0));
    char *base = map_aligned(size, larger(alignment, LARGE_PAGE), PROT_NONE);
    if (!base)
        return errors.out_of_memory;

    struct range *reservation = malloc(sizeof *reservation);
    if (reservation)
        *reservation = (struct range){base, size};
    if (!reservation || !tsearch(reservation, &process.reservations, compare_ranges)) {
        munmap(base, size);
        free(reservation);
        return errors.out_of_memory;
    }
    *address = reservation->base;
    return 0;
}

int address_free(void *address) {
    struct range *reservation = find_overlap(&process.reservations, address, 1);
    TRY(check(reservation && reservation->base == address));
    TRY(check(!find_overlap(&process.regions, address, reservation->size)));
    tdelete(reservation, &process.reservations, compare_ranges);
    munmap(reservation->base, reservation->size);
    free(reservation);
    return 0;
}

static void release_mapping(void *object) {
    struct region *region = object;
    mmap(region->range.base, region->range.size, PROT_NONE, MAP_FIXED | MAP_PRIVATE | UNBACKED, -1,
         0);
    region->physical->mappings--;
    destroy_if_unused(region->physical);
    region_forget(region);
}

int physical_map(void *address, size_t size, size_t offset, struct physical *handle) {
    struct range *reservation = find_overlap(&process.reservations, address, 1);
    TRY(check(object_find(handle, PHYSICAL) && handle->handles > 0 && offset == 0));
    TRY(check(size > 0 && size <= handle->pages.size &&
              ((uintptr_t)address | size) % LARGE_PAGE == 0));
    TRY(check(reservation && (char *)address + size <= reservation->base + reservation->size));
    TRY(check(!find_overlap(&process.regions, address, size)));

    struct region *region;
    TRY(region_add(NULL, (struct range){address, size}, release_mapping, &region));
    region->origin = FROM_PHYSICAL;
    region->chip = handle->chip;
    region->physical = handle;
    region->backed = true;
    handle->mappings++;
    // An old size of 0 asks for a second mapping of the same pages.
    if (mremap(handle->pages.base, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, address) != MAP_FAILED)
        return 0;
    object_destroy(region);
    return errors.out_of_memory;
}

int physical_unmap(void *address, size_t *size) {
    struct region *region = region_at(address);
    TRY(check(region && region->origin == FROM_PHYSICAL && region->range.base == address));
    *size = region->range.size;
    object_destroy(region);
    return 0;
}
