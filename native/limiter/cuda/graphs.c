/*
 * Memory that graphs own. All graphs on a device share it, so the driver's figure after a launch
 * replaces the sum of what their nodes have asked for.
 */
#include "core/bytes.h"
#include "core/process.h"
#include "core/usage.h"
#include "cuda.h"

#define LIBRARY CUDA

enum { RESERVED_BYTES = 2, ALLOCATION_NODE = 10 };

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
    uint64_t charged;
} memory[MAX_CARDS];
static _Atomic bool any_graph_allocates;

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&lock, NULL);
    for (int device = 0; device < MAX_CARDS; device++) {
        memory[device] = (struct graph_memory){0};
    }
}

int graph_promise(int device, uint64_t size) {
    struct charge charge = {0};
    int code = cuda_card(device, &charge.card);
    if (code != 0 || !charge_reserve(&charge, size)) {
        return code ? code : CU_OUT_OF_MEMORY;
    }
    LOCKED(&lock);
    memory[device].card = charge.card;
    memory[device].charged += charge.reserved;
    any_graph_allocates = true;
    return 0;
}

void graph_withdraw(int device, uint64_t size) {
    LOCKED(&lock);
    uint64_t bytes = smaller(round_up(size, BLOCK_BYTES), memory[device].charged);
    usage_refund(memory[device].card, bytes);
    memory[device].charged -= bytes;
}

static void review(void) {
    if (!any_graph_allocates) {
        return;
    }
    LOCKED(&lock);
    for (int device = 0; device < MAX_CARDS; device++) {
        uint64_t bytes;
        if (memory[device].card &&
            REAL(cuDeviceGetGraphMemAttribute)(device, RESERVED_BYTES, &bytes) == 0) {
            usage_force(memory[device].card, memory[device].charged, bytes);
            memory[device].charged = bytes;
        }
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

WITH_PTSZ(AFTER, cuGraphLaunch, 10000, (void *graph, void *stream), (graph, stream), review())
WITH_PTSZ(AFTER, cuGraphUpload, 11010, (void *graph, void *stream), (graph, stream), review())
AFTER(cuDeviceGraphMemTrim, 11040, (int device), (device), review())
// clang-format on
