/* What cardprobe needs of a vendor. Every call returns the vendor's own code, 0 for success. */
#pragma once

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

struct kernel {
    /* Readies the selected card for `launch`, and for the calls on marks. */
    int (*prepare)(void);
    int (*launch)(uint64_t nanoseconds);
};

struct vendor {
    const char *name;
    const char *libraries[3]; /* those that it loads, the driver's first; ends with a null */
    /* Loads the driver and counts the cards. Nothing else is called if it fails. */
    int (*start)(int *devices);
    int (*select)(int device);
    int (*memory)(size_t *free, size_t *total);
    int (*allocate)(void **pointer, size_t bytes);
    int (*release)(void *pointer);

    /* Keeps the card for the time that it is given. */
    struct kernel timed;
    /* Runs on real cards, always for the same time, which is near what it is given. */
    struct kernel steady;
    /* A mark is a point in the queue that can be waited for. */
    int (*create_mark)(void **mark);
    int (*set_mark)(void *mark);
    int (*await_mark)(void *mark);
};

extern const struct vendor ASCEND, NVIDIA;

/* Sets the function pointer that has the symbol's name; false if there is no such symbol. */
#define LOAD(library, name) ((name = dlsym(library, #name)) != NULL)
