#include "context.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bytes.h"
#include "holdings.h"
#include "process.h"
#include "tally.h"
#include "usage.h"

static bool cross_out(struct process_list *list, struct listed_process process, bool same_size) {
    for (int i = 0; i < list->count; i++) {
        if (list->processes[i].pid == process.pid &&
            (!same_size || list->processes[i].bytes == process.bytes)) {
            list->processes[i] = list->processes[--list->count];
            return true;
        }
    }
    return false;
}

/*
 * The list has the host's pids, so ours is known only as one that was not there before.
 * Neighbours may have come at the same moment, but each with a context and maybe more: the smallest
 * newcomer is a bare context, whoever it is. Returns 0 if there is none.
 */
static uint64_t newcomer_bytes(struct process_list *before, struct process_list *after) {
    /* Unchanged ones first, because a driver that hides pids shows them all alike. */
    for (int i = before->count; i-- > 0;) {
        if (cross_out(after, before->processes[i], true)) {
            before->processes[i] = before->processes[--before->count];
        }
    }
    for (int i = 0; i < before->count; i++) {
        cross_out(after, before->processes[i], false);
    }
    uint64_t least = TOO_MUCH;
    for (int i = 0; i < after->count; i++) {
        uint64_t bytes = after->processes[i].bytes;
        least = bytes > 0 ? smaller(least, bytes) : least;
    }
    return least < TOO_MUCH ? least : 0;
}

static uint64_t expected_bytes(const struct card *card, const struct context_meter *meter) {
    uint64_t measured = *usage_context_bytes(card);
    return measured ? measured : meter->assumed_bytes;
}

static void start_measuring(struct new_context *context) {
    context->turn = usage_take_turn(context->card);
    if (*usage_context_bytes(context->card) != 0) {
        return;
    }
    context->before = malloc(sizeof *context->before);
    if (context->before && !context->meter->list_processes(context->card, context->before)) {
        free(context->before);
        context->before = NULL;
    }
}

static void stop_measuring(struct new_context *context) {
    free(context->before);
    usage_end_turn(context->turn);
}

static void refuse(const struct card *card, uint64_t bytes) {
    tally_of(card)->refusals++;
    COMPLAIN("card %d: a context takes %" PRIu64 " MiB, more than is left of the slice's %" PRIu64,
             card->index, bytes / MIB, card->memory_bytes / MIB);
}

bool context_reserve(struct new_context *context, const struct card *card,
                     const struct context_meter *meter) {
    *context = (struct new_context){.card = card, .meter = meter};
    if (*usage_context_bytes(card) == 0) {
        start_measuring(context);
    }
    context->reserved = expected_bytes(card, meter);
    if (context->before) {
        /* A small slice is not refused on a guess. */
        context->reserved = smaller(context->reserved, card->memory_bytes);
    }
    if (usage_reserve(card, context->reserved)) {
        return true;
    }
    refuse(card, context->reserved);
    stop_measuring(context);
    return false;
}

void context_cancel(struct new_context *context) {
    usage_refund(context->card, context->reserved);
    stop_measuring(context);
}

static void hold(const struct card *card, uint64_t key, uint64_t bytes) {
    struct holding holding = {
        .name = NAME(CONTEXT, key), .card = card, .bytes = bytes, .context = key};
    holding_add(holding, NAME(NOTHING, 0));
}

bool context_keep(struct new_context *context, uint64_t key) {
    const struct card *card = context->card;
    struct process_list after;
    bool is_listed = context->before && context->meter->list_processes(card, &after);
    uint64_t measured = is_listed ? newcomer_bytes(context->before, &after) : 0;
    uint64_t bytes = measured ? measured : expected_bytes(card, context->meter);
    bool fits = usage_adjust(card, context->reserved, bytes);
    /* Only now, because waiting siblings go on at once and must not find our guess in their way. */
    if (measured) {
        *usage_context_bytes(card) = measured;
    }
    if (!fits) {
        refuse(card, bytes);
        context_cancel(context);
        return false;
    }
    hold(card, key, bytes);
    stop_measuring(context);
    return true;
}

bool context_adopt(const struct card *card, const struct context_meter *meter, uint64_t key) {
    if (holding_card(NAME(CONTEXT, key))) {
        return true;
    }
    uint64_t bytes = expected_bytes(card, meter);
    if (!usage_reserve(card, bytes)) {
        tally_of(card)->refusals++;
        return false;
    }
    hold(card, key, bytes);
    return true;
}
