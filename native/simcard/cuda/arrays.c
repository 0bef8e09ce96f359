// Arrays take memory but have no address, and the simulation gives them no contents.
#include "compute/capture.h"
#include "compute/memory.h"
#include "compute/seats.h"
#include "library.h"

#define MAX_EXTENT 131072
#define MAX_LEVELS 18
#define ROW_ALIGNMENT 64

enum array_flag { LAYERED = 0x01, CUBEMAP = 0x04, SPARSE = 0x40, DEFERRED_MAPPING = 0x80 };

struct shape_2d {
    size_t width, height;
    unsigned format, channels;
};

struct shape {
    size_t width, height, depth;
    unsigned format, channels, flags;
};

struct array {
    struct object object;
    uint64_t charged;
};

// 0 for a format that is not simulated.
static unsigned channel_size(unsigned format) {
    static const unsigned char sizes[] = {
        [0x01] = 1, [0x02] = 2, [0x03] = 4, // unsigned
        [0x08] = 1, [0x09] = 2, [0x0a] = 4, // signed
        [0x10] = 2, [0x20] = 4,             // half and float
    };
    return format < LENGTH(sizes) ? sizes[format] : 0;
}

static uint64_t footprint(const struct shape *shape, unsigned levels) {
    if (shape->flags & (SPARSE | DEFERRED_MAPPING))
        return 0;
    uint64_t size = 0, element = channel_size(shape->format) * shape->channels;
    for (unsigned level = 0; level < levels; level++) {
        uint64_t row = round_up(larger(shape->width >> level, 1) * element, ROW_ALIGNMENT);
        uint64_t depth = shape->flags & (LAYERED | CUBEMAP) ? shape->depth : shape->depth >> level;
        size += row * larger(shape->height >> level, 1) * larger(depth, 1);
    }
    return round_up(size, LARGE_PAGE);
}

static bool is_valid(const struct shape *shape) {
    return shape && shape->width > 0 && channel_size(shape->format) > 0 &&
           (shape->channels == 1 || shape->channels == 2 || shape->channels == 4) &&
           larger(shape->width, larger(shape->height, shape->depth)) <= MAX_EXTENT;
}

static void release_array(void *object) {
    struct array *array = object;
    seat_credit(array->object.context->chip, array->charged);
}

EXPORT int cuMipmappedArrayCreate(struct array **created, const struct shape *shape,
                                  unsigned levels) {
    ENTER_CONTEXT(context, created && is_valid(shape));
    TRY(capture_check_unsafe_call());
    uint64_t size = footprint(shape, smaller(larger(levels, 1), MAX_LEVELS));
    TRY(seat_charge(context->chip, size));
    struct array *array = object_new(sizeof *array, ARRAY, context, release_array);
    if (!array) {
        seat_credit(context->chip, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    array->charged = size;
    *created = array;
    return CUDA_SUCCESS;
}

EXPORT int cuArray3DCreate_v2(struct array **array, const struct shape *shape) {
    return cuMipmappedArrayCreate(array, shape, 1);
}

EXPORT int cuArrayCreate_v2(struct array **array, const struct shape_2d *flat) {
    TRY(check(flat));
    struct shape shape = {flat->width, flat->height, 0, flat->format, flat->channels, 0};
    return cuMipmappedArrayCreate(array, &shape, 1);
}

EXPORT int cuArrayDestroy(struct array *array) {
    ENTER(true);
    return handle_destroy(array, ARRAY);
}
ALIAS(cuMipmappedArrayDestroy, cuArrayDestroy);
