#include "graphs.h"

#include <stdlib.h>

static void release_graph(void *object) {
    struct graph *graph = object;
    for (struct node *node; (node = STAILQ_FIRST(&graph->nodes)); free(node))
        STAILQ_REMOVE_HEAD(&graph->nodes, later);
}

int graph_create(enum kind kind, struct graph **graph) {
    TRY(check(graph));
    if (!(*graph = object_new(sizeof **graph, kind, NULL, release_graph)))
        return errors.out_of_memory;
    STAILQ_INIT(&(*graph)->nodes);
    return 0;
}

int graph_add(struct graph *graph, struct task task, uint64_t start, struct node **node) {
    if (!(*node = malloc(sizeof **node)))
        return errors.out_of_memory;
    **node = (struct node){.task = task, .end = start + task.duration};
    STAILQ_INSERT_TAIL(&graph->nodes, *node, later);
    graph->duration = larger(graph->duration, (*node)->end);
    return 0;
}

int graph_append(struct graph *graph, const struct graph *other, uint64_t start) {
    struct node *node, *copy;
    STAILQ_FOREACH(node, &other->nodes, later) {
        TRY(graph_add(graph, node->task, start + node->end - node->task.duration, &copy));
    }
    return 0;
}

int graph_instantiate(const struct graph *graph, struct graph **executable) {
    TRY(graph_create(EXECUTABLE, executable));
    int status = graph_append(*executable, graph, 0);
    if (status != 0)
        object_destroy(*executable);
    return status;
}

// A node is added after those it depends on, so the list's order is a valid one.
static int replay(const struct task *task) {
    const struct graph *graph = task->source;
    if (!object_find(graph, GRAPH) && !object_find(graph, EXECUTABLE))
        return errors.bad_handle;
    const struct node *node;
    STAILQ_FOREACH(node, &graph->nodes, later) {
        if (node->task.effect)
            TRY(node->task.effect(&node->task));
    }
    return 0;
}

struct task graph_task(const struct graph *graph) {
    return (struct task){.duration = graph->duration, .effect = replay, .source = graph};
}
