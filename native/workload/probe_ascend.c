#include "probe.h"

enum { UNSUPPORTED = 207000, NO_DEVICE = 207004, DDR = 0, HBM = 1, HUGE_PAGES_FIRST = 0 };

static int (*aclInit)(const char *config);
static int (*aclrtGetDeviceCount)(uint32_t *count);
static int (*aclrtSetDevice)(int32_t device);
static int (*aclrtGetMemInfo)(int kind, size_t *free, size_t *total);
static int (*aclrtMalloc)(void **pointer, size_t bytes, int policy);
static int (*aclrtFree)(void *pointer);
static int (*aclrtCreateStream)(void **stream);
static int (*aclrtCreateEvent)(void **event);
static int (*aclrtRecordEvent)(void *event, void *stream);
static int (*aclrtSynchronizeEvent)(void *event);
static int (*rtKernelLaunch)(const void *stub, uint32_t blocks, void *arguments, uint32_t size,
                             void *cache, void *stream);

static void *acl, *stream;

static int start(int *devices) {
    acl = dlopen("libascendcl.so", RTLD_NOW);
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

static int prepare_spin(void) {
    if (!LOAD(acl, aclrtCreateStream) || !LOAD(acl, aclrtCreateEvent) ||
        !LOAD(acl, aclrtRecordEvent) || !LOAD(acl, aclrtSynchronizeEvent) ||
        !LOAD(acl, rtKernelLaunch)) {
        return UNSUPPORTED;
    }
    return aclrtCreateStream(&stream);
}

/* Only a simulated card runs this. A real one needs a binary compiled for its chip, and refuses a
 * stub under which none was registered. */
static int spin(uint64_t nanoseconds) {
    static const char stub;
    return rtKernelLaunch(&stub, 1, &nanoseconds, sizeof nanoseconds, NULL, stream);
}

static int create_mark(void **mark) {
    return aclrtCreateEvent(mark);
}

static int set_mark(void *mark) {
    return aclrtRecordEvent(mark, stream);
}

static int await_mark(void *mark) {
    return aclrtSynchronizeEvent(mark);
}

const struct vendor ASCEND = {
    .name = "ascend",
    .start = start,
    .select = select_device,
    .memory = memory,
    .allocate = allocate,
    .release = release,
    .prepare_spin = prepare_spin,
    .spin = spin,
    .create_mark = create_mark,
    .set_mark = set_mark,
    .await_mark = await_mark,
};
