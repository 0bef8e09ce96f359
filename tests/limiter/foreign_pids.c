/* Preloaded behind the limiter, this lists each process under the pid SHOWN, as in a container. */
#include <dlfcn.h>
#include <stdint.h>

struct dcmi_process {
    int pid;
    uint64_t bytes;
};

struct nvml_process {
    int pid;
    uint64_t bytes, instances;
};

#define REAL(library, function) ((typeof(&function))dlsym(dlopen(library, RTLD_NOW), #function))

int dcmi_get_device_resource_info(int board, int chip, struct dcmi_process *list, int *count) {
    int code = REAL("libdcmi.so", dcmi_get_device_resource_info)(board, chip, list, count);
    for (int i = 0; code == 0 && i < *count; i++) {
        int pid = list[i].pid;
        list[i].pid = SHOWN;
    }
    return code;
}

int nvmlDeviceGetComputeRunningProcesses_v2(void *device, int *count, struct nvml_process *list) {
    int code =
        REAL("libnvidia-ml.so.1", nvmlDeviceGetComputeRunningProcesses_v2)(device, count, list);
    for (int i = 0; code == 0 && i < *count; i++) {
        int pid = list[i].pid;
        list[i].pid = SHOWN;
    }
    return code;
}
