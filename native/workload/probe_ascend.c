#include <stdint.h>

#include "probe.h"

enum { NO_DEVICE = 207004, DDR = 0, HBM = 1, HUGE_PAGES_FIRST = 0 };

static int (*aclInit)(const char *config);
static int (*aclrtGetDeviceCount)(uint32_t *count);
static int (*aclrtSetDevice)(int32_t device);
static int (*aclrtGetMemInfo)(int kind, size_t *free, size_t *total);
static int (*aclrtMalloc)(void **pointer, size_t bytes, int policy);
static int (*aclrtFree)(void *pointer);

static int start(int *devices) {
    void *acl = dlopen("libascendcl.so", RTLD_NOW);
    if (!acl || !LOAD(acl, aclInit) || !LOAD(acl, aclrtGetDeviceCount) ||
        !LOAD(acl, aclrtSetDevice) || !LOAD(acl, aclrtGetMemInfo) || !LOAD(acl, aclrtMalloc) ||
        !LOAD(acl, aclrtFree)) {
        return NO_DEVICE;
    }
    int code = aclInit(NULL);
    return code ? code : aclrtGetDeviceCount((uint32_t *)devices);
}

static int select_device(int device) {
    return aclrtSetDevice(device);
}

/* The 310 and 310P have no HBM. */
static int memory(size_t *free, size_t *total) {
    int code = aclrtGetMemInfo(HBM, free, total);
    return code == 0 && *total > 0 ? 0 : aclrtGetMemInfo(DDR, free, total);
}

static int allocate(void **pointer, size_t bytes) {
    return aclrtMalloc(pointer, bytes, HUGE_PAGES_FIRST);
}

static int release(void *pointer) {
    return aclrtFree(pointer);
}

const struct vendor ASCEND = {"ascend", start, select_device, memory, allocate, release};
