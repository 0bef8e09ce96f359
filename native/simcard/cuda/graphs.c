// Stream capture, graphs that are built node by node, and the memory that graphs own.
#include "compute/capture.h"
#include "compute/memory.h"
#include "library.h"

enum graph_memory_attribute { GRAPH_USED_NOW = 0, GRAPH_RESERVED_NOW = 2 };

enum { INSTANTIATE_AND_UPLOAD = 2 };

struct kernel_node {
    const void *function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra;
};

struct allocation_node {
    struct memory_properties properties;
    char other_pool_properties[72];
    const void *access;
    size_t access_count, size;
    void *address;
};

struct child_node {
    struct graph *graph;
    enum { CHILD_IS_COPIED, CHILD_IS_MOVED } ownership;
};

struct any_node {
    enum { KERNEL_NODE = 0, CHILD_NODE = 4, ALLOCATION_NODE = 10, FREE_NODE = 11 } type;
    int reserved[3];
    union {
        struct kernel_node kernel;
        struct child_node child;
        struct allocation_node allocation;
        void *freed;
    };
};

struct instantiation {
    uint64_t flags;
    void *upload_stream, *error_node;
    int result;
};

EXPORT int cuStreamBeginCapture_v2(void *handle, unsigned mode) {
    ENTER_STREAM(stream, true);
    return capture_begin(stream, mode);
}
PER_THREAD(cuStreamBeginCapture_v2, (void *handle, unsigned mode), (handle, mode));

EXPORT int cuStreamEndCapture(void *handle, struct graph **graph) {
    ENTER_STREAM(stream, true);
    return capture_end(stream, graph);
}
PER_THREAD(cuStreamEndCapture, (void *handle, struct graph **graph), (handle, graph));

