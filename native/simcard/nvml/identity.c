// What a GPU is and how it is wired.
#include "core/partitions.h"
#include "library.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define SWITCH (-1)
#define SWITCH_COUNT 6
#define FIRST_SWITCH_BUS 0xC4
#define SWITCH_PCI_DEVICE 0x1AF1
#define WORD_BITS (sizeof(unsigned long) * CHAR_BIT)

enum architecture { VOLTA = 5, TURING = 6, AMPERE = 7 };

EXPORT int nvmlDeviceGetName(nvml_device device, char *text, unsigned size) {
    TRY(reach_either(device, text));
    return (unsigned)write_gpu_name(device, text, size) < size ? NVML_SUCCESS
                                                               : NVML_INSUFFICIENT_SIZE;
}

EXPORT int nvmlDeviceGetUUID(nvml_device device, char *text, unsigned size) {
    TRY(reach_either(device, text));
    return give_text(device->uuid, text, size);
}

EXPORT int nvmlDeviceGetMinorNumber(nvml_device device, unsigned *minor) {
    TRY(reach(device, minor));
    *minor = device->minor;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetCudaComputeCapability(nvml_device device, int *major, int *minor) {
    TRY(reach(device, major && minor));
    *major = server.compute_major;
    *minor = server.compute_minor;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetArchitecture(nvml_device device, unsigned *architecture) {
    TRY(reach(device, architecture));
    *architecture = server.compute_major == 8 ? AMPERE : server.compute_minor == 5 ? TURING : VOLTA;
    return NVML_SUCCESS;
}

static struct nvml_pci_info pci_info(unsigned bus, unsigned pci_device) {
    struct nvml_pci_info info = {.bus = bus, .pci_device_id = pci_device << 16 | server.pci_vendor};
    snprintf(info.bus_id_legacy, sizeof info.bus_id_legacy, "0000:%02X:00.0", bus & 0xFF);
    snprintf(info.bus_id, sizeof info.bus_id, "00000000:%02X:00.0", bus);
    return info;
}

EXPORT int nvmlDeviceGetPciInfo_v3(nvml_device device, struct nvml_pci_info *info) {
    TRY(reach(device, info));
    *info = pci_info(device->bus, server.pci_device);
    return NVML_SUCCESS;
}

static void set_bits(unsigned long *set, unsigned words, unsigned long first, unsigned long last) {
    for (unsigned long bit = first; bit <= last && bit / WORD_BITS < words; bit++)
        set[bit / WORD_BITS] |= 1UL << bit % WORD_BITS;
}

EXPORT int nvmlDeviceGetCpuAffinity(nvml_device device, unsigned words, unsigned long *set) {
    TRY(reach(device, set && words > 0));
    memset(set, 0, words * sizeof *set);
    unsigned long first, last;
    int length;
    for (const char *range = device->cpus;
         sscanf(range, "%lu-%lu%n", &first, &last, &length) == 2;) {
        set_bits(set, words, first, last);
        range += length + (range[length] == ',');
    }
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetMemoryAffinity(nvml_device device, unsigned words, unsigned long *set,
                                       int scope UNUSED) {
    TRY(reach(device, set && words > 0));
    memset(set, 0, words * sizeof *set);
    set_bits(set, words, device->numa, device->numa);
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetTopologyCommonAncestor(nvml_device device, nvml_device other, int *level) {
    TRY(reach(device, level));
    TRY(reach(other, true));
    if (device == other)
        *level = NVML_SAME_BOARD;
    else if (device->pcie_switch == other->pcie_switch)
        *level = NVML_ONE_SWITCH;
    else if (device->numa == other->numa)
        *level = server_has("one-host-bridge") ? NVML_HOST_BRIDGE : NVML_NUMA_NODE;
    else
        *level = NVML_SYSTEM;
    return NVML_SUCCESS;
}

// Finds the index of the GPU at the link's far end, or SWITCH.
static int follow_link(nvml_device device, unsigned link, const void *output, int *far_end) {
    TRY(reach(device, output && link < NVML_MAX_LINKS));
    const char *ends = device->nvlinks;
    for (unsigned number = 0; number <= link; number++) {
        char *rest;
        *far_end = strtol(ends, &rest, 10);
        if (rest == ends)
            return NVML_NOT_SUPPORTED;
        ends = rest;
    }
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetNvLinkState(nvml_device device, unsigned link, int *active) {
    int far_end;
    TRY(follow_link(device, link, active, &far_end));
    *active = far_end == SWITCH || !shared->chips[far_end].lost;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetNvLinkRemoteDeviceType(nvml_device device, unsigned link, int *type) {
    int far_end;
    TRY(follow_link(device, link, type, &far_end));
    *type = far_end == SWITCH ? NVML_END_SWITCH : NVML_END_GPU;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetNvLinkRemotePciInfo_v2(nvml_device device, unsigned link,
                                               struct nvml_pci_info *info) {
    int far_end;
    TRY(follow_link(device, link, info, &far_end));
    *info = far_end == SWITCH ? pci_info(FIRST_SWITCH_BUS + link % SWITCH_COUNT, SWITCH_PCI_DEVICE)
                              : pci_info(server.chips[far_end].bus, server.pci_device);
    return NVML_SUCCESS;
}

// None of the simulated GPUs has a NUMA node of its own, a fabric or a licence.
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define NOT_SUPPORTED(name, ...)                                                                   \
    EXPORT int name(nvml_device device, __VA_ARGS__) {                                             \
        TRY(reach(device, true));                                                                  \
        return NVML_NOT_SUPPORTED;                                                                 \
    }
NOT_SUPPORTED(nvmlDeviceGetNumaNodeId, unsigned *node)
NOT_SUPPORTED(nvmlDeviceGetGpuFabricInfo, void *info)
NOT_SUPPORTED(nvmlDeviceGetGpuFabricInfoV, void *info)
NOT_SUPPORTED(nvmlDeviceGetGridLicensableFeatures_v4, void *features)
NOT_SUPPORTED(nvmlDeviceGetSerial, char *text, unsigned size)

static int answer_zero(nvml_device device, unsigned *answer) {
    TRY(reach(device, answer));
    *answer = 0;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetVirtualizationMode, answer_zero); // none
ALIAS(nvmlDeviceGetComputeMode, answer_zero);        // default: any number of processes
ALIAS(nvmlDeviceGetPerformanceState, answer_zero);   // P0
ALIAS(nvmlDeviceGetPcieReplayCounter, answer_zero);
