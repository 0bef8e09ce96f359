/*
 * Memory that graphs own. The driver takes it when a graph runs, which is too late to refuse, so it
 * is promised when a node is made. Graphs share it, so once one has run, the driver's figure
 * replaces the sum of the promises.
 */
#include "core/bytes.h"
#include "core/process.h"
#include "core/usage.h"
#include "cuda.h"

#define LIBRARY CUDA

enum { RESERVED_BYTES = 2, ALLOCATION_NODE = 10, NODE_ALIGNMENT = 512 };

struct allocation_node {
    struct pool_properties pool;
    const void *access;
    size_t access_count, size;
    device_pointer pointer;
};

struct any_node {
    int type, reserved[3];
    struct allocation_node allocation;
};

IMPORT(cuDeviceGetGraphMemAttribute, (int device, int attribute, void *value));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct graph_memory {
    const struct card *card;
    uint64_t promised, backed;
} memory[MAX_CARDS];
static _Atomic bool any_promise, launched_since_promise;

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&lock, NULL);
    for (int device = 0; device < MAX_CARDS; device++) {
        memory[device] = (struct graph_memory){0};
    }
}

static uint64_t charge_of(struct graph_memory state) {
    return larger(round_up(state.promised, POOL_STEP), state.backed);
}

static void change(int device, struct graph_memory next) {
    usage_force(next.card, charge_of(memory[device]), charge_of(next));
    memory[device] = next;
}

int graph_promise(int device, uint64_t size) {
    const struct card *card;
    int code = cuda_card(device, &card);
    if (code != 0) {
        return code;
    }
    LOCKED(&lock);
    struct graph_memory next = memory[device];
    next.card = card;
    next.promised = plus(larger(next.promised, next.backed), round_up(size, NODE_ALIGNMENT));
    if (!usage_adjust(card, charge_of(memory[device]), charge_of(next))) {
        return CU_OUT_OF_MEMORY;
    }
    memory[device] = next;
    any_promise = true;
    launched_since_promise = false;
    return 0;
}

void graph_withdraw(int device, uint64_t size) {
    LOCKED(&lock);
    struct graph_memory next = memory[device];
    next.promised -= smaller(round_up(size, NODE_ALIGNMENT), next.promised);
    change(device, next);
}

static void review(bool drop_promises) {
    LOCKED(&lock);
    for (int device = 0; device < MAX_CARDS; device++) {
        struct graph_memory next = memory[device];
        if (!next.card) {
            continue;
        }
        int mode = cuda_swap_capture_mode(RELAXED_CAPTURE);
        if (REAL(cuDeviceGetGraphMemAttribute)(device, RESERVED_BYTES, &next.backed) == 0) {
            next.promised = drop_promises ? 0 : next.promised;
            change(device, next);
        }
        cuda_swap_capture_mode(mode);
    }
}

void graphs_review(bool after_wait) {
    if (any_promise) {
        review(after_wait && launched_since_promise);
    }
}

static void note_launch(void) {
    if (any_promise) {
        launched_since_promise = true;
        review(false);
    }
}

static struct allocation_node *as_allocation(struct any_node *node) {
    return node && node->type == ALLOCATION_NODE ? &node->allocation : NULL;
}

#define NODE_ADDER(function, version, allocation, parameters, arguments)                           \
    HOOK(function, version, parameters, arguments) {                                               \
        const struct allocation_node *wanted = allocation;                                         \
        if (!wanted || wanted->pool.location.type != ON_DEVICE) {                                  \
            return REAL(function) arguments;                                                       \
        }                                                                                          \
        int code = graph_promise(wanted->pool.location.id, wanted->size);                          \
        if (code == 0 && (code = REAL(function) arguments)) {                                      \
            graph_withdraw(wanted->pool.location.id, wanted->size);                                \
        }                                                                                          \
        return code;                                                                               \
    }

// clang-format off
NODE_ADDER(cuGraphAddMemAllocNode, 11040, node,
           (void **out, void *graph, void *const *after, size_t count,
            struct allocation_node *node),
           (out, graph, after, count, node))
NODE_ADDER(cuGraphAddNode, 12020, as_allocation(node),
           (void **out, void *graph, void *const *after, size_t count, struct any_node *node),
           (out, graph, after, count, node))
NODE_ADDER(cuGraphAddNode_v2, 12030, as_allocation(node),
           (void **out, void *graph, void *const *after, const void *edges, size_t count,
            struct any_node *node),
           (out, graph, after, edges, count, node))

WITH_PTSZ(AFTER, cuGraphLaunch, 10000, (void *graph, void *stream), (graph, stream), note_launch())
WITH_PTSZ(AFTER, cuGraphUpload, 11010, (void *graph, void *stream), (graph, stream), note_launch())
AFTER(cuDeviceGraphMemTrim, 11040, (int device), (device), review(true))
// clang-format on
