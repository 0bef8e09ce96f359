/* The calls that build graphs node by node, and those that run them. */
#include "cuda.h"
#include "launches.h"

#define LIBRARY CUDA

enum { CHILD_NODE = 4, ALLOCATION_NODE = 10, CHILD_IS_MOVED = 1, INSTANTIATE_AND_UPLOAD = 2 };

struct allocation_node {
    struct pool_properties pool;
    const void *access;
    size_t access_count, size;
    device_pointer pointer;
};

struct any_node {
    int type, reserved[3];
    union {
        struct allocation_node allocation;
        struct {
            void *graph;
            int ownership;
        } child;
    };
};

static struct allocation_node *as_allocation(struct any_node *node) {
    return node && node->type == ALLOCATION_NODE ? &node->allocation : NULL;
}

/* A child that is copied cannot allocate. */
static void *as_moved_child(const struct any_node *node) {
    bool is_moved = node && node->type == CHILD_NODE && node->child.ownership == CHILD_IS_MOVED;
    return is_moved ? node->child.graph : NULL;
}

static int check_node(void *graph, const struct allocation_node *node, const struct card **card) {
    int code = cuda_card(node->pool.location.id, card);
    return code ? code
                : graph_check_allocation((struct capture){graph, 0}, *card, NULL, node->size);
}

#define NODE_ADDER(function, version, allocation, child, parameters, arguments)                    \
    HOOK(function, version, parameters, arguments) {                                               \
        const struct allocation_node *wanted = allocation;                                         \
        const struct card *card = NULL;                                                            \
        void *moved = child;                                                                       \
        bool is_on_card = wanted && wanted->pool.location.type == ON_DEVICE;                       \
        int code = is_on_card ? check_node(graph, wanted, &card) : 0;                              \
        code = code ? code : REAL(function) arguments;                                             \
        if (code == 0 && is_on_card) {                                                             \
            graph_note_allocation(graph, card, wanted->size);                                      \
        } else if (code == 0 && moved) {                                                           \
            graph_note_child(graph, moved);                                                        \
        }                                                                                          \
        return code;                                                                               \
    }

#define NODE_ADDER_WITH_EDGES(function, version)                                                   \
    NODE_ADDER(function, version, as_allocation(node), as_moved_child(node),                       \
               (void **out, void *graph, void *const *after, const void *edges, size_t count,      \
                struct any_node *node),                                                            \
               (out, graph, after, edges, count, node))

static int run_with_room(int (*run)(void *graph, void *stream), void *graph, void *stream) {
    int code = graph_make_room(graph);
    if (code == 0) {
        graph_ran(graph, code = run(graph, stream));
    }
    return code;
}

#define UPLOADER(function, version)                                                                \
    HOOK(function, version, (void *graph, void *stream), (graph, stream)) {                        \
        return run_with_room(REAL(function), graph, stream);                                       \
    }

#define LAUNCHER(suffix)                                                                           \
    HOOK(cuGraphLaunch##suffix, 10000, (void *graph, void *stream), (graph, stream)) {             \
        RETURN_GATED(&CUDA_RUNTIME, MEANT_STREAM##suffix(stream), kernel_key(graph, 0),            \
                     run_with_room(REAL(cuGraphLaunch##suffix), graph, stream));                   \
    }

#define INSTANTIATOR(function, version, parameters, arguments)                                     \
    AFTER(function, version, parameters, arguments, graph_note_instance(graph, *out))

/* `settings` starts with the flags. */
#define UPLOADING_INSTANTIATOR(function, version)                                                  \
    HOOK(function, version, (void **out, void *graph, uint64_t *settings),                         \
         (out, graph, settings)) {                                                                 \
        void *uploaded = settings && *settings & INSTANTIATE_AND_UPLOAD ? graph : NULL;            \
        int code = graph_make_room(uploaded);                                                      \
        if (code == 0) {                                                                           \
            graph_ran(uploaded, code = REAL(function)(out, graph, settings));                      \
        }                                                                                          \
        if (code == 0) {                                                                           \
            graph_note_instance(graph, *out);                                                      \
        }                                                                                          \
        return code;                                                                               \
    }

/* Forgotten first, because another thread may be given the handle at once. */
#define DESTROYER(function)                                                                        \
    HOOK(function, 10000, (void *graph), (graph)) {                                                \
        graph_forget(graph);                                                                       \
        return REAL(function)(graph);                                                              \
    }

// clang-format off
NODE_ADDER(cuGraphAddMemAllocNode, 11040, node, NULL,
           (void **out, void *graph, void *const *after, size_t count,
            struct allocation_node *node),
           (out, graph, after, count, node))
NODE_ADDER(cuGraphAddNode, 12020, as_allocation(node), as_moved_child(node),
           (void **out, void *graph, void *const *after, size_t count, struct any_node *node),
           (out, graph, after, count, node))
NODE_ADDER_WITH_EDGES(cuGraphAddNode_v2, 12030)
NODE_ADDER_WITH_EDGES(cuGraphAddNode_v3, 13040)

INSTANTIATOR(cuGraphInstantiate, 10000,
             (void **out, void *graph, void **culprit, char *log, size_t log_size),
             (out, graph, culprit, log, log_size))
INSTANTIATOR(cuGraphInstantiate_v2, 11000,
             (void **out, void *graph, void **culprit, char *log, size_t log_size),
             (out, graph, culprit, log, log_size))
INSTANTIATOR(cuGraphInstantiateWithFlags, 11040,
             (void **out, void *graph, unsigned long long flags), (out, graph, flags))
WITH_PTSZ(UPLOADING_INSTANTIATOR, cuGraphInstantiateWithParams, 12000)

LAUNCHER()
LAUNCHER(_ptsz)
WITH_PTSZ(UPLOADER, cuGraphUpload, 11010)

DESTROYER(cuGraphDestroy)
DESTROYER(cuGraphExecDestroy)
AFTER(cuDeviceGraphMemTrim, 11040, (int device), (device), graphs_review(true))
// clang-format on
