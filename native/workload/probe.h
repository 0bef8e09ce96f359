/* What cardprobe needs of a vendor. Every call returns the vendor's own code, 0 for success. */
#pragma once

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

struct vendor {
    const char *name;
    /* Loads the driver and counts the cards. Nothing else is called if it fails. */
    int (*start)(int *devices);
    int (*select)(int device);
    int (*memory)(size_t *free, size_t *total);
    int (*allocate)(void **pointer, size_t bytes);
    int (*release)(void *pointer);

    /* Readies the selected card for `spin`, and for the calls on marks. */
    int (*prepare_spin)(void);
    /* Queues a kernel that keeps the card for this long. */
    int (*spin)(uint64_t nanoseconds);
    /* A mark is a point in the queue that can be waited for. */
    int (*create_mark)(void **mark);
    int (*set_mark)(void *mark);
    int (*await_mark)(void *mark);
};

extern const struct vendor ASCEND, NVIDIA;

/* Sets the function pointer that has the symbol's name; false if there is no such symbol. */
#define LOAD(library, name) ((name = dlsym(library, #name)) != NULL)
