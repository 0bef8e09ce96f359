/* Preloaded behind the limiter, this gives a driver one habit that the simulated ones lack. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

struct dcmi_process {
    int pid;
    uint64_t bytes;
};

struct nvml_process {
    int pid;
    uint64_t bytes, instances;
};

#define REAL(library, function) ((typeof(&function))dlsym(dlopen(library, RTLD_NOW), #function))

#ifdef LISTED_PID
int dcmi_get_device_resource_info(int board, int chip, struct dcmi_process *list, int *count) {
    int code = REAL("libdcmi.so", dcmi_get_device_resource_info)(board, chip, list, count);
    for (int i = 0; code == 0 && i < *count; i++) {
        int pid = list[i].pid;
        list[i].pid = LISTED_PID;
    }
    return code;
}

int nvmlDeviceGetComputeRunningProcesses_v2(void *device, int *count, struct nvml_process *list) {
    int code =
        REAL("libnvidia-ml.so.1", nvmlDeviceGetComputeRunningProcesses_v2)(device, count, list);
    for (int i = 0; code == 0 && i < *count; i++) {
        int pid = list[i].pid;
        list[i].pid = LISTED_PID;
    }
    return code;
}
#endif

#ifdef TELLS_OF_STARTS
int dcmi_init(void) {
    fputs("dcmi_init\n", stderr);
    return REAL("libdcmi.so", dcmi_init)();
}
#endif

#ifdef NO_PHYSICAL_IDS
int rtGetDevicePhyIdByIndex(uint32_t device, uint32_t *physical_id) {
    return 207000;
}
#endif

/* All of a pool's memory looks idle and none of it serves, as if it were in pieces too small. */
#ifdef SCATTERED_POOLS
enum { USED_BYTES = 7 };

int cuMemPoolGetAttribute(void *pool, int attribute, uint64_t *bytes) {
    *bytes = 0;
    return attribute == USED_BYTES
               ? 0
               : REAL("libcuda.so.1", cuMemPoolGetAttribute)(pool, attribute, bytes);
}

int rtMemPoolGetAttr(void *pool, int attribute, uint64_t *bytes) {
    *bytes = 0;
    return attribute == USED_BYTES
               ? 0
               : REAL("libruntime.so", rtMemPoolGetAttr)(pool, attribute, bytes);
}
#endif
