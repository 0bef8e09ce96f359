/*
 * qemu-user cannot map the same pages twice with mremap, which is how the simulated cards map
 * physical memory. In the aarch64 build such a mapping gets pages of its own.
 */
#include <stddef.h>
#include <sys/mman.h>

__attribute__((visibility("hidden"))) void *__wrap_mremap(void *old, size_t old_size, size_t size,
                                                          int flags, void *address) {
    if (old_size != 0 || !(flags & MREMAP_FIXED)) {
        return MAP_FAILED; /* No other use is known, so none is imitated. */
    }
    int private = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    return mmap(address, size, PROT_READ | PROT_WRITE, private, -1, 0);
}
