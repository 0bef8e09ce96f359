// Tasks that are recorded once and launched as one: CUDA's graphs and CANN's models.
#pragma once

#include "streams.h"

struct node {
    struct task task;
    uint64_t end; // from the start of the graph
    STAILQ_ENTRY(node) later;
};

struct graph {
    struct object object;
    uint64_t duration; // of the longest path, since branches overlap
    STAILQ_HEAD(, node) nodes;
};

// `kind` is GRAPH or EXECUTABLE.
int graph_create(enum kind kind, struct graph **graph);
int graph_add(struct graph *graph, struct task task, uint64_t start, struct node **node);
int graph_append(struct graph *graph, const struct graph *other, uint64_t start);
int graph_instantiate(const struct graph *graph, struct graph **executable);
struct task graph_task(const struct graph *graph);
