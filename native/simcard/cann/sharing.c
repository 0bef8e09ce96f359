// Memory that is shared between processes. No list of permitted pids is kept.
#include "compute/sharing.h"
#include "library.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define KEY_SIZE 65

static ticket ticket_of(const char *key) {
    return strtoull(key, NULL, 16);
}

EXPORT int rtsIpcMemGetExportKey(const void *address, size_t size, char *key, uint32_t room,
                                 uint64_t flags UNUSED) {
    ENTER(key && room >= KEY_SIZE && is_device_range(address, size));
    ticket exported;
    TRY(export_pointer(address, &exported));
    snprintf(key, room, "%" PRIx64, exported);
    return RT_SUCCESS;
}

EXPORT int rtsIpcMemImportByKey(void **address, const char *key, uint64_t flags UNUSED) {
    ENTER_CONTEXT(context, address && key);
    TRY(import_pointer(process.primary_contexts[context->chip->index], ticket_of(key), address));
    region_at(*address)->imported_by = ticket_of(key);
    return RT_SUCCESS;
}

// The exporter calls this too, and has nothing to unmap.
EXPORT int rtsIpcMemClose(const char *key) {
    ENTER_CONTEXT(context, key && ticket_of(key));
    FOR_EACH(struct region, region,
             &process.primary_contexts[context->chip->index]->owned[REGION]) {
        if (region->imported_by == ticket_of(key))
            return close_import(region->range.base);
    }
    return RT_SUCCESS;
}

EXPORT int rtMemExportToShareableHandle(struct physical *physical, int type UNUSED,
                                        uint64_t flags UNUSED, uint64_t *shareable) {
    ENTER(shareable);
    return export_physical(physical, shareable);
}

EXPORT int rtMemImportFromShareableHandle(uint64_t shareable, int32_t device,
                                          struct physical **physical) {
    ENTER(physical);
    const struct chip *chip;
    TRY(find_device(device, &chip));
    return import_physical(shareable, physical);
}
