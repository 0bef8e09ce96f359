// Device memory. It is host address space that costs nothing until it is touched.
#pragma once

#include "blocks.h"
#include "graphs.h"
#include "pools.h"

struct range {
    char *base;
    size_t size;
};

enum origin { FROM_DEVICE, FROM_HOST, FROM_POOL, FROM_GRAPH, FROM_PHYSICAL, FROM_IMPORT };

struct region {
    struct object object;
    struct range range;
    enum origin origin;
    const struct chip *chip; // null for host memory
    uint64_t charged;        // straight to the chip, and not through the pool
    struct pool *pool;
    bool backed; // a graph's region has an address all along, but memory only once the graph ran
    struct physical *physical;
    struct block *block;
    uint64_t imported_by; // CANN closes an import by its key
};

// Orders ranges, and calls those that overlap equal.
int compare_ranges(const void *one, const void *other);
// The region that holds an address, or null.
struct region *region_at(const void *address);
// Records a range that is mapped already. `release` must end with region_forget.
int region_add(struct context *owner, struct range range, void (*release)(void *),
               struct region **region);
void region_forget(struct region *region);
// Maps a region of the kind that `plan` describes.
int region_allocate(struct context *owner, size_t size, struct region plan, void **address);

// Rounds up to whole pages. With large pages, small allocations share them.
int device_allocate(struct context *context, size_t size, uint64_t page, void **address);
int host_allocate(struct context *context, size_t size, void **address);
// On a capturing stream, the memory comes when the graph runs.
int pool_allocate(struct pool *pool, size_t size, struct stream *stream, void **address);
// Reserves an address, and gives the task that puts memory behind it.
int graph_allocate(const struct chip *chip, size_t size, struct task *task, void **address);
int graph_pool(const struct chip *chip, struct pool **pool);
// Grows the pools of graphs by what a launch would need, and runs nothing.
int graph_upload(const struct graph *executable);

int device_free(void *address);
int host_free(void *address);
int free_task(void *address, struct task *task);

// Whether the bytes lie within device memory that exists, in one region or in adjoining ones.
bool is_device_range(const void *address, size_t size);
struct task copy_task(void *target, const void *source, size_t size);
// Writes `count` copies of the low `width` bytes of `value`.
struct task fill_task(void *target, uint32_t value, unsigned width, size_t count);
