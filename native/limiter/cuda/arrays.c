/* Arrays, whose layout the driver keeps to itself: their size is estimated, on the high side. */
#include "core/bytes.h"
#include "cuda.h"

#define LIBRARY CUDA

enum { LAYERED = 0x01, CUBEMAP = 0x04, SPARSE = 0x40, DEFERRED_MAPPING = 0x80 };
enum { TILE_BYTES = 512, TILE_ROWS = 8, MOST_LEVELS = 64 };

struct flat_shape {
    size_t width, height;
    int format;
    unsigned channels;
};

struct shape {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
};

static uint64_t element_bytes(const struct shape *shape) {
    enum { U8 = 0x01, U16 = 0x02, U32 = 0x03, S8 = 0x08, S16 = 0x09, S32 = 0x0A };
    enum { HALF = 0x10, FLOAT = 0x20, FIRST_COMPRESSED = 0x91, LAST_COMPRESSED = 0x9E };
    switch (shape->format) {
    case U8:
    case S8:
        return shape->channels;
    case U32:
    case S32:
    case FLOAT:
        return times(4, shape->channels);
    case U16:
    case S16:
    case HALF:
        return times(2, shape->channels);
    default: /* no normalised or video format is wider than four 16-bit channels */
        return shape->format >= FIRST_COMPRESSED && shape->format <= LAST_COMPRESSED ? 1 : 8;
    }
}

static uint64_t at_level(uint64_t extent, unsigned level) {
    return extent >> level ? extent >> level : 1;
}

static uint64_t estimate(const struct shape *shape, unsigned levels) {
    uint64_t bytes = 0;
    for (unsigned level = 0; level == 0 || level < smaller(levels, MOST_LEVELS); level++) {
        uint64_t row =
            round_up(times(at_level(shape->width, level), element_bytes(shape)), TILE_BYTES);
        uint64_t rows = shape->height ? round_up(at_level(shape->height, level), TILE_ROWS) : 1;
        uint64_t planes = at_level(shape->depth, shape->flags & (LAYERED | CUBEMAP) ? 0 : level);
        bytes = plus(bytes, times(times(row, rows), planes));
    }
    return bytes;
}

static int reserve(struct charge *charge, const struct shape *shape, unsigned levels) {
    if (!shape || shape->flags & (SPARSE | DEFERRED_MAPPING)) {
        return 0;
    }
    int code = cuda_charge_context(charge);
    return code ? code : cuda_reserve(charge, estimate(shape, levels));
}

HOOK(cuArrayCreate_v2, 3020, (void **out, const struct flat_shape *flat), (out, flat)) {
    struct charge charge = {0};
    int code = 0;
    if (flat) {
        struct shape shape = {flat->width, flat->height, 0, flat->format, flat->channels, 0};
        code = reserve(&charge, &shape, 1);
    }
    code = code ? code : REAL(cuArrayCreate_v2)(out, flat);
    return CUDA_SETTLE(&charge, code, ARRAY, out);
}

HOOK(cuArray3DCreate_v2, 3020, (void **out, const struct shape *shape), (out, shape)) {
    struct charge charge = {0};
    int code = reserve(&charge, shape, 1);
    code = code ? code : REAL(cuArray3DCreate_v2)(out, shape);
    return CUDA_SETTLE(&charge, code, ARRAY, out);
}

HOOK(cuMipmappedArrayCreate, 5000, (void **out, const struct shape *shape, unsigned levels),
     (out, shape, levels)) {
    struct charge charge = {0};
    int code = reserve(&charge, shape, levels);
    code = code ? code : REAL(cuMipmappedArrayCreate)(out, shape, levels);
    return CUDA_SETTLE(&charge, code, ARRAY, out);
}

AFTER(cuArrayDestroy, 2000, (void *array), (array), holding_release(NAME(ARRAY, array)))
AFTER(cuMipmappedArrayDestroy, 5000, (void *array), (array), holding_release(NAME(ARRAY, array)))
