// Health, fault codes and fault events.
#include "library.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define ROCE_LINK_DOWN 0x81078603
#define HBM_MULTI_BIT_ECC 0x80E01801
#define NETWORK_UNREACHABLE 3
#define MIN_DESCRIPTION_SIZE 48
#define MAX_EVENT_TIMEOUT_MS 30000
#define ANY (-1)

enum memory_kind { MEMORY_DDR = 0, MEMORY_HBM = 2 };
enum { FILTER_BY_CODE = 1, FILTER_BY_SEVERITY = 2 };

struct fault_kind {
    uint32_t code;
    enum dcmi_health severity;
    const char *description;
};

static const struct fault_kind fault_kinds[] = {
    {0x80E21007, DCMI_MINOR, "main supply overcurrent"},
    {ROCE_LINK_DOWN, DCMI_MINOR, "RoCE link down"},
    {0x81078605, DCMI_MINOR, "some RoCE lanes failed"},
    {0x80E20207, DCMI_MINOR, "non-fatal overheating"},
    {0x80C98008, DCMI_MAJOR, "AI Core multi-bit ECC error"},
    {0x80C98009, DCMI_MAJOR, "cube core bus error"},
    {0x80CB8009, DCMI_MAJOR, "vector core bus error"},
    {HBM_MULTI_BIT_ECC, DCMI_MAJOR, "HBM multi-bit ECC error"},
    {0x8C204E00, DCMI_MAJOR, "tsdaemon heartbeat lost"},
    {0x8C084E00, DCMI_MAJOR, "adda heartbeat lost"},
    {0x8C0A4E00, DCMI_MAJOR, "dmp_daemon heartbeat lost"},
    {0x40F84E00, DCMI_CRITICAL, "host-to-device heartbeat lost"},
    {0x80E18005, DCMI_CRITICAL, "HBM controller parity error"},
    {0x80E24E00, DCMI_CRITICAL, "power management heartbeat lost"},
    {0x80E18402, DCMI_CRITICAL, "too many HBM rows isolated"},
    {0x80E3A201, DCMI_CRITICAL, "voltage regulation failed"},
};

static struct fault_kind kind_of(uint32_t code) {
    for (size_t row = 0; row < LENGTH(fault_kinds); row++)
        if (fault_kinds[row].code == code)
            return fault_kinds[row];
    return (struct fault_kind){code, DCMI_MAJOR, "unknown fault"};
}

EXPORT int dcmi_get_device_health(int card, int position, unsigned *health) {
    if (health)
        *health = DCMI_HEALTH_UNKNOWN;
    REACH(chip, health);
    *health = DCMI_HEALTHY;
    for (int slot = 0; slot < MAX_FAULTS; slot++) {
        uint32_t code = shared_chip(chip)->faults[slot];
        if (code)
            *health = larger(*health, kind_of(code).severity);
    }
    return DCMI_OK;
}

EXPORT int dcmi_get_driver_health(unsigned *health) {
    if (!health)
        return DCMI_INVALID_PARAMETER;
    *health = DCMI_HEALTHY;
    return visible.count > 0 ? DCMI_OK : DCMI_INNER_ERROR;
}

EXPORT int dcmi_get_device_errorcode_v2(int card, int position, int *count, unsigned *codes,
                                        unsigned capacity) {
    const struct chip *chip;
    if (!count || !codes || capacity == 0)
        return DCMI_INVALID_PARAMETER;
    TRY(find_chip(card, position, &chip));
    // Unlike the other calls, this one does not tell the chip's failures from the driver's.
    if (!chip_answers(chip))
        return DCMI_INNER_ERROR;
    *count = 0;
    for (int slot = 0; slot < MAX_FAULTS; slot++) {
        uint32_t code = shared_chip(chip)->faults[slot];
        if (code && (unsigned)*count == capacity)
            return DCMI_INVALID_PARAMETER;
        if (code)
            codes[(*count)++] = code;
    }
    return DCMI_OK;
}

EXPORT int dcmi_get_device_errorcode_string(int card, int position, unsigned code, char *text,
                                            int size) {
    REACH(chip, text);
    if (size < MIN_DESCRIPTION_SIZE)
        return DCMI_INVALID_PARAMETER;
    snprintf(text, size, "%s", kind_of(code).description);
    return DCMI_OK;
}

