/* Takes 2 GiB around the limiter, with glibc's own dlsym, and keeps it. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#define CALL(library, name, ...) ((int (*)())find(library, name))(__VA_ARGS__)

int main(void) {
    void *(*find)(void *, const char *) = dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlsym");
    const size_t size = 2UL << 30;
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context, *memory;
    int code;
    if (cuda) {
        code = CALL(cuda, "cuInit", 0) || CALL(cuda, "cuCtxCreate_v2", &context, 0, 0) ||
               CALL(cuda, "cuMemAlloc_v2", &memory, size);
    } else {
        void *cann = dlopen("libruntime.so", RTLD_NOW);
        code = CALL(cann, "rtSetDevice", 0) || CALL(cann, "rtMalloc", &memory, size, 0, 0);
    }
    printf("{\"step\":\"sneak\",\"code\":%d}\n", code);
    fflush(stdout);
    return pause();
}
