// The binary interface of NVML, as far as the simulated driver implements it.
#pragma once

#include <stdint.h>

enum nvml_status {
    NVML_SUCCESS = 0,
    NVML_UNINITIALIZED = 1,
    NVML_INVALID_ARGUMENT = 2,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_NOT_FOUND = 6,
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_TIMEOUT = 10,
    NVML_GPU_IS_LOST = 15,
    NVML_DRIVER_MISMATCH = 18,
    NVML_IN_USE = 19,
    NVML_OUT_OF_MEMORY = 20,
    NVML_INSUFFICIENT_RESOURCES = 23,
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

// A GPU instance or a compute instance.
typedef const struct chip *nvml_instance;

struct nvml_engines {
    uint32_t copy, decoder, encoder, jpeg, ofa;
};

struct nvml_attributes {
    uint32_t multiprocessors;
    struct nvml_engines engines;
    uint32_t gpu_slices, compute_slices;
    uint64_t memory_mib;
};

struct nvml_profile {
    uint32_t id, peer_to_peer, slices, most, multiprocessors;
    struct nvml_engines engines;
    uint64_t memory_mib;
};

struct nvml_profile_v2 {
    uint32_t version, id, peer_to_peer, slices, most, multiprocessors;
    struct nvml_engines engines;
    uint64_t memory_mib;
    char name[96];
};

struct nvml_compute_profile {
    uint32_t id, slices, most, multiprocessors;
    struct nvml_engines engines;
};

struct nvml_placement {
    uint32_t start, size;
};

struct nvml_instance_info {
    nvml_device device;
    uint32_t id, profile_id;
    struct nvml_placement placement;
};

// The real table's layout is not published. This one is the simulation's own.
struct nvml_private_calls {
    int (*reset)(nvml_device device);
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
int nvmlInternalGetExportTable(const struct nvml_private_calls **table, const void *id);
int nvmlDeviceGetMigMode(nvml_device device, unsigned *current, unsigned *pending);
int nvmlDeviceSetMigMode(nvml_device device, unsigned mode, int *activation);
int nvmlDeviceGetMigDeviceHandleByIndex(nvml_device device, unsigned index, nvml_device *found);
int nvmlDeviceGetGpuInstanceProfileInfo(nvml_device device, unsigned number,
                                        struct nvml_profile *info);
int nvmlDeviceGetGpuInstanceProfileInfoV(nvml_device device, unsigned number,
                                         struct nvml_profile_v2 *info);
int nvmlDeviceGetGpuInstanceRemainingCapacity(nvml_device device, unsigned id, unsigned *count);
int nvmlDeviceCreateGpuInstance(nvml_device device, unsigned id, nvml_instance *instance);
int nvmlDeviceCreateGpuInstanceWithPlacement(nvml_device device, unsigned id,
                                             const struct nvml_placement *placement,
                                             nvml_instance *instance);
int nvmlDeviceGetGpuInstanceById(nvml_device device, unsigned id, nvml_instance *instance);
int nvmlGpuInstanceGetInfo(nvml_instance instance, struct nvml_instance_info *info);
int nvmlGpuInstanceDestroy(nvml_instance instance);
int nvmlGpuInstanceGetComputeInstanceProfileInfo(nvml_instance instance, unsigned number,
                                                 unsigned engine_profile,
                                                 struct nvml_compute_profile *info);
int nvmlGpuInstanceCreateComputeInstance(nvml_instance instance, unsigned id, nvml_instance *made);
int nvmlGpuInstanceGetComputeInstanceById(nvml_instance instance, unsigned id,
                                          nvml_instance *compute);
int nvmlComputeInstanceDestroy(nvml_instance compute);
int nvmlDeviceGetGpuInstancePossiblePlacements_v2(nvml_device device, unsigned id,
                                                  struct nvml_placement *list, unsigned *count);
