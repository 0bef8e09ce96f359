#include "graphs.h"

#include <stdlib.h>

#include "core/bytes.h"
#include "core/process.h"
#include "core/usage.h"
#include "cuda.h"

#define LIBRARY CUDA

enum { USED_BYTES = 0, RESERVED_BYTES = 2, NODE_ALIGNMENT = 512 };

IMPORT(cuDeviceGetGraphMemAttribute, (int device, int attribute, void *value));

struct figures {
    uint64_t reserved, used;
};

/* What one graph, or its executable form, allocates on one card. */
struct need {
    void *graph;
    const struct card *card;
    uint64_t capture_id;
    /* Along one stream the driver reuses what was freed. Across several it may not be able to. */
    void *only_stream;
    bool is_one_stream;
    uint64_t sum, live, peak;
    struct figures after_last_run;
    struct need *_Atomic next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct need *_Atomic needs;
static _Atomic bool any_memory;
static struct graph_memory {
    const struct card *card;
    struct figures driver;
    uint64_t expected; /* by launches since the last wait */
    int launching;
} memory[MAX_CARDS];

IN_FORKED_CHILD(start_afresh) {
    pthread_mutex_init(&lock, NULL);
    needs = NULL;
    for (int i = 0; any_memory && i < MAX_CARDS; i++) {
        memory[i] = (struct graph_memory){0};
    }
}

#define FOR_EACH_NEED(need, handle)                                                                \
    for (struct need *need = needs; need; need = need->next)                                       \
        if (need->graph == (handle))

static uint64_t charge_of(const struct graph_memory *state) {
    return larger(state->expected, state->driver.reserved);
}

static struct graph_memory *refresh(const struct card *card, bool after_wait) {
    struct graph_memory *state = &memory[card->position];
    struct figures now;
    uint64_t before = charge_of(state);
    int device = cuda_device(card), mode = cuda_swap_capture_mode(RELAXED_CAPTURE);
    if (REAL(cuDeviceGetGraphMemAttribute)(device, RESERVED_BYTES, &now.reserved) == 0 &&
        REAL(cuDeviceGetGraphMemAttribute)(device, USED_BYTES, &now.used) == 0) {
        state->driver = now;
        state->expected = after_wait && state->launching == 0 ? 0 : state->expected;
    }
    cuda_swap_capture_mode(mode);
    usage_force(state->card = card, before, charge_of(state));
    any_memory = true;
    return state;
}

void graphs_review(bool after_wait) {
    if (any_memory) {
        LOCKED(&lock);
        for (int i = 0; i < MAX_CARDS; i++) {
            if (memory[i].card) {
                refresh(memory[i].card, after_wait);
            }
        }
    }
}

static uint64_t bytes_of(const struct need *need) {
    return need->is_one_stream ? need->peak : need->sum;
}

/* The size that the graphs' memory may reach if this one runs now. */
static uint64_t size_with(const struct need *need, struct figures now) {
    struct figures last = need->after_last_run;
    if (last.reserved > 0 && now.reserved >= last.reserved && now.used <= last.used) {
        return now.reserved;
    }
    return round_up(plus(now.used, bytes_of(need)), POOL_STEP);
}

static bool expect(const struct need *need) {
    struct graph_memory *state = refresh(need->card, false);
    uint64_t before = charge_of(state), after = larger(before, size_with(need, state->driver));
    if (!charge_adjust(need->card, before, after)) {
        return false;
    }
    state->expected = after;
    return true;
}

int graph_make_room(void *executable) {
    if (!needs) {
        return 0;
    }
    LOCKED(&lock);
    FOR_EACH_NEED(need, executable) {
        if (!expect(need)) {
            return CU_OUT_OF_MEMORY;
        }
    }
    FOR_EACH_NEED(need, executable) {
        memory[need->card->position].launching++;
    }
    return 0;
}

void graph_ran(void *executable, int code) {
    if (!needs) {
        return;
    }
    LOCKED(&lock);
    FOR_EACH_NEED(need, executable) {
        memory[need->card->position].launching--;
        struct figures now = refresh(need->card, code != 0)->driver;
        need->after_last_run = code == 0 ? now : need->after_last_run;
    }
}

static struct need *remember(struct need wanted) {
    struct need *need = malloc(sizeof *need);
    if (need) {
        *need = wanted;
        need->next = needs;
        needs = need;
    }
    return need;
}

void graph_forget(void *graph) {
    if (!needs) {
        return;
    }
    LOCKED(&lock);
    for (struct need *_Atomic *link = &needs, *need; (need = *link);) {
        if (need->graph == graph) {
            *link = need->next;
            free(need);
        } else {
            link = &need->next;
        }
    }
}

static struct need *need_of(struct capture capture, const struct card *card, void *stream) {
    struct need fresh = {capture.graph, card, capture.id, stream, .is_one_stream = capture.id != 0};
    FOR_EACH_NEED(need, capture.graph) {
        if (need->card != card) {
            continue;
        }
        /* The graph of a capture that failed is gone with no call, and its handle is used again. */
        if (capture.id != 0 && need->capture_id != 0 && need->capture_id != capture.id) {
            fresh.next = need->next;
            *need = fresh;
        }
        need->is_one_stream &= capture.id != 0 && stream == need->only_stream;
        return need;
    }
    return remember(fresh);
}

static struct need grown(struct need need, uint64_t size) {
    need.sum = plus(need.sum, round_up(size, NODE_ALIGNMENT));
    need.live = plus(need.live, round_up(size, NODE_ALIGNMENT));
    need.peak = larger(need.peak, need.live);
    need.after_last_run = (struct figures){0};
    return need;
}

int graph_check_allocation(struct capture capture, const struct card *card, void *stream,
                           uint64_t size) {
    LOCKED(&lock);
    struct need *need = need_of(capture, card, stream);
    if (!need) {
        return CU_OUT_OF_MEMORY;
    }
    struct graph_memory *state = refresh(card, false);
    struct need wanted = grown(*need, size);
    uint64_t before = charge_of(state), after = larger(before, size_with(&wanted, state->driver));
    if (!charge_adjust(card, before, after)) {
        return CU_OUT_OF_MEMORY;
    }
    usage_force(card, after, before);
    return 0;
}

void graph_note_allocation(void *graph, const struct card *card, uint64_t size) {
    LOCKED(&lock);
    FOR_EACH_NEED(need, graph) {
        if (need->card == card) {
            *need = grown(*need, size);
        }
    }
}

void graph_note_free(void *graph, void *stream, uint64_t size) {
    LOCKED(&lock);
    FOR_EACH_NEED(need, graph) {
        need->is_one_stream &= stream == need->only_stream;
        need->live -= smaller(need->live, round_up(size, NODE_ALIGNMENT));
    }
}

static void add_needs(void *graph, void *child) {
    LOCKED(&lock);
    FOR_EACH_NEED(need, child) {
        struct need *whole = need_of((struct capture){graph, 0}, need->card, NULL);
        if (whole) {
            *whole = grown(*whole, bytes_of(need));
        }
    }
}

void graph_note_child(void *graph, void *child) {
    add_needs(graph, child);
    graph_forget(child);
}

void graph_note_instance(void *graph, void *executable) {
    graph_forget(executable);
    LOCKED(&lock);
    FOR_EACH_NEED(need, graph) {
        struct need copy = *need;
        copy.graph = executable;
        remember(copy);
    }
}
