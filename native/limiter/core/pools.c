#include "pools.h"

#include <stdlib.h>
#include <string.h>

#include "bytes.h"
#include "pointers.h"
#include "process.h"
#include "tally.h"
#include "usage.h"

/* The vendors number these alike. */
enum { RESERVED_BYTES = 5, USED_BYTES = 7 };

struct pool {
    const struct pool_driver *driver;
    void *handle;
    const struct card *card;
    uint64_t context, charged;
    struct pool *_Atomic next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pool *_Atomic pools;

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&lock, NULL);
    pools = NULL;
}

static struct pool *_Atomic *link_to(void *handle) {
    struct pool *_Atomic *link = &pools;
    while (*link && (*link)->handle != handle) {
        link = &(*link)->next;
    }
    return link;
}

static void unlink_pool(struct pool *_Atomic *link) {
    struct pool *pool = *link;
    *link = pool->next;
    pointers_end_pool(pool->handle, pool->card, pool->charged);
    free(pool);
}

bool pool_add(const struct pool_driver *driver, void *handle, const struct card *card,
              uint64_t context) {
    LOCKED(&lock);
    struct pool *_Atomic *link = link_to(handle);
    struct pool *pool = *link ? NULL : malloc(sizeof *pool);
    if (pool) {
        *pool = (struct pool){.driver = driver, .handle = handle, .card = card, .context = context};
        *link = pool;
    }
    return *link != NULL;
}

const struct card *pool_card(void *handle) {
    LOCKED(&lock);
    const struct pool *pool = *link_to(handle);
    return pool ? pool->card : NULL;
}

int pool_destroy(void *handle, int (*destroy)(void *handle)) {
    LOCKED(&lock);
    struct pool *_Atomic *link = link_to(handle);
    int code = destroy(handle);
    if (code == 0 && *link) {
        unlink_pool(link);
    }
    return code;
}

void pools_forget(uint64_t context) {
    LOCKED(&lock);
    for (struct pool *_Atomic *link = &pools; *link;) {
        if ((*link)->context == context) {
            unlink_pool(link);
        } else {
            link = &(*link)->next;
        }
    }
}

/* A pool that does not answer is taken to be as large as its charge, and full. */
static uint64_t read_bytes(const struct pool *pool, int attribute) {
    uint64_t bytes;
    return pool->driver->read(pool->handle, attribute, &bytes) == 0 ? bytes : pool->charged;
}

static void review(struct pool *pool) {
    uint64_t bytes = read_bytes(pool, RESERVED_BYTES);
    usage_force(pool->card, pool->charged, bytes);
    pool->charged = bytes;
}

static void review_all(bool trim) {
    for (struct pool *pool = pools; pool; pool = pool->next) {
        if (trim) {
            pool->driver->trim(pool->handle);
        }
        review(pool);
    }
}

void pools_review(bool trim) {
    if (pools) {
        LOCKED(&lock);
        review_all(trim);
    }
}

/* Reserves the most that the pool can grow by, or nothing if it need not and the slice is full. */
static bool make_room(struct pool *pool, uint64_t size, uint64_t *growth) {
    *growth = round_up(size, pool->driver->step);
    if (usage_reserve(pool->card, *growth)) {
        return true;
    }
    review(pool);
    if (plus(read_bytes(pool, USED_BYTES), size) <= pool->charged) {
        *growth = 0;
        return true;
    }
    review_all(true);
    return usage_reserve(pool->card, *growth);
}

static int refuse(const struct pool *pool) {
    tally_of(pool->card)->refusals++;
    return pool->driver->out_of_memory;
}

static int allocate_in(struct pool *pool, const struct pool_request *request) {
    uint64_t growth, bytes, address;
    if (!make_room(pool, request->size, &growth)) {
        return refuse(pool);
    }
    int code = request->ask(request);
    uint64_t reserved = pool->charged + growth;
    if (pool->driver->read(pool->handle, RESERVED_BYTES, &bytes) != 0) {
        bytes = code == 0 ? reserved : pool->charged;
    }
    bool fits = usage_adjust(pool->card, reserved, bytes);
    if (!fits) {
        usage_force(pool->card, reserved, bytes);
    }
    pool->charged = bytes;
    if (code != 0) {
        return code;
    }
    if (!fits) {
        /* The pool's idle memory was in pieces too small, and it grew after all. */
        request->undo(request);
        review_all(true);
        return refuse(pool);
    }
    memcpy(&address, request->out, sizeof address);
    struct holding holding = {NAME(POINTER, address), pool->card, .context = pool->context};
    pointer_add_pooled(&holding, pool->handle);
    return 0;
}

int pool_allocate(const struct pool_request *request) {
    LOCKED(&lock);
    struct pool *pool = *link_to(request->pool);
    return pool && request->out && request->size > 0 ? allocate_in(pool, request)
                                                     : request->ask(request);
}
