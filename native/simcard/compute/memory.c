#include "memory.h"
#include "capture.h"
#include "seats.h"

#include <search.h>
#include <sys/mman.h>

#define LARGEST_SMALL_ALLOCATION MIB
#define GRAPH_POOL_CHUNK (32 * MIB)

int compare_ranges(const void *one, const void *other) {
    const struct range *left = one, *right = other;
    if ((uintptr_t)left->base + left->size <= (uintptr_t)right->base)
        return -1;
    return (uintptr_t)right->base + right->size <= (uintptr_t)left->base;
}

struct region *region_at(const void *address) {
    char **found = tfind(&(struct range){(char *)address, 1}, &process.regions, compare_ranges);
    return found ? (struct region *)(*found - offsetof(struct region, range)) : NULL;
}

int region_add(struct context *owner, struct range range, void (*release)(void *),
               struct region **region) {
    if (!(*region = object_new(sizeof **region, REGION, owner, NULL)))
        return errors.out_of_memory;
    (*region)->range = range;
    if (!tsearch(&(*region)->range, &process.regions, compare_ranges)) {
        object_destroy(*region);
        return errors.out_of_memory;
    }
    (*region)->object.release = release;
    return 0;
}

void region_forget(struct region *region) {
    tdelete(&region->range, &process.regions, compare_ranges);
}

static int back(struct region *region) {
    if (region->backed)
        return 0;
    if (region->pool)
        TRY(pool_take(region->pool, region->range.size));
    else if (region->charged)
        TRY(seat_charge(region->chip, region->charged));
    region->backed = true;
    return 0;
}

static void unback(struct region *region) {
    if (!region->backed)
        return;
    region->backed = false;
    if (region->pool)
        pool_give(region->pool, region->range.size);
    else if (region->charged)
        seat_credit(region->chip, region->charged);
}

static void release_region(void *object) {
    struct region *region = object;
    unback(region);
    munmap(region->range.base, region->range.size);
    region_forget(region);
}

int region_allocate(struct context *owner, size_t size, struct region plan, void **address) {
    char *base = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED)
        return errors.out_of_memory;
    struct region *region;
    int status = region_add(owner, (struct range){base, size}, release_region, &region);
    if (status != 0) {
        munmap(base, size);
        return status;
    }
    plan.object = region->object;
    plan.range = region->range;
    *region = plan;
    if (region->origin != FROM_GRAPH && (status = back(region)) != 0)
        object_destroy(region);
    else
        *address = base;
    return status;
}

static void release_packed(void *object) {
    struct region *region = object;
    block_give(region->block, region->range.base, region->range.size);
    region_forget(region);
}

static int allocate_packed(struct context *context, size_t size, void **address) {
    struct block *block;
    struct region *region;
    char *base;
    TRY(block_take(context, size, &block, &base));
    int status = region_add(context, (struct range){base, size}, release_packed, &region);
    if (status != 0) {
        block_give(block, base, size);
        return status;
    }
    region->origin = FROM_DEVICE;
    region->chip = context->chip;
    region->block = block;
    region->backed = true;
    *address = base;
    return 0;
}

int device_allocate(struct context *context, size_t size, uint64_t page, void **address) {
    TRY(check(address && size > 0));
    TRY(capture_check_unsafe_call());
    if (context->is_green && !(context = process.primary_contexts[context->chip->index]))
        return errors.no_context;
    if (page == LARGE_PAGE && size <= LARGEST_SMALL_ALLOCATION)
        return allocate_packed(context, size, address);
    struct region plan = {
        .origin = FROM_DEVICE, .chip = context->chip, .charged = round_up(size, page)};
    return region_allocate(context, size, plan, address);
}

int host_allocate(struct context *context, size_t size, void **address) {
    TRY(check(address && size > 0));
    TRY(capture_check_unsafe_call());
    return region_allocate(context, size, (struct region){.origin = FROM_HOST}, address);
}

int graph_pool(const struct chip *chip, struct pool **pool) {
    struct pool **kept = &process.graph_pools[chip->index];
    if (!*kept) {
        TRY(pool_create(NULL, chip, GRAPH_POOL_CHUNK, kept));
        (*kept)->release_threshold = UINT64_MAX;
    }
    *pool = *kept;
    return 0;
}

