/*
 * The front for NVIDIA's driver API, through which the CUDA runtime and every library allocate.
 *
 * A hook's second argument is the version at which cuGetProcAddress starts to give its form.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/charge.h"
#include "core/context.h"
#include "core/symbol.h"
#include "graphs.h"

enum { CU_OUT_OF_MEMORY = 2, CU_INVALID_DEVICE = 101, CU_NOT_FOUND = 500 };

typedef unsigned long long device_pointer;

#define THREADS_OWN_STREAM ((void *)2)

struct location {
    enum { ON_DEVICE = 1 } type;
    int id;
};

struct pool_properties {
    int allocation_type, handle_types;
    struct location location;
    unsigned char rest[72];
};

extern const struct library CUDA;
extern const struct context_meter NVML_METER;

static inline const struct card *slice_nvidia_card(const char *uuid) {
    return slice_card_by_uuid("nvidia", uuid);
}

/* Applies a hook's macro to a call and to its form in which stream 0 is the thread's own. */
#define WITH_PTSZ(macro, function, ...)                                                            \
    macro(function, __VA_ARGS__) macro(function##_ptsz, __VA_ARGS__)

/* These return 0, or the code to refuse with. Devices are numbered as this process sees them. */
int cuda_card(int device, const struct card **card);
/* Starts a charge on the current context, whose end frees the memory. */
int cuda_charge_context(struct charge *charge);
int cuda_stream_device(void *stream, int *device);

static inline int cuda_reserve(struct charge *charge, uint64_t size) {
    return charge_reserve(charge, size) ? 0 : CU_OUT_OF_MEMORY;
}

/* For a card that cuda_card has given. */
int cuda_device(const struct card *card);

/* Keeps the charge under the name if `code` is success, and cancels it if not. Returns `code`. */
#define CUDA_SETTLE(charge, code, kind, out)                                                       \
    ((code) == 0 && (out) ? charge_keep(charge, NAME(kind, *(out))) : charge_cancel(charge), (code))

/* Our own calls must not spoil a capture that another thread has open. Returns the old mode. */
enum { RELAXED_CAPTURE = 2 };
int cuda_swap_capture_mode(int mode);

/* What pools, and the memory of graphs, grow by. */
enum { POOL_STEP = 32 << 20 };
