#include "blocks.h"
#include "seats.h"

#include <string.h>
#include <sys/mman.h>

#define PIECE 512
#define PIECES (LARGE_PAGE / PIECE)

struct block {
    struct object object;
    char *base;
    size_t pieces_taken;
    bool taken[PIECES];
};

char *map_aligned(size_t size, size_t alignment, int protection) {
    char *padded = size > SIZE_MAX - alignment
                       ? MAP_FAILED
                       : mmap(NULL, size + alignment, protection,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (padded == MAP_FAILED)
        return NULL;
    size_t head = round_up((uintptr_t)padded, alignment) - (uintptr_t)padded;
    munmap(padded, head);
    munmap(padded + head + size, alignment - head);
    return padded + head;
}

static void release_block(void *object) {
    struct block *block = object;
    munmap(block->base, LARGE_PAGE);
    seat_credit(block->object.context->chip, LARGE_PAGE);
}

static int block_create(struct context *context, struct block **created) {
    struct block *block = *created = object_new(sizeof *block, BLOCK, context, NULL);
    if (!block)
        return errors.out_of_memory;
    int status = seat_charge(context->chip, LARGE_PAGE);
    if (status == 0) {
        block->object.release = release_block;
        block->base = map_aligned(LARGE_PAGE, LARGE_PAGE, PROT_READ | PROT_WRITE);
    }
    if (block->base)
        return 0;
    object_destroy(block);
    return status ? status : errors.out_of_memory;
}

static size_t pieces_of(size_t size) {
    return round_up(size, PIECE) / PIECE;
}

static char *take_from(struct block *block, size_t pieces) {
    static const bool gap[PIECES];
    bool *found =
        block->pieces_taken + pieces <= PIECES ? memmem(block->taken, PIECES, gap, pieces) : NULL;
    if (!found)
        return NULL;
    memset(found, true, pieces);
    block->pieces_taken += pieces;
    return block->base + (found - block->taken) * PIECE;
}

int block_take(struct context *context, size_t size, struct block **block, char **address) {
    FOR_EACH(struct block, each, &context->owned[BLOCK]) {
        if ((*address = take_from(*block = each, pieces_of(size))))
            return 0;
    }
    TRY(block_create(context, block));
    *address = take_from(*block, pieces_of(size));
    return 0;
}

void block_give(struct block *block, const char *address, size_t size) {
    memset(block->taken + (address - block->base) / PIECE, false, pieces_of(size));
    if ((block->pieces_taken -= pieces_of(size)) == 0)
        object_destroy(block);
}
