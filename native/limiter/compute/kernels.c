#include "kernels.h"

struct kernel *kernel_find(struct kernels *kernels, uint64_t key) {
    struct kernel *kernel =
        &kernels->known[(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) % KNOWN_KERNELS];
    if (kernel->key != key) {
        *kernel = (struct kernel){.key = key};
    }
    return kernel;
}

static nanos blend(nanos mean, nanos sample) {
    return mean ? mean + (sample - mean) / 4 : sample;
}

void kernel_ran(struct kernel *kernel, nanos wall, nanos shared, nanos own, nanos now) {
    kernel->expected = most(blend(kernel->expected, own), most(own, US));
    kernel->longest = most(kernel->longest - kernel->longest / 512, most(own, US));
    if (shared <= wall / 64) {
        kernel->alone = blend(kernel->alone, wall);
        kernel->alone_at = now;
    }
    /* It creeps up, so that a kernel that has grown is not taken for overdue for good. */
    nanos crept = kernel->shortest + kernel->shortest / 32 + 1;
    kernel->shortest = kernel->shortest ? least(crept, wall) : wall;
}