EXPORT int dcmi_get_device_network_health(int card, int position, int *result) {
    REACH(chip, result);
    TRY(require("roce"));
    *result = chip_has_fault(chip, ROCE_LINK_DOWN) ? NETWORK_UNREACHABLE : 0;
    return DCMI_OK;
}

EXPORT int dcmi_get_device_ecc_info(int card, int position, int memory,
                                    struct dcmi_ecc_info *info) {
    REACH(chip, info);
    if (memory != MEMORY_DDR && memory != MEMORY_HBM)
        return DCMI_NOT_SUPPORTED;
    TRY(require(memory == MEMORY_HBM ? "hbm" : "ddr"));
    unsigned errors = memory == MEMORY_HBM && chip_has_fault(chip, HBM_MULTI_BIT_ECC);
    *info = (struct dcmi_ecc_info){
        .enable_flag = 1, .double_bit_error_cnt = errors, .total_double_bit_error_cnt = errors};
    return DCMI_OK;
}

struct listener {
    const struct chip *chip; // null for all
    struct dcmi_event_filter filter;
    uint32_t cursor;
    void (*callback)(struct dcmi_event *event);
};

static int start_listening(struct listener *listener, int card, int position) {
    if (visible.count == 0)
        return DCMI_INNER_ERROR;
    listener->cursor = shared->fault_count;
    return card == ANY && position == ANY ? DCMI_OK : find_chip(card, position, &listener->chip);
}

static bool wants(const struct listener *listener, const struct chip *chip,
                  struct fault_kind kind) {
    const struct dcmi_event_filter *filter = &listener->filter;
    return view_number(&visible, chip) >= 0 && (!listener->chip || listener->chip == chip) &&
           (!(filter->filter_flag & FILTER_BY_CODE) || filter->event_id == kind.code) &&
           (!(filter->filter_flag & FILTER_BY_SEVERITY) || filter->severity <= kind.severity);
}

static int next_event(struct listener *listener, uint64_t deadline, struct dcmi_event *event) {
    struct fault_event logged;
    while (fault_event_wait(&listener->cursor, deadline, &logged)) {
        const struct chip *chip = &server.chips[logged.chip];
        struct fault_kind kind = kind_of(logged.code);
        if (!wants(listener, chip, kind))
            continue;
        *event = (struct dcmi_event){0};
        event->fault.event_id = kind.code;
        event->fault.deviceid = view_number(&visible, chip);
        event->fault.severity = kind.severity;
        event->fault.assertion = logged.raised;
        event->fault.event_serial_num = event->fault.notify_serial_num = listener->cursor;
        event->fault.alarm_raised_time = logged.epoch_ms;
        snprintf(event->fault.event_name, sizeof event->fault.event_name, "%s", kind.description);
        return DCMI_OK;
    }
    return DCMI_TIMEOUT;
}

// Reports only what happens during the call.
EXPORT int dcmi_get_fault_event(int card, int position, int timeout_ms,
                                struct dcmi_event_filter filter, struct dcmi_event *event) {
    if (!event || timeout_ms < -1 || timeout_ms > MAX_EVENT_TIMEOUT_MS)
        return DCMI_INVALID_PARAMETER;
    struct listener listener = {.filter = filter};
    TRY(start_listening(&listener, card, position));
    return next_event(&listener, deadline_after(timeout_ms), event);
}

static void *deliver_events(void *argument) {
    struct listener *listener = argument;
    for (struct dcmi_event event; next_event(listener, NEVER, &event) == DCMI_OK;)
        listener->callback(&event);
    return NULL;
}

EXPORT int dcmi_subscribe_fault_event(int card, int position, struct dcmi_event_filter filter,
                                      void (*callback)(struct dcmi_event *event)) {
    if (!callback)
        return DCMI_INVALID_PARAMETER;
    struct listener listener = {.filter = filter, .callback = callback};
    TRY(start_listening(&listener, card, position));
    struct listener *kept = malloc(sizeof *kept);
    if (!kept)
        return DCMI_INNER_ERROR;
    *kept = listener;
    pthread_t thread;
    if (pthread_create(&thread, NULL, deliver_events, kept) != 0) {
        free(kept);
        return DCMI_INNER_ERROR;
    }
    pthread_detach(thread);
    return DCMI_OK;
}
