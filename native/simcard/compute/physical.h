// Memory and addresses that are obtained apart and then joined.
#pragma once

#include "memory.h"

// Lives until its last handle and its last mapping have gone.
struct physical {
    struct object object;
    const struct chip *chip; // null for host memory
    struct range pages;
    int handles, mappings;
    bool imported;
};

int physical_create(const struct chip *chip, size_t size, struct physical **physical);
int physical_release(struct physical *handle);
int physical_retain(void *address, struct physical **physical);

int address_reserve(size_t size, size_t alignment, void **address);
int address_free(void *address);

int physical_map(void *address, size_t size, size_t offset, struct physical *handle);
// Unmaps the mapping that starts at the address, and tells its size.
int physical_unmap(void *address, size_t *size);
