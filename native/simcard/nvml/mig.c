// MIG mode, and the devices that compute instances appear as.
#include "core/partitions.h"
#include "core/resets.h"
#include "library.h"

#include <stdio.h>

#define MAX_MIG_DEVICES 7

EXPORT int nvmlDeviceGetMigMode(nvml_device device, unsigned *current, unsigned *pending) {
    TRY(reach(device, current && pending));
    TRY(require("mig"));
    *current = division_of(device)->mig_mode;
    *pending = division_of(device)->mig_mode_pending;
    return NVML_SUCCESS;
}

// On a GPU that is in use the call succeeds, and the change waits for a reset.
EXPORT int nvmlDeviceSetMigMode(nvml_device device, unsigned mode, int *activation) {
    TRY(reach(device, mode <= 1 && activation));
    TRY(require("mig"));
    TRY(require_root());
    LOCK_SERVER();
    struct division *division = division_of(device);
    division->mig_mode_pending = mode;
    if (partition_count(device) == 0 && seats_close(device)) {
        division->mig_mode = mode;
        seats_open(device);
    }
    *activation = division->mig_mode == mode ? NVML_SUCCESS : NVML_IN_USE;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetMaxMigDeviceCount(nvml_device device, unsigned *count) {
    TRY(reach(device, count));
    *count = server_has("mig") ? MAX_MIG_DEVICES : 0;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetMigDeviceHandleByIndex(nvml_device device, unsigned index,
                                               nvml_device *found) {
    TRY(reach(device, found && index < MAX_MIG_DEVICES));
    TRY(require("mig"));
    for (int position = 0; (*found = next_open_partition(&visible, device, &position));)
        if (index-- == 0)
            return NVML_SUCCESS;
    return NVML_NOT_FOUND;
}

EXPORT int nvmlDeviceIsMigDeviceHandle(nvml_device device, unsigned *answer) {
    TRY(reach_either(device, answer));
    *answer = device->parent != NULL;
    return NVML_SUCCESS;
}

static int reach_mig_device(nvml_device device, const void *output) {
    TRY(reach_either(device, output));
    return device->parent ? NVML_SUCCESS : NVML_NOT_SUPPORTED;
}

EXPORT int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvml_device device, nvml_device *parent) {
    TRY(reach_mig_device(device, parent));
    *parent = device->parent;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetGpuInstanceId(nvml_device device, unsigned *id) {
    TRY(reach_mig_device(device, id));
    *id = device->slot;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetComputeInstanceId(nvml_device device, unsigned *id) {
    TRY(reach_mig_device(device, id));
    *id = device->compute;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetAttributes_v2(nvml_device device, struct nvml_attributes *attributes) {
    TRY(reach_mig_device(device, attributes));
    const struct partition *record = record_of(device);
    *attributes = (struct nvml_attributes){
        .multiprocessors = device->cores,
        .engines = instance_engines(device),
        .gpu_slices = record->slices,
        .compute_slices = record->computes[device->compute].slices,
        .memory_mib = device->memory_mib,
    };
    return NVML_SUCCESS;
}

static int reset(nvml_device device) {
    TRY(reach(device, true));
    TRY(require_root());
    LOCK_SERVER();
    if (chip_in_use(device))
        return NVML_IN_USE;
    chip_reset(device);
    return NVML_SUCCESS;
}

// NVML has no public call for a reset. nvidia-smi gets at one this way.
EXPORT int nvmlInternalGetExportTable(const struct nvml_private_calls **table,
                                      const void *id UNUSED) {
    static const struct nvml_private_calls calls = {reset};
    *table = &calls;
    return NVML_SUCCESS;
}
