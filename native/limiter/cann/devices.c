/* Which chip a device number stands for, and what it costs a process to have the chip open. */
#include <stdlib.h>
#include <string.h>

#include "cann.h"
#include "compute/launch.h"
#include "core/decimal.h"
#include "core/pools.h"
#include "core/process.h"

#define LIBRARY CANN

static int unsupported(void) {
    return RT_UNSUPPORTED;
}

const struct library CANN = {
    .files = {"libascendcl.so", "libacl_rt.so", "libacl_rt_impl.so", "libruntime.so"},
    .absent = unsupported,
};

IMPORT(rtGetDevice, (int32_t *device));
/* Undoes both renumberings: the container's, and that of ASCEND_RT_VISIBLE_DEVICES. */
IMPORT(rtGetDevicePhyIdByIndex, (uint32_t device, uint32_t *physical_id));

static const struct card *_Atomic card_of_device[MAX_CARDS];

/* The runtime counts references too, and closes the chip when the last one goes. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct references {
    unsigned selections, contexts;
} references[MAX_CARDS];
static _Atomic bool is_charged[MAX_CARDS];

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&lock, NULL);
    for (int i = 0; i < MAX_CARDS; i++) {
        card_of_device[i] = NULL;
        references[i] = (struct references){0};
        is_charged[i] = false;
    }
}

/* -1 if there is no such device. The variable lists logic ids, which become devices 0, 1, ... */
static int logic_id_of(int32_t device) {
    const char *item = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (!item || !*item) {
        return device;
    }
    for (int skipped = 0; item && skipped < device; skipped++) {
        item = strchr(item, ',');
        item += item != NULL;
    }
    return item ? decimal(item, strcspn(item, ",")) : -1;
}

/* The runtime's own answer comes first: the variable may have changed since it was read. */
static int identify(int32_t device, uint32_t *physical_id) {
    int code = REAL(rtGetDevicePhyIdByIndex)(device, physical_id);
    if (code != RT_UNSUPPORTED) {
        return code;
    }
    int logic_id = logic_id_of(device);
    if (logic_id < 0 || !dcmi_physical_id(logic_id, physical_id)) {
        COMPLAIN("device %d is refused: neither CANN nor DCMI says which chip it is", device);
        return RT_BAD_DEVICE;
    }
    return 0;
}

int cann_card(int32_t device, const struct card **card) {
    int code = device == CURRENT_DEVICE ? REAL(rtGetDevice)(&device) : 0;
    if (code != 0 || device < 0 || device >= MAX_CARDS) {
        return code ? code : RT_BAD_DEVICE;
    }
    if ((*card = card_of_device[device])) {
        return 0;
    }
    uint32_t physical_id;
    if ((code = identify(device, &physical_id))) {
        return code;
    }
    if (!(*card = card_of_device[device] = slice_ascend_card((int)physical_id))) {
        COMPLAIN("device %d is refused: chip %u is not in this slice", device, physical_id);
        return RT_BAD_DEVICE;
    }
    return 0;
}

/* A default device is opened with no call that we see. */
static bool adopt(const struct card *card) {
    LOCKED(&lock);
    return is_charged[card->position] = context_adopt(card, &DCMI_METER, primary_context(card));
}

int cann_reserve(struct charge *charge, int32_t device, uint64_t size) {
    int code = cann_card(device, &charge->card);
    if (code != 0) {
        return code;
    }
    charge->context = primary_context(charge->card);
    bool fits =
        (is_charged[charge->card->position] || adopt(charge->card)) && charge_reserve(charge, size);
    return fits ? 0 : RT_OUT_OF_MEMORY;
}

/* One call that opens a chip, by selecting it or by making a context on it. */
struct opening {
    const struct card *card;
    bool is_first;
    struct new_context overhead;
};

static int begin_opening(struct opening *opening, int32_t device) {
    int code = cann_card(device, &opening->card);
    if (code != 0) {
        return code;
    }
    opening->is_first = !is_charged[opening->card->position];
    bool fits =
        !opening->is_first || context_reserve(&opening->overhead, opening->card, &DCMI_METER);
    return fits ? 0 : RT_OUT_OF_MEMORY;
}

/* False if the call succeeded but must be undone. `context` is null for a selection. */
static bool finish_opening(struct opening *opening, int code, void **context) {
    const struct card *card = opening->card;
    if (code != 0) {
        if (opening->is_first) {
            context_cancel(&opening->overhead);
        }
        return true;
    }
    if (opening->is_first && !context_keep(&opening->overhead, primary_context(card))) {
        return false;
    }
    is_charged[card->position] = true;
    if (context) {
        references[card->position].contexts++;
        struct holding holding = {NAME(CONTEXT, *context), card, .context = primary_context(card)};
        holding_add(holding, NAME(NOTHING, 0));
    } else {
        references[card->position].selections++;
    }
    return true;
}

