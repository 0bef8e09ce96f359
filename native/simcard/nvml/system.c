// Start-up, versions and handles.
#include "core/partitions.h"
#include "core/shared.h"
#include "library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct view visible;
static _Atomic int users;

// A library's version is in the name of its file, unless that was mounted under its SONAME.
static bool matches_kernel(void) {
    static const char stem[] = "/libnvidia-ml.so.";
    Dl_info library;
    char path[PATH_MAX];
    const char *name =
        dladdr(&visible, &library) && realpath(library.dli_fname, path) ? strstr(path, stem) : NULL;
    const char *version = name ? name + strlen(stem) : "";
    return !strchr(version, '.') || strcmp(version, server.driver_version) == 0;
}

EXPORT int nvmlInit_v2(void) {
    if (users == 0) {
        if (!server_find("nvidia"))
            return NVML_DRIVER_NOT_LOADED;
        struct view view = view_nodes();
        if (!view.opens[NVIDIACTL])
            return NVML_DRIVER_NOT_LOADED;
        if (driver_has_changed() || !matches_kernel())
            return NVML_DRIVER_MISMATCH;
        // Root makes the nodes that it lacks, also for instances that come later.
        if (is_privileged())
            memset(view.opens_partition, true, sizeof view.opens_partition);
        visible = view;
    }
    users++;
    return NVML_SUCCESS;
}
ALIAS(nvmlInit, nvmlInit_v2);

EXPORT int nvmlInitWithFlags(unsigned flags UNUSED) {
    return nvmlInit_v2();
}

EXPORT int nvmlShutdown(void) {
    if (users <= 0)
        return NVML_UNINITIALIZED;
    users--;
    return NVML_SUCCESS;
}

int check_call(bool arguments_valid) {
    if (users <= 0)
        return NVML_UNINITIALIZED;
    if (driver_has_changed())
        return NVML_DRIVER_MISMATCH;
    return arguments_valid ? NVML_SUCCESS : NVML_INVALID_ARGUMENT;
}

int reach(nvml_device device, bool arguments_valid) {
    TRY(check_call(arguments_valid && view_number(&visible, device) >= 0));
    return chip_answers(device) ? NVML_SUCCESS : NVML_GPU_IS_LOST;
}

int reach_either(nvml_device device, bool arguments_valid) {
    return reach(partition_exists(device) ? device->parent : device, arguments_valid);
}

EXPORT const char *nvmlErrorString(int status) {
    static const char *const texts[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_UNINITIALIZED] = "Uninitialized",
        [NVML_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_NOT_SUPPORTED] = "Not Supported",
        [NVML_NO_PERMISSION] = "Insufficient Permissions",
        [NVML_NOT_FOUND] = "Not Found",
        [NVML_INSUFFICIENT_SIZE] = "Insufficient Size",
        [NVML_DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [NVML_TIMEOUT] = "Timeout",
        [NVML_GPU_IS_LOST] = "GPU is lost",
        [NVML_DRIVER_MISMATCH] = "Driver/library version mismatch",
        [NVML_IN_USE] = "In use by another client",
        [NVML_OUT_OF_MEMORY] = "Insufficient Memory",
        [NVML_INSUFFICIENT_RESOURCES] = "Insufficient Resources",
        [NVML_VERSION_MISMATCH] = "Argument Version Mismatch",
    };
    return (unsigned)status < LENGTH(texts) && texts[status] ? texts[status] : "Unknown Error";
}

EXPORT int nvmlSystemGetDriverVersion(char *text, unsigned size) {
    TRY(check_call(text));
    return give_text(server.driver_version, text, size);
}

EXPORT int nvmlSystemGetNVMLVersion(char *text, unsigned size) {
    TRY(check_call(text));
    char version[64];
    snprintf(version, sizeof version, "%d.%s", server.cuda_version / 1000, server.driver_version);
    return give_text(version, text, size);
}

EXPORT int nvmlSystemGetCudaDriverVersion(int *version) {
    TRY(check_call(version));
    *version = server.cuda_version;
    return NVML_SUCCESS;
}
ALIAS(nvmlSystemGetCudaDriverVersion_v2, nvmlSystemGetCudaDriverVersion);

EXPORT int nvmlSystemGetProcessName(unsigned pid, char *text, unsigned size) {
    TRY(check_call(text && size > 0));
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/cmdline", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return NVML_NOT_FOUND;
    text[fread(text, 1, size - 1, file)] = '\0';
    fclose(file);
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetCount_v2(unsigned *count) {
    TRY(check_call(count));
    *count = visible.count;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

EXPORT int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device) {
    TRY(check_call(device && index < (unsigned)visible.count));
    TRY(reach(visible.chips[index], true));
    *device = visible.chips[index];
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

EXPORT int nvmlDeviceGetHandleByUUID(const char *uuid, nvml_device *device) {
    TRY(check_call(uuid && device));
    // For this call nvml.h says "if any GPU has fallen off the bus".
    for (int index = 0; index < visible.count; index++)
        if (shared_chip(visible.chips[index])->lost)
            return NVML_GPU_IS_LOST;
    for (int index = 0; index < visible.count; index++) {
        const struct chip *chip = visible.chips[index];
        if (strcmp(chip->uuid, uuid) == 0)
            return nvmlDeviceGetHandleByIndex_v2(index, device);
        for (int position = 0;
             uuid[0] == 'M' && (*device = next_open_partition(&visible, chip, &position));)
            if (strcmp((*device)->uuid, uuid) == 0)
                return reach(chip, true);
    }
    return NVML_NOT_FOUND;
}

EXPORT int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvml_device *device) {
    unsigned domain, bus, slot;
    TRY(check_call(bus_id && device && sscanf(bus_id, "%x:%x:%x", &domain, &bus, &slot) == 3));
    for (int index = 0; index < visible.count; index++)
        if (domain == 0 && (int)bus == visible.chips[index]->bus && slot == 0)
            return nvmlDeviceGetHandleByIndex_v2(index, device);
    return NVML_NOT_FOUND;
}

EXPORT int nvmlDeviceGetIndex(nvml_device device, unsigned *index) {
    TRY(reach(device, index));
    *index = view_number(&visible, device);
    return NVML_SUCCESS;
}
