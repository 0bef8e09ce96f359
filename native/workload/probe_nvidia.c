#include <stdint.h>

#include "probe.h"

enum { NO_DEVICE = 100 };

static int (*cuInit)(unsigned flags);
static int (*cuDeviceGetCount)(int *count);
static int (*cuDeviceGet)(int *device, int ordinal);
static int (*cuDevicePrimaryCtxRetain)(void **context, int device);
static int (*cuCtxSetCurrent)(void *context);
static int (*cuMemGetInfo_v2)(size_t *free, size_t *total);
static int (*cuMemAlloc_v2)(uintptr_t *pointer, size_t bytes);
static int (*cuMemFree_v2)(uintptr_t pointer);

static int start(int *devices) {
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW);
    if (!cuda || !LOAD(cuda, cuInit) || !LOAD(cuda, cuDeviceGetCount) || !LOAD(cuda, cuDeviceGet) ||
        !LOAD(cuda, cuDevicePrimaryCtxRetain) || !LOAD(cuda, cuCtxSetCurrent) ||
        !LOAD(cuda, cuMemGetInfo_v2) || !LOAD(cuda, cuMemAlloc_v2) || !LOAD(cuda, cuMemFree_v2)) {
        return NO_DEVICE;
    }
    int code = cuInit(0);
    return code ? code : cuDeviceGetCount(devices);
}

static int select_device(int ordinal) {
    int device;
    void *context;
    int code = cuDeviceGet(&device, ordinal);
    code = code ? code : cuDevicePrimaryCtxRetain(&context, device);
    return code ? code : cuCtxSetCurrent(context);
}

static int memory(size_t *free, size_t *total) {
    return cuMemGetInfo_v2(free, total);
}

static int allocate(void **pointer, size_t bytes) {
    uintptr_t address = 0;
    int code = cuMemAlloc_v2(&address, bytes);
    *pointer = (void *)address;
    return code;
}

static int release(void *pointer) {
    return cuMemFree_v2((uintptr_t)pointer);
}

const struct vendor NVIDIA = {"nvidia", start, select_device, memory, allocate, release};