// Asking about the legacy stream fails as using it would, but harms no capture.
static int check_not_implicit(const struct stream *stream) {
    if (stream != stream->object.context->default_stream)
        return CUDA_SUCCESS;
    FOR_EACH(struct stream, other, &stream->object.context->owned[STREAM]) {
        if (other->blocking && other->capture)
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    return CUDA_SUCCESS;
}

EXPORT int cuStreamGetCaptureInfo(void *handle, enum capture_status *status, uint64_t *id) {
    ENTER_STREAM(stream, status);
    TRY(check_not_implicit(stream));
    *status = capture_status(stream);
    if (id && stream->capture)
        *id = stream->capture->id;
    return CUDA_SUCCESS;
}
PER_THREAD(cuStreamGetCaptureInfo, (void *handle, enum capture_status *status, uint64_t *id),
           (handle, status, id));

// Capture keeps no edges, so the later forms cannot say what the next node will depend on.
EXPORT int cuStreamGetCaptureInfo_v2(void *handle, enum capture_status *status, uint64_t *id,
                                     struct graph **graph, void *dependencies, size_t *count) {
    if (dependencies || count)
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(cuStreamGetCaptureInfo(handle, status, id));
    ENTER_STREAM(stream, true);
    if (graph && stream->capture)
        *graph = stream->capture->graph;
    return CUDA_SUCCESS;
}
PER_THREAD(cuStreamGetCaptureInfo_v2,
           (void *handle, enum capture_status *status, uint64_t *id, struct graph **graph,
            void *dependencies, size_t *count),
           (handle, status, id, graph, dependencies, count));

EXPORT int cuStreamGetCaptureInfo_v3(void *handle, enum capture_status *status, uint64_t *id,
                                     struct graph **graph, void *dependencies, void *edges UNUSED,
                                     size_t *count) {
    return cuStreamGetCaptureInfo_v2(handle, status, id, graph, dependencies, count);
}
PER_THREAD(cuStreamGetCaptureInfo_v3,
           (void *handle, enum capture_status *status, uint64_t *id, struct graph **graph,
            void *dependencies, void *edges, size_t *count),
           (handle, status, id, graph, dependencies, edges, count));

EXPORT int cuStreamIsCapturing(void *handle, enum capture_status *status) {
    return cuStreamGetCaptureInfo(handle, status, NULL);
}
PER_THREAD(cuStreamIsCapturing, (void *handle, enum capture_status *status), (handle, status));

EXPORT int cuThreadExchangeStreamCaptureMode(unsigned *mode) {
    ENTER(true);
    return capture_exchange_thread_mode(mode);
}

EXPORT int cuGraphCreate(struct graph **graph, unsigned flags) {
    ENTER(flags == 0);
    return graph_create(GRAPH, graph);
}

static bool holds(const struct graph *graph, const struct node *wanted) {
    const struct node *node;
    STAILQ_FOREACH(node, &graph->nodes, later) {
        if (node == wanted)
            return true;
    }
    return false;
}

static int add_node(struct node **node, struct graph *graph, struct node *const *dependencies,
                    size_t count, struct task task) {
    TRY(check(node && object_find(graph, GRAPH) && (dependencies || count == 0)));
    uint64_t start = 0;
    for (size_t index = 0; index < count; index++) {
        TRY(check(holds(graph, dependencies[index])));
        start = larger(start, dependencies[index]->end);
    }
    return graph_add(graph, task, start, node);
}

EXPORT int cuGraphAddKernelNode(struct node **node, struct graph *graph,
                                struct node *const *dependencies, size_t count,
                                const struct kernel_node *kernel) {
    ENTER(kernel);
    struct task task;
    TRY(launch_task(kernel->function, kernel->parameters, kernel->extra, &task));
    return add_node(node, graph, dependencies, count, task);
}
ALIAS(cuGraphAddKernelNode_v2, cuGraphAddKernelNode);

EXPORT int cuGraphAddMemAllocNode(struct node **node, struct graph *graph,
                                  struct node *const *dependencies, size_t count,
                                  struct allocation_node *allocation) {
    ENTER(allocation && allocation->properties.location.type == LOCATION_DEVICE);
    const struct chip *chip;
    struct task task;
    TRY(find_location(&allocation->properties, &chip));
    TRY(graph_allocate(chip, allocation->size, &task, &allocation->address));
    return add_node(node, graph, dependencies, count, task);
}

EXPORT int cuGraphAddMemFreeNode(struct node **node, struct graph *graph,
                                 struct node *const *dependencies, size_t count, void *address) {
    ENTER(region_at(address) && region_at(address)->origin == FROM_GRAPH);
    struct task task;
    TRY(free_task(address, &task));
    return add_node(node, graph, dependencies, count, task);
}

// The child's nodes become the parent's own, between two empty ones.
static int add_child(struct node **node, struct graph *graph, struct node *const *dependencies,
                     size_t count, struct child_node child) {
    if (child.ownership != CHILD_IS_MOVED)
        return CUDA_ERROR_NOT_SUPPORTED;
    ENTER(child.graph != graph && object_find(child.graph, GRAPH));
    TRY(add_node(node, graph, dependencies, count, (struct task){0}));
    uint64_t start = (*node)->end;
    TRY(graph_append(graph, child.graph, start));
    TRY(graph_add(graph, (struct task){0}, start + child.graph->duration, node));
    return handle_destroy(child.graph, GRAPH);
}

EXPORT int cuGraphAddNode(struct node **node, struct graph *graph, struct node *const *dependencies,
                          size_t count, struct any_node *wanted) {
    TRY(check(wanted));
    switch (wanted->type) {
    case KERNEL_NODE:
        return cuGraphAddKernelNode(node, graph, dependencies, count, &wanted->kernel);
    case CHILD_NODE:
        return add_child(node, graph, dependencies, count, wanted->child);
    case ALLOCATION_NODE:
        return cuGraphAddMemAllocNode(node, graph, dependencies, count, &wanted->allocation);
    case FREE_NODE:
        return cuGraphAddMemFreeNode(node, graph, dependencies, count, wanted->freed);
    }
    return CUDA_ERROR_NOT_SUPPORTED;
}

EXPORT int cuGraphAddNode_v2(struct node **node, struct graph *graph,
                             struct node *const *dependencies, const void *edges UNUSED,
                             size_t count, struct any_node *wanted) {
    return cuGraphAddNode(node, graph, dependencies, count, wanted);
}
ALIAS(cuGraphAddNode_v3, cuGraphAddNode_v2);

EXPORT int cuGraphInstantiateWithFlags(struct graph **executable, struct graph *graph,
                                       uint64_t flags UNUSED) {
    ENTER(object_find(graph, GRAPH));
    return graph_instantiate(graph, executable);
}

EXPORT int cuGraphInstantiate_v2(struct graph **executable, struct graph *graph,
                                 void *error_node UNUSED, char *log UNUSED,
                                 size_t log_size UNUSED) {
    return cuGraphInstantiateWithFlags(executable, graph, 0);
}
ALIAS(cuGraphInstantiate, cuGraphInstantiate_v2);

EXPORT int cuGraphUpload(struct graph *executable, void *handle) {
    ENTER_STREAM(stream, object_find(executable, EXECUTABLE));
    TRY(capture_forbid(stream));
    return graph_upload(executable);
}
PER_THREAD(cuGraphUpload, (struct graph * executable, void *handle), (executable, handle));

EXPORT int cuGraphInstantiateWithParams(struct graph **executable, struct graph *graph,
                                        struct instantiation *wanted) {
    TRY(check(wanted));
    TRY(cuGraphInstantiateWithFlags(executable, graph, wanted->flags));
    int status = wanted->flags & INSTANTIATE_AND_UPLOAD
                     ? cuGraphUpload(*executable, wanted->upload_stream)
                     : CUDA_SUCCESS;
    if ((wanted->result = status != CUDA_SUCCESS)) {
        ENTER(true);
        object_destroy(*executable);
    }
    return status;
}

EXPORT int cuGraphInstantiateWithParams_ptsz(struct graph **executable, struct graph *graph,
                                             struct instantiation *wanted) {
    return cuGraphInstantiateWithParams(executable, graph, wanted);
}

EXPORT int cuGraphLaunch(struct graph *executable, void *handle) {
    ENTER_STREAM(stream, object_find(executable, EXECUTABLE));
    return stream_submit(stream, graph_task(executable));
}
PER_THREAD(cuGraphLaunch, (struct graph * executable, void *handle), (executable, handle));

EXPORT int cuGraphDestroy(struct graph *graph) {
    ENTER(object_find(graph, GRAPH));
    return handle_destroy(graph, GRAPH);
}

EXPORT int cuGraphExecDestroy(struct graph *executable) {
    ENTER(object_find(executable, EXECUTABLE));
    return handle_destroy(executable, EXECUTABLE);
}

EXPORT int cuDeviceGetGraphMemAttribute(int device, enum graph_memory_attribute attribute,
                                        uint64_t *value) {
    ENTER_DEVICE(chip, device, value);
    if (attribute != GRAPH_USED_NOW && attribute != GRAPH_RESERVED_NOW)
        return CUDA_ERROR_NOT_SUPPORTED;
    struct pool *pool;
    TRY(graph_pool(chip, &pool));
    *value = attribute == GRAPH_USED_NOW ? pool->used : pool->reserved;
    return CUDA_SUCCESS;
}

EXPORT int cuDeviceGraphMemTrim(int device) {
    ENTER_DEVICE(chip, device, true);
    struct pool *pool;
    TRY(graph_pool(chip, &pool));
    pool_trim(pool, 0);
    return CUDA_SUCCESS;
}
