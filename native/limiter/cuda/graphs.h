/*
 * Memory that graphs own. The driver takes it when a graph is uploaded or launched, shares it among
 * graphs, and keeps it until a trim. So each graph's need is added up from its nodes, room for it
 * is made before it runs, and the charge is then the driver's own figure.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/slice.h"

struct capture {
    void *graph;
    uint64_t id; /* 0 for a graph that is built node by node */
};

/* Refuses a node whose graph could not run now, because programs recover best at an allocation. */
int graph_check_allocation(struct capture capture, const struct card *card, void *stream,
                           uint64_t size);
void graph_note_allocation(void *graph, const struct card *card, uint64_t size);
void graph_note_free(void *graph, void *stream, uint64_t size);
/* The child has become part of the graph, and ends with it. */
void graph_note_child(void *graph, void *child);
void graph_note_instance(void *graph, void *executable);
void graph_forget(void *graph);

/* Returns 0, or the code to refuse with. Follow 0 with the launch, and that with graph_ran. */
int graph_make_room(void *executable);
void graph_ran(void *executable, int code);

/* Brings the charge up to date. After a wait, room that launches did not use is given back. */
void graphs_review(bool after_wait);
