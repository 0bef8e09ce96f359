#include "probe.h"

static const char DRIVER[] = "libcuda.so.1";

enum { NO_DEVICE = 100, NOT_FOUND = 500, EVENT_BLOCKING_SYNC = 1, EVENT_DISABLE_TIMING = 2 };

/* The timer runs on while a neighbour has the card, so a jump of 100 us or more is not counted. */
static const char SPIN[] = ".version 6.0\n"
                           ".target sm_50\n"
                           ".address_size 64\n"
                           ".visible .entry spin(.param .u64 nanoseconds)\n"
                           "{\n"
                           "    .reg .pred %ours, %more;\n"
                           "    .reg .s64 %left, %before, %now, %step;\n"
                           "    ld.param.s64 %left, [nanoseconds];\n"
                           "    mov.u64 %before, %globaltimer;\n"
                           "AGAIN:\n"
                           "    mov.u64 %now, %globaltimer;\n"
                           "    sub.s64 %step, %now, %before;\n"
                           "    mov.s64 %before, %now;\n"
                           "    setp.lt.u64 %ours, %step, 100000;\n"
                           "    @%ours sub.s64 %left, %left, %step;\n"
                           "    setp.gt.s64 %more, %left, 0;\n"
                           "    @%more bra AGAIN;\n"
                           "    ret;\n"
                           "}\n";

static int (*cuInit)(unsigned flags);
static int (*cuDeviceGetCount)(int *count);
static int (*cuDeviceGet)(int *device, int ordinal);
static int (*cuDevicePrimaryCtxRetain)(void **context, int device);
static int (*cuCtxSetCurrent)(void *context);
static int (*cuMemGetInfo_v2)(size_t *free, size_t *total);
static int (*cuMemAlloc_v2)(uintptr_t *pointer, size_t bytes);
static int (*cuMemFree_v2)(uintptr_t pointer);
static int (*cuModuleLoadData)(void **module, const void *image);
static int (*cuModuleGetFunction)(void **function, void *module, const char *name);
static int (*cuLaunchKernel)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, void *stream, void **parameters, void **extra);
static int (*cuEventCreate)(void **event, unsigned flags);
static int (*cuEventRecord)(void *event, void *stream);
static int (*cuEventSynchronize)(void *event);

static void *cuda, *kernel;

static int start(int *devices) {
    cuda = dlopen(DRIVER, RTLD_NOW);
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

static int prepare_spin(void) {
    if (!LOAD(cuda, cuModuleLoadData) || !LOAD(cuda, cuModuleGetFunction) ||
        !LOAD(cuda, cuLaunchKernel) || !LOAD(cuda, cuEventCreate) || !LOAD(cuda, cuEventRecord) ||
        !LOAD(cuda, cuEventSynchronize)) {
        return NOT_FOUND;
    }
    void *module;
    int code = cuModuleLoadData(&module, SPIN);
    return code ? code : cuModuleGetFunction(&kernel, module, "spin");
}

static int spin(uint64_t nanoseconds) {
    void *parameters[] = {&nanoseconds};
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL);
}

static int create_mark(void **mark) {
    return cuEventCreate(mark, EVENT_BLOCKING_SYNC | EVENT_DISABLE_TIMING);
}

static int set_mark(void *mark) {
    return cuEventRecord(mark, NULL);
}

static int await_mark(void *mark) {
    return cuEventSynchronize(mark);
}

const struct vendor NVIDIA = {
    .name = "nvidia",
    .libraries = {DRIVER},
    .start = start,
    .select = select_device,
    .memory = memory,
    .allocate = allocate,
    .release = release,
    .timed = {prepare_spin, spin},
    .steady = {prepare_spin, spin},
    .create_mark = create_mark,
    .set_mark = set_mark,
    .await_mark = await_mark,
};
