/* What cardprobe needs of a vendor. Every call returns the vendor's own code, 0 for success. */
#pragma once

#include <dlfcn.h>
#include <stddef.h>

struct vendor {
    const char *name;
    /* Loads the driver and counts the cards. Nothing else is called if it fails. */
    int (*start)(int *devices);
    int (*select)(int device);
    int (*memory)(size_t *free, size_t *total);
    int (*allocate)(void **pointer, size_t bytes);
    int (*release)(void *pointer);
};

extern const struct vendor ASCEND, NVIDIA;

/* Sets the function pointer that has the symbol's name; false if there is no such symbol. */
#define LOAD(library, name) ((name = dlsym(library, #name)) != NULL)
