/* Which card a device number stands for, and the contexts that a process has on it. */
#include "compute/launch.h"
#include "core/pools.h"
#include "core/process.h"
#include "core/usage.h"
#include "cuda.h"

#define LIBRARY CUDA

static int not_found(void) {
    return CU_NOT_FOUND;
}

const struct library CUDA = {.files = {"libcuda.so.1", "libcuda.so"}, .absent = not_found};

IMPORT(cuDeviceGetUuid, (unsigned char uuid[16], int device));
IMPORT(cuDevicePrimaryCtxGetState, (int device, unsigned *flags, int *active));
IMPORT(cuCtxGetCurrent, (void **context));
IMPORT(cuCtxGetDevice, (int *device));
IMPORT(cuCtxPushCurrent_v2, (void *context));
IMPORT(cuCtxPopCurrent_v2, (void **context));
IMPORT(cuThreadExchangeStreamCaptureMode, (int *mode));
IMPORT(cuStreamGetCtx, (void *stream, void **context));

static const struct card *_Atomic card_of_device[MAX_CARDS];

/* Held while a context comes or goes, so that the books change in the driver's order. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool primary_is_charged[MAX_CARDS], has_made_contexts;

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&lock, NULL);
    for (int i = 0; i < MAX_CARDS; i++) {
        card_of_device[i] = NULL;
        primary_is_charged[i] = false;
    }
}

/* Only the UUID survives the container's renumbering and that of CUDA_VISIBLE_DEVICES. */
int cuda_card(int device, const struct card **card) {
    if (device < 0 || device >= MAX_CARDS) {
        return CU_INVALID_DEVICE;
    }
    if ((*card = card_of_device[device])) {
        return 0;
    }
    unsigned char bytes[16];
    int code = REAL(cuDeviceGetUuid)(bytes, device);
    if (code != 0) {
        return code;
    }
    char uuid[48] = "GPU", *end = uuid + 3;
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += sprintf(end, "%s%02x", starts_group ? "-" : "", bytes[i]);
    }
    if (!(*card = card_of_device[device] = slice_nvidia_card(uuid))) {
        COMPLAIN("device %d is refused: %s is not in this slice", device, uuid);
        return CU_INVALID_DEVICE;
    }
    return 0;
}

int cuda_device(const struct card *card) {
    int device = 0;
    while (device < MAX_CARDS && card_of_device[device] != card) {
        device++;
    }
    return device;
}

/* A primary context that was reset comes back by itself, with no call that we see. */
static bool adopt_primary(const struct card *card) {
    LOCKED(&lock);
    return primary_is_charged[card->position] =
               context_adopt(card, &NVML_METER, primary_context(card));
}

int cuda_charge_context(struct charge *charge) {
    void *context;
    int device, code;
    if (has_made_contexts && REAL(cuCtxGetCurrent)(&context) == 0 && context &&
        (charge->card = holding_card(NAME(CONTEXT, context)))) {
        charge->context = (uintptr_t)context;
        return 0;
    }
    /* Any other is the primary one, or a green context, whose memory is the primary one's. */
    if ((code = REAL(cuCtxGetDevice)(&device)) || (code = cuda_card(device, &charge->card))) {
        return code;
    }
    charge->context = primary_context(charge->card);
    return primary_is_charged[charge->card->position] || adopt_primary(charge->card)
               ? 0
               : CU_OUT_OF_MEMORY;
}

int cuda_stream_device(void *stream, int *device) {
    void *context;
    if (REAL(cuStreamGetCtx)(stream, &context) != 0 || REAL(cuCtxPushCurrent_v2)(context) != 0) {
        return REAL(cuCtxGetDevice)(device);
    }
    int code = REAL(cuCtxGetDevice)(device);
    REAL(cuCtxPopCurrent_v2)(&context);
    return code;
}

int cuda_swap_capture_mode(int mode) {
    REAL(cuThreadExchangeStreamCaptureMode)(&mode);
    return mode;
}

/* One call that may make a context. */
struct opening {
    const struct card *card;
    bool is_primary, is_new;
    struct new_context overhead;
};

static int begin_opening(struct opening *opening, int device) {
    int code = cuda_card(device, &opening->card);
    if (code != 0) {
        return code;
    }
    opening->is_new = !opening->is_primary || !primary_is_charged[opening->card->position];
    bool fits = !opening->is_new || context_reserve(&opening->overhead, opening->card, &NVML_METER);
    return fits ? 0 : CU_OUT_OF_MEMORY;
}

