// The binary interface of NVML, as far as the simulated driver implements it.
#pragma once

#include <stdint.h>

enum nvml_status {
    NVML_SUCCESS = 0,
    NVML_UNINITIALIZED = 1,
    NVML_INVALID_ARGUMENT = 2,
    NVML_NOT_SUPPORTED = 3,
    NVML_NOT_FOUND = 6,
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_TIMEOUT = 10,
    NVML_GPU_IS_LOST = 15,
    NVML_OUT_OF_MEMORY = 20,
    NVML_VERSION_MISMATCH = 25,
};

enum nvml_level {
    NVML_SAME_BOARD = 0,
    NVML_ONE_SWITCH = 10,
    NVML_SEVERAL_SWITCHES = 20,
    NVML_HOST_BRIDGE = 30,
    NVML_NUMA_NODE = 40,
    NVML_SYSTEM = 50,
};

enum nvml_link_end { NVML_END_GPU = 0, NVML_END_SWITCH = 2 };

#define NVML_MAX_LINKS 18
#define NVML_STRUCT_VERSION(type, version) (sizeof(type) | (version) << 24)

typedef const struct chip *nvml_device;

struct nvml_memory {
    uint64_t total, free, used;
};

struct nvml_memory_v2 {
    uint32_t version;
    uint64_t total, reserved, free, used;
};

struct nvml_utilization {
    uint32_t gpu, memory;
};

struct nvml_pci_info {
    char bus_id_legacy[16];
    uint32_t domain, bus, device, pci_device_id, pci_subsystem_id;
    char bus_id[32];
};

struct nvml_process_v1 {
    uint32_t pid;
    uint64_t used_memory;
};

struct nvml_process {
    uint32_t pid;
    uint64_t used_memory;
    uint32_t gpu_instance, compute_instance;
};

struct nvml_process_sample {
    uint32_t pid;
    uint64_t epoch_us;
    uint32_t sm, memory, encoder, decoder;
};

struct nvml_field_value {
    uint32_t field, scope;
    int64_t epoch_us, latency_us;
    uint32_t type, status;
    uint64_t value;
};

struct nvml_event {
    nvml_device device;
    uint64_t type, data;
    uint32_t gpu_instance, compute_instance;
};

// The calls that nvidia-smi makes.
int nvmlInit_v2(void);
const char *nvmlErrorString(int status);
int nvmlSystemGetDriverVersion(char *text, unsigned size);
int nvmlSystemGetCudaDriverVersion(int *version);
int nvmlSystemGetProcessName(unsigned pid, char *text, unsigned size);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device);
int nvmlDeviceGetName(nvml_device device, char *text, unsigned size);
int nvmlDeviceGetUUID(nvml_device device, char *text, unsigned size);
int nvmlDeviceGetPciInfo_v3(nvml_device device, struct nvml_pci_info *info);
int nvmlDeviceGetCudaComputeCapability(nvml_device device, int *major, int *minor);
int nvmlDeviceGetMemoryInfo_v2(nvml_device device, struct nvml_memory_v2 *memory);
int nvmlDeviceGetUtilizationRates(nvml_device device, struct nvml_utilization *rates);
int nvmlDeviceGetTemperature(nvml_device device, int sensor, unsigned *celsius);
int nvmlDeviceGetPowerUsage(nvml_device device, unsigned *milliwatts);
int nvmlDeviceGetEnforcedPowerLimit(nvml_device device, unsigned *milliwatts);
int nvmlDeviceGetFanSpeed(nvml_device device, unsigned *percent);
int nvmlDeviceGetTotalEccErrors(nvml_device device, int kind, int counter, uint64_t *count);
int nvmlDeviceGetComputeRunningProcesses_v3(nvml_device device, unsigned *count,
                                            struct nvml_process *list);
int nvmlDeviceGetTopologyCommonAncestor(nvml_device device, nvml_device other, int *level);
int nvmlDeviceGetNvLinkRemotePciInfo_v2(nvml_device device, unsigned link,
                                        struct nvml_pci_info *info);
int nvmlDeviceGetNvLinkRemoteDeviceType(nvml_device device, unsigned link, int *type);
int nvmlDeviceGetCpuAffinity(nvml_device device, unsigned words, unsigned long *set);
int nvmlDeviceGetMemoryAffinity(nvml_device device, unsigned words, unsigned long *set, int scope);
