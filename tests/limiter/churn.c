/* Threads that fill the slice and empty it, over and over, through a driver that is linked. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, ROUNDS = 20, MOST_HELD = 512 };

#if ASCEND
int aclInit(const char *config);
int aclrtSetDevice(int device);
int aclrtMalloc(void **pointer, size_t size, int policy);
int aclrtFree(void *pointer);
#define START() aclInit(NULL)
#define SELECT() aclrtSetDevice(0)
#define ALLOCATE(pointer, size) aclrtMalloc(pointer, size, 0)
#define FREE aclrtFree
#else
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(void **pointer, size_t size);
int cuMemFree_v2(void *pointer);
static _Thread_local void *context;
#define START() cuInit(0)
#define SELECT() (cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
#define ALLOCATE cuMemAlloc_v2
#define FREE cuMemFree_v2
#endif

static _Atomic int refusal;

static void must(int code) {
    if (code != 0) {
        exit(EXIT_FAILURE);
    }
}

static void *churn(void *unused) {
    must(SELECT());
    for (int round = 0; round < ROUNDS; round++) {
        void *held[MOST_HELD];
        int count = 0, code = 0;
        /* Small ones share blocks between the threads. */
        while (count < MOST_HELD &&
               !(code = ALLOCATE(&held[count], count % 2 ? 33 << 20 : 70000))) {
            count++;
        }
        refusal = code;
        while (count > 0) {
            must(FREE(held[--count]));
        }
    }
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    must(START());
    for (int i = 0; i < THREADS; i++) {
        must(pthread_create(&threads[i], NULL, churn, NULL));
    }
    for (int i = 0; i < THREADS; i++) {
        must(pthread_join(threads[i], NULL));
    }
    printf("refused with %d\n", refusal);
    fflush(stdout);
    getchar();
}