/* False if the call succeeded but must be undone. */
static bool finish_opening(struct opening *opening, int code, void **context) {
    if (!opening->is_new) {
        return true;
    }
    if (code != 0) {
        context_cancel(&opening->overhead);
        return true;
    }
    if (!opening->is_primary) {
        has_made_contexts = true;
        return context_keep(&opening->overhead, (uintptr_t)*context);
    }
    return primary_is_charged[opening->card->position] =
               context_keep(&opening->overhead, primary_context(opening->card));
}

/* Others may still hold a primary context, so the driver is asked whether it is gone. */
static void forget_ended_primaries(void) {
    for (int device = 0; device < MAX_CARDS; device++) {
        const struct card *card = card_of_device[device];
        unsigned flags;
        int active;
        if (card && primary_is_charged[card->position] &&
            REAL(cuDevicePrimaryCtxGetState)(device, &flags, &active) == 0 && !active) {
            primary_is_charged[card->position] = false;
            holding_release_context(primary_context(card));
        }
    }
}

static void forget_context(void *context) {
    if (context) {
        holding_release_context((uintptr_t)context);
    }
}

HOOK(cuDeviceTotalMem_v2, 3020, (size_t *total, int device), (total, device)) {
    const struct card *card;
    int code = REAL(cuDeviceTotalMem_v2)(total, device);
    /* The runtime asks this of every device as it starts, so another's card is no error yet. */
    if (code == 0 && cuda_card(device, &card) == 0) {
        usage_narrow(card, NULL, total);
    } else if (code == 0) {
        *total = 0;
    }
    return code;
}

#define CLOSER(function, version, parameters, arguments, then)                                     \
    HOOK(function, version, parameters, arguments) {                                               \
        LOCKED(&lock);                                                                             \
        launches_forget();                                                                         \
        int code = REAL(function) arguments;                                                       \
        if (code == 0) {                                                                           \
            then;                                                                                  \
            pools_review(false);                                                                   \
        }                                                                                          \
        return code;                                                                               \
    }

#define OPENER(function, version, primary, parameters, arguments, undo)                            \
    HOOK(function, version, parameters, arguments) {                                               \
        LOCKED(&lock);                                                                             \
        struct opening opening = {.is_primary = primary};                                          \
        int code = begin_opening(&opening, device);                                                \
        if (code == 0 && !finish_opening(&opening, code = REAL(function) arguments, context)) {    \
            undo;                                                                                  \
            return CU_OUT_OF_MEMORY;                                                               \
        }                                                                                          \
        return code;                                                                               \
    }

#define CREATOR(function, version, parameters, arguments)                                          \
    OPENER(function, version, false, parameters, arguments, REAL(cuCtxDestroy_v2)(*context))

// clang-format off
CLOSER(cuDevicePrimaryCtxRelease, 7000, (int device), (device), forget_ended_primaries())
CLOSER(cuDevicePrimaryCtxRelease_v2, 11000, (int device), (device), forget_ended_primaries())
CLOSER(cuDevicePrimaryCtxReset, 7000, (int device), (device), forget_ended_primaries())
CLOSER(cuDevicePrimaryCtxReset_v2, 11000, (int device), (device), forget_ended_primaries())
CLOSER(cuGreenCtxDestroy, 12040, (void *context), (context), forget_ended_primaries())
CLOSER(cuCtxDestroy, 2000, (void *context), (context), forget_context(context))
CLOSER(cuCtxDestroy_v2, 4000, (void *context), (context), forget_context(context))

OPENER(cuDevicePrimaryCtxRetain, 7000, true, (void **context, int device), (context, device),
       REAL(cuDevicePrimaryCtxRelease)(device))
OPENER(cuGreenCtxCreate, 12040, true,
       (void **context, void *resources, int device, unsigned flags),
       (context, resources, device, flags), REAL(cuGreenCtxDestroy)(*context))
CREATOR(cuCtxCreate_v2, 3020,
        (void **context, unsigned flags, int device), (context, flags, device))
CREATOR(cuCtxCreate_v3, 11040,
        (void **context, void *affinities, int count, unsigned flags, int device),
        (context, affinities, count, flags, device))
CREATOR(cuCtxCreate_v4, 12050,
        (void **context, void *settings, unsigned flags, int device),
        (context, settings, flags, device))
// clang-format on
