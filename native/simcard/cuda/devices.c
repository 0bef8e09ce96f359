// Start-up and the devices' properties.
#include "core/partitions.h"
#include "library.h"

#include <stdio.h>
#include <stdlib.h>

enum attribute {
    MAX_THREADS_PER_BLOCK = 1,
    WARP_SIZE = 10,
    CLOCK_KHZ = 13,
    MULTIPROCESSORS = 16,
    COMPUTE_MODE = 20,
    CONCURRENT_KERNELS = 31,
    ECC_ENABLED = 32,
    PCI_BUS = 33,
    PCI_DEVICE = 34,
    MEMORY_CLOCK_KHZ = 36,
    MAX_THREADS_PER_MULTIPROCESSOR = 39,
    UNIFIED_ADDRESSING = 41,
    PCI_DOMAIN = 50,
    COMPUTE_MAJOR = 75,
    COMPUTE_MINOR = 76,
    MANAGED_MEMORY = 83,
    COOPERATIVE_LAUNCH = 95,
    VIRTUAL_MEMORY = 102,
    MEMORY_POOLS = 115,
};

// An item is an index or the start of a UUID. Null if it names no GPU, or several.
static const struct chip *named_by(const struct view *view, const char *item, size_t length) {
    char *end;
    unsigned long index = strtoul(item, &end, 10);
    if (end != item)
        return index < (unsigned long)view->count ? view->chips[index] : NULL;
    const struct chip *found = NULL;
    for (int number = 0; number < view->count && length > strlen("GPU-"); number++) {
        if (strncmp(view->chips[number]->uuid, item, length) != 0)
            continue;
        if (found)
            return NULL;
        found = view->chips[number];
    }
    return found;
}

// The list ends silently at its first bad item.
static int apply_visible_devices(struct view *view) {
    const char *item = getenv("CUDA_VISIBLE_DEVICES");
    if (!item)
        return CUDA_SUCCESS;
    struct view chosen = *view;
    chosen.count = 0;
    for (const struct chip *chip; (chip = named_by(view, item, strcspn(item, ",")));) {
        if (view_number(&chosen, chip) >= 0)
            return CUDA_ERROR_INVALID_DEVICE;
        chosen.chips[chosen.count++] = chip;
        item += strcspn(item, ",");
        item += *item == ',';
    }
    *view = chosen;
    return CUDA_SUCCESS;
}

// A process gets one MIG device at most, and then nothing else. Null if `uuid` starts none's.
static const struct chip *first_mig_device(const struct view *view, const char *uuid) {
    for (int number = 0; number < view->count; number++) {
        const struct chip *part;
        for (int position = 0; (part = next_open_partition(view, view->chips[number], &position));)
            if (strncmp(part->uuid, uuid, strcspn(uuid, ",")) == 0)
                return part;
    }
    return NULL;
}

static int choose_devices(struct view *view) {
    const char *wanted = getenv("CUDA_VISIBLE_DEVICES");
    bool names_mig = wanted && strncmp(wanted, "MIG-", strlen("MIG-")) == 0;
    if (!names_mig)
        TRY(apply_visible_devices(view));
    const struct chip *part = first_mig_device(view, names_mig ? wanted : "");
    int kept = 0;
    for (int number = 0; number < view->count && !part && !names_mig; number++)
        if (!chip_is_split(view->chips[number]))
            view->chips[kept++] = view->chips[number];
    if (part)
        view->chips[kept++] = part;
    view->count = kept;
    return CUDA_SUCCESS;
}

