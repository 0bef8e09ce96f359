// Xid events, and the counters that some Xids leave behind.
#include "library.h"

#include <stdlib.h>

enum xid { XID_DOUBLE_BIT_ECC = 48, XID_ROW_REMAP_PENDING = 63, XID_ROW_REMAP_FAILED = 64 };
enum event_type { EVENT_SINGLE_BIT_ECC = 0x1, EVENT_DOUBLE_BIT_ECC = 0x2, EVENT_XID = 0x8 };
enum ecc_error { ECC_CORRECTED, ECC_UNCORRECTED };

struct event_set {
    uint32_t cursor;
    bool wants_xids[MAX_CHIPS];
};

EXPORT int nvmlDeviceGetEccMode(nvml_device device, int *current, int *pending) {
    TRY(reach(device, current && pending));
    TRY(require("ecc"));
    *current = *pending = 1;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetTotalEccErrors(nvml_device device, int kind, int counter UNUSED,
                                       uint64_t *count) {
    TRY(reach(device, count));
    TRY(require("ecc"));
    *count = kind == ECC_UNCORRECTED && chip_has_fault(device, XID_DOUBLE_BIT_ECC);
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetRemappedRows(nvml_device device, unsigned *correctable,
                                     unsigned *uncorrectable, unsigned *pending, unsigned *failed) {
    TRY(reach(device, correctable && uncorrectable && pending && failed));
    TRY(require("row-remapping"));
    *correctable = 0;
    *uncorrectable = *pending = chip_has_fault(device, XID_ROW_REMAP_PENDING);
    *failed = chip_has_fault(device, XID_ROW_REMAP_FAILED);
    return NVML_SUCCESS;
}

static uint64_t supported_events(void) {
    return EVENT_XID | (server_has("ecc") ? EVENT_SINGLE_BIT_ECC | EVENT_DOUBLE_BIT_ECC : 0);
}

EXPORT int nvmlDeviceGetSupportedEventTypes(nvml_device device, uint64_t *types) {
    TRY(reach(device, types));
    *types = supported_events();
    return NVML_SUCCESS;
}

EXPORT int nvmlEventSetCreate(struct event_set **set) {
    TRY(check_call(set));
    if (!(*set = calloc(1, sizeof **set)))
        return NVML_OUT_OF_MEMORY;
    (*set)->cursor = shared->fault_count;
    return NVML_SUCCESS;
}

EXPORT int nvmlEventSetFree(struct event_set *set) {
    TRY(check_call(set));
    free(set);
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceRegisterEvents(nvml_device device, uint64_t types, struct event_set *set) {
    TRY(reach(device, set));
    if (types & ~supported_events())
        return NVML_NOT_SUPPORTED;
    set->wants_xids[device->index] |= (types & EVENT_XID) != 0;
    return NVML_SUCCESS;
}

// NVML has no event for a recovery.
EXPORT int nvmlEventSetWait_v2(struct event_set *set, struct nvml_event *event,
                               unsigned timeout_ms) {
    TRY(check_call(set && event));
    uint64_t deadline = deadline_after(timeout_ms);
    for (struct fault_event logged; fault_event_wait(&set->cursor, deadline, &logged);) {
        if (logged.raised && set->wants_xids[logged.chip]) {
            *event = (struct nvml_event){&server.chips[logged.chip], EVENT_XID, logged.code,
                                         NO_INSTANCE, NO_INSTANCE};
            return NVML_SUCCESS;
        }
    }
    return NVML_TIMEOUT;
}
