/* What the compute core needs of a vendor's runtime. Calls return 0, or the vendor's code. */
#pragma once

#include <stdbool.h>

#include "core/slice.h"

/* A queue on which work runs in order. */
struct place {
    void *context, *stream;
    uintptr_t thread; /* where the stream's handle means another stream in each thread; else 0 */
};

struct runtime {
    int refusal, out_of_memory;
    bool lacks_process_times; /* its monitors give the busy time of whole chips only */
    /* False where a launch runs nothing, as in a capture, or is bound to fail. */
    bool (*locate)(void *stream, struct place *place);
    int (*card_of)(void *context, const struct card **card);
    /* Makes the context the calling thread's for good. */
    void (*enter)(void *context);
    /* Returns the thread's old mode. */
    int (*swap_capture_mode)(int mode);

    int (*create_event)(void *context, void **event);
    void (*destroy_event)(void *event);
    int (*record)(void *event, void *stream);
    /* False once it has been reached, and also if it never will be. */
    bool (*is_pending)(void *event);
    int (*elapsed)(void *start, void *end, float *milliseconds);
};

/* In this mode a thread's queries spoil no capture. Both vendors number it alike. */
enum { CAPTURE_MODE_RELAXED = 2 };