EXPORT int cuInit(unsigned flags) {
    LOCK_DRIVER();
    TRY(check(flags == 0));
    if (process.devices.count > 0)
        return CUDA_SUCCESS;
    if (!server_find("nvidia"))
        return CUDA_ERROR_NO_DEVICE;
    struct view view = view_nodes();
    if (!view.opens[NVIDIACTL] || view.count == 0)
        return CUDA_ERROR_NO_DEVICE;
    if (!view.opens[NVIDIA_UVM])
        return CUDA_ERROR_UNKNOWN;
    TRY(choose_devices(&view));
    process.devices = view;
    return view.count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

int check_initialized(void) {
    return process.devices.count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

int find_device(int ordinal, const struct chip **chip) {
    if (ordinal < 0 || ordinal >= process.devices.count)
        return CUDA_ERROR_INVALID_DEVICE;
    *chip = process.devices.chips[ordinal];
    return CUDA_SUCCESS;
}

int find_location(const struct memory_properties *properties, const struct chip **chip) {
    *chip = NULL;
    if (properties->location.type == LOCATION_DEVICE)
        return find_device(properties->location.id, chip);
    return check(properties->location.type == LOCATION_HOST ||
                 properties->location.type == LOCATION_HOST_NUMA);
}

EXPORT int cuDeviceGetCount(int *count) {
    ENTER(count);
    *count = process.devices.count;
    return CUDA_SUCCESS;
}

EXPORT int cuDeviceGet(int *device, int ordinal) {
    ENTER_DEVICE(chip, ordinal, device);
    *device = ordinal;
    return CUDA_SUCCESS;
}

EXPORT int cuDeviceGetName(char *text, int size, int device) {
    ENTER_DEVICE(chip, device, text && size > 0);
    write_gpu_name(chip, text, size);
    return CUDA_SUCCESS;
}

EXPORT int cuDeviceGetUuid(unsigned char bytes[16], int device) {
    ENTER_DEVICE(chip, device, bytes);
    const char *digits = chip->uuid + strlen("GPU");
    for (int byte = 0; byte < 16; byte++, digits += 2) {
        digits += *digits == '-';
        sscanf(digits, "%2hhx", &bytes[byte]);
    }
    return CUDA_SUCCESS;
}
ALIAS(cuDeviceGetUuid_v2, cuDeviceGetUuid);

EXPORT int cuDeviceGetPCIBusId(char *text, int size, int device) {
    ENTER_DEVICE(chip, device, text && size > 0);
    snprintf(text, size, "0000:%02X:00.0", chip->bus);
    return CUDA_SUCCESS;
}

// Less than NVML's total, by the driver's reserve.
EXPORT int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    ENTER_DEVICE(chip, device, bytes);
    *bytes = (chip->memory_mib - chip->reserved_mib) * MIB;
    return CUDA_SUCCESS;
}

// -1 for an attribute that is not simulated.
static int attribute_of(const struct chip *chip, enum attribute attribute) {
    switch (attribute) {
    case MAX_THREADS_PER_BLOCK:
        return 1024;
    case WARP_SIZE:
        return 32;
    case CLOCK_KHZ:
        return server.core_mhz * 1000;
    case MEMORY_CLOCK_KHZ:
        return server.memory_mhz * 1000;
    case MULTIPROCESSORS:
        return chip->cores;
    case MAX_THREADS_PER_MULTIPROCESSOR:
        return server.compute_major == 7 && server.compute_minor == 5 ? 1024 : 2048;
    case ECC_ENABLED:
        return server_has("ecc");
    case PCI_BUS:
        return chip->bus;
    case COMPUTE_MAJOR:
        return server.compute_major;
    case COMPUTE_MINOR:
        return server.compute_minor;
    case COMPUTE_MODE:
    case PCI_DEVICE:
    case PCI_DOMAIN:
        return 0;
    case CONCURRENT_KERNELS:
    case UNIFIED_ADDRESSING:
    case MANAGED_MEMORY:
    case COOPERATIVE_LAUNCH:
    case VIRTUAL_MEMORY:
    case MEMORY_POOLS:
        return true;
    }
    return -1;
}

EXPORT int cuDeviceGetAttribute(int *value, enum attribute attribute, int device) {
    ENTER_DEVICE(chip, device, value);
    int found = attribute_of(chip, attribute);
    TRY(check(found >= 0));
    *value = found;
    return CUDA_SUCCESS;
}
