/* Adds two vectors on CUDA device 0 and checks the sums on the host. It needs only the driver. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 50000, THREADS_PER_BLOCK = 256 };

typedef uint64_t device_pointer;

/* c[i] = a[i] + b[i], for the thread's own i if it is below n. */
static const char KERNEL[] = ".version 6.0\n"
                             ".target sm_50\n"
                             ".address_size 64\n"
                             ".visible .entry vectorAdd(\n"
                             "    .param .u64 a, .param .u64 b, .param .u64 c, .param .u32 n)\n"
                             "{\n"
                             "    .reg .pred %past_end;\n"
                             "    .reg .u32 %block, %width, %thread, %i, %length;\n"
                             "    .reg .u64 %offset, %address;\n"
                             "    .reg .f32 %sum, %addend;\n"
                             "    mov.u32 %block, %ctaid.x;\n"
                             "    mov.u32 %width, %ntid.x;\n"
                             "    mov.u32 %thread, %tid.x;\n"
                             "    mad.lo.u32 %i, %block, %width, %thread;\n"
                             "    ld.param.u32 %length, [n];\n"
                             "    setp.ge.u32 %past_end, %i, %length;\n"
                             "    @%past_end ret;\n"
                             "    mul.wide.u32 %offset, %i, 4;\n"
                             "    ld.param.u64 %address, [a];\n"
                             "    add.u64 %address, %address, %offset;\n"
                             "    ld.f32 %sum, [%address];\n"
                             "    ld.param.u64 %address, [b];\n"
                             "    add.u64 %address, %address, %offset;\n"
                             "    ld.f32 %addend, [%address];\n"
                             "    add.f32 %sum, %sum, %addend;\n"
                             "    ld.param.u64 %address, [c];\n"
                             "    add.u64 %address, %address, %offset;\n"
                             "    st.f32 [%address], %sum;\n"
                             "    ret;\n"
                             "}\n";

static int (*cuInit)(unsigned flags);
static int (*cuDeviceGet)(int *device, int ordinal);
static int (*cuDeviceGetName)(char *name, int size, int device);
static int (*cuDevicePrimaryCtxRetain)(void **context, int device);
static int (*cuCtxSetCurrent)(void *context);
static int (*cuCtxSynchronize)(void);
static int (*cuMemAlloc_v2)(device_pointer *pointer, size_t bytes);
static int (*cuMemFree_v2)(device_pointer pointer);
static int (*cuMemcpyHtoD_v2)(device_pointer to, const void *from, size_t bytes);
static int (*cuMemcpyDtoH_v2)(void *to, device_pointer from, size_t bytes);
static int (*cuModuleLoadData)(void **module, const void *image);
static int (*cuModuleGetFunction)(void **function, void *module, const char *name);
static int (*cuLaunchKernel)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, void *stream, void **parameters, void **extra);

static void *driver;

static void *loaded(void *result) {
    if (!result) {
        fprintf(stderr, "vectoradd: cannot load NVIDIA's driver: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return result;
}

static void check(const char *call, int code) {
    if (code != 0) {
        fprintf(stderr, "vectoradd: %s failed with CUDA error %d\n", call, code);
        exit(EXIT_FAILURE);
    }
}

#define CALL(name, ...) (name = loaded(dlsym(driver, #name)), check(#name, name(__VA_ARGS__)))

static void open_card(void) {
    int device;
    char name[256];
    void *context;
    driver = loaded(dlopen("libcuda.so.1", RTLD_NOW));
    CALL(cuInit, 0);
    CALL(cuDeviceGet, &device, 0);
    CALL(cuDeviceGetName, name, sizeof name, device);
    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    printf("Adding two vectors of %d floats on %s\n", LENGTH, name);
}

static void add_on_card(const float *a, const float *b, float *sums) {
    const size_t bytes = LENGTH * sizeof(float);
    device_pointer vectors[3];
    for (int i = 0; i < 3; i++) {
        CALL(cuMemAlloc_v2, &vectors[i], bytes);
    }
    puts("Sending both to the card");
    CALL(cuMemcpyHtoD_v2, vectors[0], a, bytes);
    CALL(cuMemcpyHtoD_v2, vectors[1], b, bytes);

    int length = LENGTH, blocks = (LENGTH + THREADS_PER_BLOCK - 1) / THREADS_PER_BLOCK;
    void *module, *kernel, *parameters[] = {&vectors[0], &vectors[1], &vectors[2], &length};
    printf("Running %d blocks of %d threads\n", blocks, THREADS_PER_BLOCK);
    CALL(cuModuleLoadData, &module, KERNEL);
    CALL(cuModuleGetFunction, &kernel, module, "vectorAdd");
    CALL(cuLaunchKernel, kernel, blocks, 1, 1, THREADS_PER_BLOCK, 1, 1, 0, NULL, parameters, NULL);
    CALL(cuCtxSynchronize, );

    puts("Fetching the sums");
    CALL(cuMemcpyDtoH_v2, sums, vectors[2], bytes);
    for (int i = 0; i < 3; i++) {
        CALL(cuMemFree_v2, vectors[i]);
    }
}

int main(void) {
    static float a[LENGTH], b[LENGTH], sums[LENGTH];
    /* Every sum is different, and exact in a float. */
    for (int i = 0; i < LENGTH; i++) {
        a[i] = (float)i + 0.5f;
        b[i] = (float)i / 4;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    open_card();
    add_on_card(a, b, sums);

    for (int i = 0; i < LENGTH; i++) {
        if (sums[i] != a[i] + b[i]) {
            fprintf(stderr, "vectoradd: sum %d is %f, not %f\n", i, sums[i], a[i] + b[i]);
            return EXIT_FAILURE;
        }
    }
    puts("Test PASSED");
    return EXIT_SUCCESS;
}