static int back_graph_region(const struct task *task) {
    return back(region_at(task->target));
}

int graph_allocate(const struct chip *chip, size_t size, struct task *task, void **address) {
    struct region plan = {.origin = FROM_GRAPH, .chip = chip};
    TRY(check(address && size > 0));
    TRY(graph_pool(chip, &plan.pool));
    TRY(region_allocate(NULL, size, plan, address));
    *task = (struct task){.effect = back_graph_region, .target = *address};
    return 0;
}

int pool_allocate(struct pool *pool, size_t size, struct stream *stream, void **address) {
    TRY(check(address && size > 0));
    if (stream->capture && pool->chip) {
        struct task task;
        TRY(graph_allocate(pool->chip, size, &task, address));
        return stream_submit(stream, task);
    }
    TRY(stream_order(stream));
    return region_allocate(NULL, size,
                           (struct region){.origin = FROM_POOL, .chip = pool->chip, .pool = pool},
                           address);
}

static struct region *find_freeable(const void *address) {
    struct region *region = region_at(address);
    bool freeable = region && region->range.base == address && region->origin != FROM_HOST &&
                    region->origin != FROM_PHYSICAL && region->origin != FROM_IMPORT;
    return freeable ? region : NULL;
}

// A graph's region keeps its address, for the graph's next run.
static int free_region(const struct task *task) {
    struct region *region = find_freeable(task->target);
    TRY(check(region && region->backed));
    if (region->origin == FROM_GRAPH)
        unback(region);
    else
        object_destroy(region);
    return 0;
}

int free_task(void *address, struct task *task) {
    *task = (struct task){.effect = free_region, .target = address};
    return check(find_freeable(address));
}

// Whether the address is that of an allocation node which has no memory behind it yet.
static bool awaits_launch(const struct graph *graph, const void *address) {
    const struct node *node;
    STAILQ_FOREACH(node, &graph->nodes, later) {
        if (node->task.effect == back_graph_region && node->task.target == address)
            return !region_at(address)->backed;
    }
    return false;
}

int graph_upload(const struct graph *executable) {
    uint64_t live[MAX_CHIPS] = {0};
    const struct node *node;
    STAILQ_FOREACH(node, &executable->nodes, later) {
        if (!awaits_launch(executable, node->task.target))
            continue;
        const struct region *region = region_at(node->task.target);
        uint64_t *bytes = &live[region->chip->index];
        if (node->task.effect == free_region)
            *bytes -= pool_piece(region->range.size);
        if (node->task.effect == back_graph_region) {
            TRY(pool_take(region->pool, *bytes += pool_piece(region->range.size)));
            pool_give(region->pool, *bytes);
        }
    }
    return 0;
}

int device_free(void *address) {
    struct task task;
    TRY(free_task(address, &task));
    TRY(capture_check_unsafe_call());
    return free_region(&task);
}

int host_free(void *address) {
    struct region *region = region_at(address);
    TRY(check(region && region->range.base == address && region->origin == FROM_HOST));
    object_destroy(region);
    return 0;
}

bool is_device_range(const void *address, size_t size) {
    for (const char *next = address; size > 0;) {
        const struct region *region = region_at(next);
        if (!region || (!region->backed && region->origin != FROM_GRAPH))
            return false;
        size_t covered = smaller(size, region->range.base + region->range.size - next);
        next += covered;
        size -= covered;
    }
    return true;
}

static int copy(const struct task *task) {
    memmove(task->target, task->source, task->size);
    return 0;
}

struct task copy_task(void *target, const void *source, size_t size) {
    return (struct task){.effect = copy, .target = target, .source = source, .size = size};
}

static int fill(const struct task *task) {
    TRY(check(is_device_range(task->target, task->size)));
    if (task->width == 1)
        memset(task->target, task->value, task->size);
    else
        for (size_t offset = 0; offset < task->size; offset += task->width)
            memcpy((char *)task->target + offset, &task->value, task->width);
    return 0;
}

struct task fill_task(void *target, uint32_t value, unsigned width, size_t count) {
    size_t size = count > SIZE_MAX / width ? SIZE_MAX : count * width;
    return (struct task){
        .effect = fill, .target = target, .size = size, .value = value, .width = width};
}
