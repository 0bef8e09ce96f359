// Devices and contexts.
#include "compute/physical.h"
#include "library.h"

#include <ctype.h>
#include <stdlib.h>

const struct error_codes errors = {
    .bad_argument = RT_PARAM_INVALID,
    .bad_handle = RT_INVALID_HANDLE,
    .no_context = RT_CONTEXT_NULL,
    .out_of_memory = RT_OUT_OF_MEMORY,
    .chip_occupied = RT_DEVICE_SETUP_ERROR,
    .chip_lost = RT_LOST_HEARTBEAT,
    .not_ready = RT_EVENT_NOT_COMPLETE,
    .timed_out = RT_STREAM_SYNC_TIMEOUT,
    .not_supported = RT_NOT_SUPPORTED,
    .bad_timestamp = RT_EVENT_TIMESTAMP_INVALID,
    .already_capturing = RT_STREAM_CAPTURED,
    .not_capturing = RT_STREAM_NOT_CAPTURED,
    .capturing_stream = RT_STREAM_CAPTURED,
    .unsafe_during_capture = RT_CAPTURE_MODE_NOT_SUPPORTED,
    .capture_invalidated = RT_CAPTURE_INVALIDATED,
    .capture_merge = RT_CAPTURE_CONFLICT,
    .capture_unmatched = RT_CAPTURE_UNMATCHED,
    .capture_unjoined = RT_STREAM_UNJOINED,
    .capture_isolation = RT_CAPTURE_DEPENDENCY,
    .capture_implicit = RT_CAPTURE_IMPLICIT,
    .capture_wrong_thread = RT_CAPTURE_WRONG_THREAD,
    .captured_event = RT_EVENT_CAPTURED,
};

// Logic ids in ascending order. The list ends silently at its first bad item.
static void apply_visible_devices(struct view *view) {
    char *item = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (!item)
        return;
    struct view chosen = {0};
    for (long previous = -1; isdigit((unsigned char)*item); item += *item == ',') {
        long logic_id = strtol(item, &item, 10);
        if (logic_id <= previous || logic_id >= view->count || (*item && *item != ','))
            break;
        chosen.chips[chosen.count++] = view->chips[logic_id];
        previous = logic_id;
    }
    *view = chosen;
}

static int start(void) {
    if (process.devices.count > 0)
        return RT_SUCCESS;
    if (!server_find("ascend"))
        return RT_DRIVER_ERROR;
    struct view view = view_nodes();
    if (!view.opens[DAVINCI_MANAGER] || !view.opens[DEVMM_SVM] || !view.opens[HISI_HDC])
        return RT_DRIVER_ERROR;
    apply_visible_devices(&view);
    process.devices = view;
    return view.count > 0 ? RT_SUCCESS : RT_NO_DEVICE;
}

int find_device(int32_t device, const struct chip **chip) {
    TRY(start());
    if (device < 0 || device >= process.devices.count)
        return RT_INVALID_DEVICE_ID;
    *chip = process.devices.chips[device];
    return RT_SUCCESS;
}

#define ENTER_DEVICE(chip, arguments_valid)                                                        \
    ENTER(arguments_valid);                                                                        \
    const struct chip *chip;                                                                       \
    TRY(find_device(device, &chip))

EXPORT int rtGetDeviceCount(int32_t *count) {
    ENTER(count);
    int status = start();
    *count = process.devices.count;
    return status;
}

EXPORT int rtGetSocVersion(char *text, uint32_t size) {
    ENTER(text);
    TRY(start());
    TRY(check(size > strlen(server.soc_name)));
    strcpy(text, server.soc_name);
    return RT_SUCCESS;
}

EXPORT int rtSetDevice(int32_t device) {
    ENTER_DEVICE(chip, true);
    return primary_retain(chip, &current_context);
}
ALIAS(rtsSetDevice, rtSetDevice);
ALIAS(rtSetDeviceEx, rtSetDevice);

EXPORT int rtSetDeviceV2(int32_t device, int die_mode UNUSED) {
    return rtSetDevice(device);
}

EXPORT int rtGetDevicePhyIdByIndex(uint32_t device, uint32_t *physical_id) {
    ENTER_DEVICE(chip, physical_id);
    *physical_id = chip->index;
    return RT_SUCCESS;
}

