/*
 * Makes one kind of driver call over and over, and prints the CPU nanoseconds that each took.
 *
 *     calls launch
 *     calls allocate SIZE LIVE    frees allocations chosen at random, and replaces them
 *     calls pooled SIZE LIVE      the same from a pool
 *     calls start|idle [memory]   uses the card once, or never; may print its resident KiB
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 15, CALLS_PER_BATCH = 50000, MOST_FREED_AT_ONCE = 1000 };

/* The plain calls take fewer parameters than those of pools, and are passed zeros for the rest. */
static int (*driver_allocate)(void **out, size_t size, void *pool, void *stream);
static int (*driver_free)(void *address, void *stream);
static void *library, *driver_launch, *pool;

static void must(int code) {
    if (code != 0) {
        fprintf(stderr, "the driver answered %d\n", code);
        exit(EXIT_FAILURE);
    }
}

#if ASCEND
static void open_card(void) {
    library = dlopen("libascendcl.so", RTLD_NOW);
    must(((int (*)(char *))dlsym(library, "aclInit"))(NULL));
    must(((int (*)(int))dlsym(library, "aclrtSetDevice"))(0));
    driver_allocate = dlsym(library, "aclrtMalloc");
    driver_free = dlsym(library, "aclrtFree");
    driver_launch = dlsym(library, "aclrtLaunchKernel");
}

static void use_pool(void) {
    int on_device_0[22] = {[3] = 1};
    must(((int (*)(void **, int *))dlsym(library, "aclrtMemPoolCreate"))(&pool, on_device_0));
    driver_allocate = dlsym(library, "aclrtMemPoolMallocAsync");
    driver_free = dlsym(library, "aclrtMemPoolFreeAsync");
}

static void launch(void) {
    static uint64_t argument;
    int (*call)(void *, uint32_t, void *, size_t, void *) = driver_launch;
    must(call(&argument, 1, &argument, sizeof argument, NULL));
}
#else
static void open_card(void) {
    void *context;
    library = dlopen("libcuda.so.1", RTLD_NOW);
    must(((int (*)(int))dlsym(library, "cuInit"))(0));
    must(((int (*)(void **, int))dlsym(library, "cuDevicePrimaryCtxRetain"))(&context, 0));
    must(((int (*)(void *))dlsym(library, "cuCtxSetCurrent"))(context));
    driver_allocate = dlsym(library, "cuMemAlloc_v2");
    driver_free = dlsym(library, "cuMemFree_v2");
    driver_launch = dlsym(library, "cuLaunchKernel");
}

static void use_pool(void) {
    int on_device_0[22] = {[2] = 1};
    must(((int (*)(void **, int *))dlsym(library, "cuMemPoolCreate"))(&pool, on_device_0));
    driver_allocate = dlsym(library, "cuMemAllocFromPoolAsync");
    driver_free = dlsym(library, "cuMemFreeAsync");
}

static void launch(void) {
    static void *arguments[1];
    int (*call)(void *, int, int, int, int, int, int, int, void *, void **, void **) =
        driver_launch;
    must(call(arguments, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
}
#endif

static void launch_batch(void) {
    for (int i = 0; i < CALLS_PER_BATCH; i++) {
        launch();
    }
}

static void **held;
static size_t size, live;

static void shuffle(void) {
    for (size_t i = live; i > 1; i--) {
        size_t other = (size_t)random() % i;
        void *swapped = held[other];
        held[other] = held[i - 1];
        held[i - 1] = swapped;
    }
}

static void allocate_batch(void) {
    static size_t first;
    size_t at_once = live < MOST_FREED_AT_ONCE ? live : MOST_FREED_AT_ONCE;
    for (size_t done = 0; done < CALLS_PER_BATCH; done += at_once) {
        first = first + 2 * at_once <= live ? first + at_once : 0;
        for (size_t i = first; i < first + at_once; i++) {
            must(driver_free(held[i], NULL));
        }
        for (size_t i = first; i < first + at_once; i++) {
            must(driver_allocate(&held[i], size, pool, NULL));
        }
    }
}

/* Of the whole process, so that a thread of the limiter's counts too. */
static double cpu_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void *linger(void *nothing) {
    pause();
    return nothing;
}

static void time_batches(void (*batch)(void)) {
    /* Real drivers start threads, and glibc's locks are cheaper in a process that has none. */
    pthread_t thread;
    must(pthread_create(&thread, NULL, linger, NULL));
    batch();
    for (int i = 0; i < BATCHES; i++) {
        double start = cpu_nanoseconds();
        batch();
        printf("%f\n", (cpu_nanoseconds() - start) / CALLS_PER_BATCH);
    }
}

static void print_resident_kib(void) {
    char line[256];
    FILE *summary = fopen("/proc/self/smaps_rollup", "r");
    for (int kib; summary && fgets(line, sizeof line, summary);) {
        if (sscanf(line, "Rss: %d", &kib) == 1) {
            printf("%d\n", kib);
        }
    }
}

int main(int argc, char **argv) {
    if (strcmp(argv[1], "idle") != 0) {
        open_card();
    }
    if (strcmp(argv[1], "pooled") == 0) {
        use_pool();
    }
    if (strcmp(argv[1], "launch") == 0) {
        time_batches(launch_batch);
    } else if (strcmp(argv[1], "allocate") == 0 || pool) {
        size = atol(argv[2]);
        held = calloc(live = atol(argv[3]), sizeof *held);
        for (size_t i = 0; i < live; i++) {
            must(driver_allocate(&held[i], size, pool, NULL));
        }
        shuffle();
        time_batches(allocate_batch);
    } else if (strcmp(argv[1], "start") == 0) {
        void *address;
        must(driver_allocate(&address, 4 << 20, NULL, NULL));
        launch();
    }
    if (strcmp(argv[argc - 1], "memory") == 0) {
        print_resident_kib();
    }
}
