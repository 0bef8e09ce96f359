/*
 * The front for Huawei's CANN runtime.
 *
 * A call goes from aclrtX through aclrtXImpl to rtY. Programs enter at any of the three, and which
 * steps a preloaded library can see depends on CANN's release, so all three are hooked and the
 * outermost counts.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/charge.h"
#include "core/context.h"
#include "core/symbol.h"

enum {
    RT_BAD_DEVICE = 107001,
    RT_UNSUPPORTED = 207000,
    /* The only code on which torch_npu empties its cache and tries again. */
    RT_OUT_OF_MEMORY = 207001,
};

extern const struct library CANN, DCMI;
extern const struct context_meter DCMI_METER;

static inline const struct card *slice_ascend_card(int physical_id) {
    return slice_card_by_index("ascend", physical_id);
}

bool dcmi_physical_id(uint32_t logic_id, uint32_t *physical_id);

#define CANN_HOOK(function, parameters, arguments) HOOK(function, 0, parameters, arguments)
#define CANN_AFTER(function, parameters, arguments, then)                                          \
    AFTER(function, 0, parameters, arguments, then)

/* Applies a hook's macro to an acl call and to the layer below it, which has the same shape. */
#define WITH_IMPL(macro, function, ...)                                                            \
    macro(function, __VA_ARGS__) macro(function##Impl, __VA_ARGS__)

/* For a device as this process numbers it. These return 0, or the code to refuse with. */
#define CURRENT_DEVICE INT32_MIN
int cann_card(int32_t device, const struct card **card);
int cann_reserve(struct charge *charge, int32_t device, uint64_t size);

/* `policy` is an aclrtMemMallocPolicy, or an rtMallocPolicy. */
static inline bool wants_gib_pages(int policy) {
    return (policy & 0xFF) == 6 || (policy & 0xFF) == 7;
}

/* Hooks a call that takes `size` bytes, 0 for none, and gives them a name in `*out`. */
#define CANN_ALLOCATOR(function, kind, device, size, parameters, arguments)                        \
    CANN_HOOK(function, parameters, arguments) {                                                   \
        struct charge charge = {0};                                                                \
        int code = out && (size) > 0 ? cann_reserve(&charge, device, size) : 0;                    \
        code = code ? code : REAL(function) arguments;                                             \
        if (code == 0 && out) {                                                                    \
            charge_keep(&charge, NAME(kind, *out));                                                \
        } else {                                                                                   \
            charge_cancel(&charge);                                                                \
        }                                                                                          \
        return code;                                                                               \
    }

#define CANN_RELEASER(function, kind)                                                              \
    CANN_AFTER(function, (void *held), (held), holding_release(NAME(kind, held)))