EXPORT int rtsDeviceGetInfo(uint32_t device, int attribute, int64_t *value) {
    enum { AI_CORES = 101, TOTAL_MEMORY = 301 };
    ENTER_DEVICE(chip, value);
    if (attribute != AI_CORES && attribute != TOTAL_MEMORY)
        return RT_NOT_SUPPORTED;
    *value = attribute == AI_CORES ? chip->cores
                                   : (int64_t)((chip->memory_mib - chip->reserved_mib) * MIB);
    return RT_SUCCESS;
}

EXPORT int rtGetDevice(int32_t *device) {
    ENTER_CONTEXT(context, device);
    *device = view_number(&process.devices, context->chip);
    return RT_SUCCESS;
}

#define DESTROY_THOSE_ON(closed, type, kind)                                                       \
    for (struct object *next = LIST_FIRST(&process.owned[kind]); next;) {                          \
        type *each = (type *)next;                                                                 \
        next = LIST_NEXT(next, siblings);                                                          \
        if (each->chip == closed)                                                                  \
            object_destroy(each);                                                                  \
    }

// The contexts that the program made go with the device's own, and so does all memory.
static void close_device(const struct chip *chip) {
    DESTROY_THOSE_ON(chip, struct region, REGION)
    DESTROY_THOSE_ON(chip, struct physical, PHYSICAL)
    DESTROY_THOSE_ON(chip, struct pool, POOL)
    for (struct object *next = LIST_FIRST(&process.owned[CONTEXT]); next;) {
        struct context *context = (struct context *)next;
        next = LIST_NEXT(next, siblings);
        if (context->chip == chip && context != process.primary_contexts[chip->index])
            object_destroy(context);
    }
    process.primary_users[chip->index] = 0;
    primary_reset(chip);
}

static int release_device(const struct chip *chip) {
    if (process.primary_users[chip->index] != 1)
        return primary_release(chip);
    close_device(chip);
    return RT_SUCCESS;
}

// Undoes one rtSetDevice. The last one frees all that the process holds on the device.
EXPORT int rtDeviceReset(int32_t device) {
    ENTER_DEVICE(chip, true);
    return release_device(chip);
}
ALIAS(rtDeviceResetEx, rtDeviceReset);
ALIAS(rtsResetDevice, rtDeviceReset);

EXPORT int rtDeviceResetForce(int32_t device) {
    ENTER_DEVICE(chip, true);
    close_device(chip);
    return RT_SUCCESS;
}
ALIAS(rtsDeviceResetForce, rtDeviceResetForce);

EXPORT int rtDeviceSynchronizeWithTimeout(int32_t timeout_ms) {
    ENTER_CONTEXT(context, timeout_ms >= -1);
    return context_synchronize(context, deadline_after(timeout_ms));
}

EXPORT int rtDeviceSynchronize(void) {
    return rtDeviceSynchronizeWithTimeout(-1);
}

// Opening the device is what costs memory. A further context is free.
EXPORT int rtCtxCreateEx(struct context **context, uint32_t flags UNUSED, int32_t device) {
    ENTER_DEVICE(chip, context);
    struct context *primary;
    TRY(primary_retain(chip, &primary));
    int status = context_create(chip, 0, context);
    if (status == RT_SUCCESS)
        current_context = *context;
    else
        release_device(chip);
    return status;
}
ALIAS(rtCtxCreate, rtCtxCreateEx);

EXPORT int rtCtxCreateV2(struct context **context, uint32_t flags, int32_t device,
                         int die_mode UNUSED) {
    return rtCtxCreateEx(context, flags, device);
}

EXPORT int rtsCtxCreate(struct context **context, uint64_t flags, int32_t device) {
    TRY(check(flags == 0));
    return rtCtxCreateEx(context, 0, device);
}

EXPORT int rtCtxDestroyEx(struct context *context) {
    ENTER(object_find(context, CONTEXT) &&
          context != process.primary_contexts[context->chip->index]);
    const struct chip *chip = context->chip;
    object_destroy(context);
    return release_device(chip);
}
ALIAS(rtCtxDestroy, rtCtxDestroyEx);
ALIAS(rtsCtxDestroy, rtCtxDestroyEx);

EXPORT int rtCtxGetCurrent(struct context **current) {
    ENTER_CONTEXT(context, current);
    *current = context;
    return RT_SUCCESS;
}

EXPORT int rtCtxSetCurrent(struct context *context) {
    ENTER(true);
    if (!object_find(context, CONTEXT))
        return RT_CONTEXT_NULL;
    current_context = context;
    return RT_SUCCESS;
}
