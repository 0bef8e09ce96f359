/* The driver's management library: what each process holds, and what nvidia-smi shows. */
#include "core/bytes.h"
#include "core/usage.h"
#include "cuda.h"

#define LIBRARY NVML

enum { FUNCTION_NOT_FOUND = 13 };

struct nvml_process {
    unsigned pid;
    uint64_t bytes;
    unsigned gpu_instance, compute_instance;
};

struct nvml_memory {
    uint64_t total, free, used;
};

struct nvml_memory_v2 {
    unsigned version;
    uint64_t total, reserved, free, used;
};

static int not_found(void) {
    return FUNCTION_NOT_FOUND;
}

static const struct library NVML = {
    .files = {"libnvidia-ml.so.1"},
    .load_if_absent = true,
    .absent = not_found,
};

IMPORT(nvmlInit_v2, (void));
IMPORT(nvmlShutdown, (void));
IMPORT(nvmlDeviceGetHandleByUUID, (const char *uuid, void **device));
IMPORT(nvmlDeviceGetUUID, (void *device, char *uuid, unsigned size));
IMPORT(nvmlDeviceGetComputeRunningProcesses_v2,
       (void *device, unsigned *count, struct nvml_process *list));

static bool list_processes(const struct card *card, struct process_list *list) {
    struct nvml_process processes[MAX_LISTED_PROCESSES];
    unsigned count = MAX_LISTED_PROCESSES;
    void *device;
    if (REAL(nvmlInit_v2)() != 0) {
        return false;
    }
    bool listed = REAL(nvmlDeviceGetHandleByUUID)(card->uuid, &device) == 0 &&
                  REAL(nvmlDeviceGetComputeRunningProcesses_v2)(device, &count, processes) == 0;
    REAL(nvmlShutdown)();
    for (list->count = 0; listed && list->count < (int)count; list->count++) {
        struct nvml_process process = processes[list->count];
        list->processes[list->count] = (struct listed_process){process.pid, process.bytes};
    }
    return listed;
}

const struct context_meter NVML_METER = {list_processes, .assumed_bytes = 640 * MIB};

/* Null for a card that is not the tenant's. */
static const struct card *show_slice(void *device, uint64_t *total, uint64_t *free,
                                     uint64_t *used) {
    char uuid[MAX_UUID_LENGTH + 1];
    const struct card *card;
    if (REAL(nvmlDeviceGetUUID)(device, uuid, sizeof uuid) != 0 ||
        !(card = slice_nvidia_card(uuid))) {
        return NULL;
    }
    usage_narrow(card, free, total);
    *used = *total - smaller(*free, *total);
    return card;
}

AFTER(nvmlDeviceGetMemoryInfo, 0, (void *device, struct nvml_memory *memory), (device, memory),
      show_slice(device, &memory->total, &memory->free, &memory->used))

/* On an oversubscribed card, the part of the slice that neighbours hold shows as reserved. */
HOOK(nvmlDeviceGetMemoryInfo_v2, 0, (void *device, struct nvml_memory_v2 *memory),
     (device, memory)) {
    const struct card *card;
    int code = REAL(nvmlDeviceGetMemoryInfo_v2)(device, memory);
    if (code == 0 && (card = show_slice(device, &memory->total, &memory->free, &memory->used))) {
        memory->reserved = memory->used - smaller(usage_bytes(card), memory->used);
        memory->used -= memory->reserved;
    }
    return code;
}