static void close_if_unused(const struct card *card) {
    struct references left = references[card->position];
    if (left.selections == 0 && left.contexts == 0) {
        is_charged[card->position] = false;
        pools_forget(primary_context(card));
        holding_release_context(primary_context(card));
    }
}

static void note_reset(int32_t device, bool forced) {
    const struct card *card = device >= 0 && device < MAX_CARDS ? card_of_device[device] : NULL;
    if (!card) {
        return;
    }
    struct references *left = &references[card->position];
    if (forced) {
        *left = (struct references){0};
    } else if (left->selections > 0) {
        left->selections--;
    }
    close_if_unused(card);
}

static void note_destruction(void *context) {
    const struct card *card = holding_card(NAME(CONTEXT, context));
    if (card) {
        holding_release(NAME(CONTEXT, context));
        references[card->position].contexts--;
        close_if_unused(card);
    }
}

#define CLOSER(function, parameters, arguments, then)                                              \
    CANN_HOOK(function, parameters, arguments) {                                                   \
        LOCKED(&lock);                                                                             \
        launches_forget();                                                                         \
        int code = REAL(function) arguments;                                                       \
        if (code == 0) {                                                                           \
            then;                                                                                  \
        }                                                                                          \
        return code;                                                                               \
    }
#define RESETTER(function, forced)                                                                 \
    CLOSER(function, (int32_t device), (device), note_reset(device, forced))
#define DESTROYER(function, parameters)                                                            \
    CLOSER(function, parameters, (context), note_destruction(context))

#define OPENER(function, parameters, arguments, context, undo)                                     \
    CANN_HOOK(function, parameters, arguments) {                                                   \
        LOCKED(&lock);                                                                             \
        struct opening opening;                                                                    \
        int code = begin_opening(&opening, device);                                                \
        if (code == 0 && !finish_opening(&opening, code = REAL(function) arguments, context)) {    \
            undo;                                                                                  \
            return RT_OUT_OF_MEMORY;                                                               \
        }                                                                                          \
        return code;                                                                               \
    }
#define SELECTOR(function, reset)                                                                  \
    OPENER(function, (int32_t device), (device), NULL, REAL(reset)(device))
#define CREATOR(function, destroy, parameters, arguments)                                          \
    OPENER(function, parameters, arguments, context, REAL(destroy)(*context))

// clang-format off
WITH_IMPL(RESETTER, aclrtResetDevice, false)
WITH_IMPL(RESETTER, aclrtResetDeviceForce, true)
RESETTER(rtDeviceReset, false)
RESETTER(rtDeviceResetEx, false)
RESETTER(rtDeviceResetForce, true)
RESETTER(rtsResetDevice, false)
RESETTER(rtsDeviceResetForce, true)

WITH_IMPL(DESTROYER, aclrtDestroyContext, (void *context))
DESTROYER(rtCtxDestroy, (void *context))
DESTROYER(rtCtxDestroyEx, (void *context))
DESTROYER(rtsCtxDestroy, (void *context))

WITH_IMPL(SELECTOR, aclrtSetDevice, rtDeviceReset)
SELECTOR(rtSetDevice, rtDeviceReset)
SELECTOR(rtSetDeviceEx, rtDeviceResetEx)
SELECTOR(rtsSetDevice, rtDeviceReset)
OPENER(rtSetDeviceV2, (int32_t device, int mode), (device, mode), NULL, REAL(rtDeviceReset)(device))

WITH_IMPL(CREATOR, aclrtCreateContext, rtCtxDestroyEx,
          (void **context, int32_t device), (context, device))
CREATOR(rtCtxCreate, rtCtxDestroy,
        (void **context, uint32_t flags, int32_t device), (context, flags, device))
CREATOR(rtCtxCreateEx, rtCtxDestroyEx,
        (void **context, uint32_t flags, int32_t device), (context, flags, device))
CREATOR(rtCtxCreateV2, rtCtxDestroy,
        (void **context, uint32_t flags, int32_t device, int mode), (context, flags, device, mode))
CREATOR(rtsCtxCreate, rtsCtxDestroy,
        (void **context, uint64_t flags, int32_t device), (context, flags, device))
// clang-format on
