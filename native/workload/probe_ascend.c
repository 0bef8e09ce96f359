#include "probe.h"

static const char RUNTIME[] = "libascendcl.so", OPERATORS[] = "libopapi.so";

enum { UNSUPPORTED = 207000, NO_DEVICE = 207004, DDR = 0, HBM = 1, HUGE_PAGES_FIRST = 0 };
enum { FLOAT16 = 1, FLOAT16_BYTES = 2, FORMAT_ND = 2, KEEP_PRECISION = 0 };

/* A product of two such squares takes about a millisecond. */
enum { SIDE = 4096 };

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
static int (*aclrtMemset)(void *target, size_t room, int32_t value, size_t size);
static void *(*aclCreateTensor)(const int64_t *shape, uint64_t rank, int type,
                                const int64_t *strides, int64_t offset, int format,
                                const int64_t *stored_shape, uint64_t stored_rank, void *data);
static int (*aclnnMatmulGetWorkspaceSize)(const void *left, const void *right, void *product,
                                          int8_t precision, uint64_t *bytes, void **executor);
static int (*aclnnMatmul)(void *workspace, uint64_t bytes, void *executor, void *stream);

static void *acl, *stream, *matrices[3];

static int start(int *devices) {
    acl = dlopen(RUNTIME, RTLD_NOW);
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

static int open_stream(void) {
    if (!LOAD(acl, aclrtCreateStream) || !LOAD(acl, aclrtCreateEvent) ||
        !LOAD(acl, aclrtRecordEvent) || !LOAD(acl, aclrtSynchronizeEvent)) {
        return UNSUPPORTED;
    }
    return stream ? 0 : aclrtCreateStream(&stream);
}

static int prepare_spin(void) {
    return LOAD(acl, rtKernelLaunch) ? open_stream() : UNSUPPORTED;
}

/* Only a simulated card runs this. A real one needs a binary compiled for its chip, and refuses a
 * stub under which none was registered. */
static int spin(uint64_t nanoseconds) {
    static const char stub;
    return rtKernelLaunch(&stub, 1, &nanoseconds, sizeof nanoseconds, NULL, stream);
}

static int create_matrix(void **matrix) {
    static const int64_t shape[] = {SIDE, SIDE}, strides[] = {SIDE, 1};
    const size_t bytes = SIDE * SIDE * FLOAT16_BYTES;
    void *data;
    int code = allocate(&data, bytes);
    if (code || (code = aclrtMemset(data, bytes, 0, bytes))) {
        return code;
    }
    *matrix = aclCreateTensor(shape, 2, FLOAT16, strides, 0, FORMAT_ND, shape, 2, data);
    return *matrix ? 0 : UNSUPPORTED;
}

/* The installed CANN has this operator's binary for the chip, so none need be shipped. */
static int prepare_product(void) {
    void *operators = dlopen(OPERATORS, RTLD_LAZY);
    if (!operators || !LOAD(acl, aclrtMemset) || !LOAD(operators, aclCreateTensor) ||
        !LOAD(operators, aclnnMatmulGetWorkspaceSize) || !LOAD(operators, aclnnMatmul)) {
        return UNSUPPORTED;
    }
    int code = open_stream();
    for (int i = 0; i < 3 && !code; i++) {
        code = matrices[i] ? 0 : create_matrix(&matrices[i]);
    }
    return code;
}

static int multiply(uint64_t nanoseconds) {
    (void)nanoseconds;
    static void *workspace; /* the shapes never change, so neither does its size */
    uint64_t bytes;
    void *executor; /* serves one launch, which frees it */
    int code = aclnnMatmulGetWorkspaceSize(matrices[0], matrices[1], matrices[2], KEEP_PRECISION,
                                           &bytes, &executor);
    if (!code && bytes > 0 && !workspace) {
        code = allocate(&workspace, bytes);
    }
    return code ? code : aclnnMatmul(workspace, bytes, executor, stream);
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
    .libraries = {RUNTIME, OPERATORS},
    .start = start,
    .select = select_device,
    .memory = memory,
    .allocate = allocate,
    .release = release,
    .timed = {prepare_spin, spin},
    .steady = {prepare_product, multiply},
    .create_mark = create_mark,
    .set_mark = set_mark,
    .await_mark = await_mark,
};
