// A tenant's work: load VENDOR NAME=VALUE... The names are the fields of Load in _tenants.py.
// It says "ready", starts on a line of input, and ends with its input or after two minutes.
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_CARDS = 4, MAX_STREAMS = 8, GRAPH_KERNELS = 10, LONGEST_RUN_S = 120 };

static bool is_cuda;
static void *library;
static char **settings;
static long kernel_us, other_kernel_us, batch, pause_us, streams, cards, graph, group, reports;

static struct card {
    void *context, *streams[MAX_STREAMS], *graph;
    unsigned long launches;
} all_cards[MAX_CARDS];

static void check(int code, const char *name) {
    if (code != 0) {
        fprintf(stderr, "%s: %d\n", name, code);
        _exit(1);
    }
}

// Every parameter of these calls is an integer or a pointer.
#define CALL(name, ...)                                                                            \
    do {                                                                                           \
        static int (*_Atomic found)();                                                             \
        int (*function)() = found; /* GCC reads it plainly if it is called in place. */            \
        if (!function)                                                                             \
            found = function = (int (*)())dlsym(library, #name);                                   \
        check(function(__VA_ARGS__), #name);                                                       \
    } while (0)

static long setting(const char *name) {
    for (char **each = settings; *each; each++)
        if (strncmp(*each, name, strlen(name)) == 0 && (*each)[strlen(name)] == '=')
            return atol(*each + strlen(name) + 1);
    return 0;
}

static long microseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void use(const struct card *card) {
    if (is_cuda)
        CALL(cuCtxSetCurrent, card->context);
    else
        CALL(aclrtSetCurrentContext, card->context);
}

static void launch_kernel(struct card *card, void *stream) {
    bool is_other = other_kernel_us && card->launches++ % 2;
    uint64_t word = (is_other ? other_kernel_us : kernel_us) * 1000;
    if (group)
        word |= UINT64_C(0xC011) << 48 | (uint64_t)group << 40 | UINT64_C(2) << 32;
    void *parameters[] = {&word}, *kernel = &library;
    if (is_cuda)
        CALL(cuLaunchKernel, kernel, 1L, 1L, 1L, 1L, 1L, 1L, 0L, stream, parameters, NULL);
    else
        CALL(aclrtLaunchKernel, kernel, 1L, &word, sizeof word, stream);
}

static void launch(struct card *card, void *stream) {
    if (!graph)
        launch_kernel(card, stream);
    else if (is_cuda)
        CALL(cuGraphLaunch, card->graph, stream);
    else
        CALL(aclmdlRIExecuteAsync, card->graph, stream);
}

static void wait_for(void *stream) {
    if (is_cuda)
        CALL(cuStreamSynchronize, stream);
    else
        CALL(aclrtSynchronizeStream, stream);
}

static void capture(struct card *card) {
    void *stream = card->streams[0], *captured;
    if (is_cuda)
        CALL(cuStreamBeginCapture_v2, stream, 0L);
    else
        CALL(aclmdlRICaptureBegin, stream, 0L);
    for (int i = 0; i < GRAPH_KERNELS; i++)
        launch_kernel(card, stream);
    if (is_cuda) {
        CALL(cuStreamEndCapture, stream, &captured);
        CALL(cuGraphInstantiateWithFlags, &card->graph, captured, 0L);
    } else {
        CALL(aclmdlRICaptureEnd, stream, &card->graph);
    }
}

static void open_card(struct card *card, long device) {
    if (is_cuda) {
        CALL(cuDevicePrimaryCtxRetain, &card->context, device);
    } else {
        CALL(aclrtSetDevice, device);
        CALL(aclrtGetCurrentContext, &card->context);
    }
    use(card);
    for (int i = 0; i < streams; i++) {
        if (is_cuda)
            CALL(cuStreamCreate, &card->streams[i], 1L);
        else
            CALL(aclrtCreateStream, &card->streams[i]);
    }
    if (graph)
        capture(card);
}

// One batch on each stream of each of the cards, and the wait for them.
static void work_round(struct card *first, struct card *end) {
    for (struct card *card = first; card < end; card++) {
        use(card);
        for (long i = 0; i < (batch ? batch : 1) * streams; i++)
            launch(card, card->streams[i % streams]);
    }
    for (struct card *card = first; batch && card < end; card++) {
        use(card);
        for (int i = 0; i < streams; i++)
            wait_for(card->streams[i]);
    }
}

// Drives one card, or with null all of them.
static void *work(void *argument) {
    struct card *card = argument;
    for (;;) {
        long start = microseconds();
        work_round(card ? card : all_cards, card ? card + 1 : all_cards + cards);
        if (reports)
            dprintf(STDOUT_FILENO, "%ld\n", microseconds() - start);
        if (pause_us)
            usleep(pause_us);
    }
    return NULL;
}

int main(int count, char **arguments) {
    alarm(LONGEST_RUN_S);
    check(count < 2, "usage: load VENDOR NAME=VALUE...");
    is_cuda = strcmp(arguments[1], "nvidia") == 0;
    settings = arguments + 2;
    kernel_us = setting("kernel_us");
    other_kernel_us = setting("other_kernel_us");
    batch = setting("batch");
    pause_us = setting("pause_us");
    streams = setting("streams");
    cards = setting("cards");
    graph = setting("graph");
    group = setting("group");
    reports = setting("reports");
    check(cards > MAX_CARDS || streams > MAX_STREAMS, "too many cards or streams");

    library = dlopen(is_cuda ? "libcuda.so.1" : "libascendcl.so", RTLD_NOW);
    check(!library, "dlopen");
    if (is_cuda)
        CALL(cuInit, 0L);
    else
        CALL(aclInit, NULL);
    for (long device = 0; device < cards; device++)
        open_card(&all_cards[device], setting("backwards") ? cards - 1 - device : device);
    dprintf(STDOUT_FILENO, "ready\n");
    getchar();

    pthread_t thread;
    bool one_thread = setting("one_thread");
    for (long i = 0; i < (one_thread ? 1 : cards); i++)
        check(pthread_create(&thread, NULL, work, one_thread ? NULL : &all_cards[i]), "thread");
    while (getchar() != EOF)
        continue;
    _exit(0);
}
