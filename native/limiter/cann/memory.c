/* Device memory that is known by its address, and the queries on how much is left. */
#include "cann.h"
#include "core/bytes.h"
#include "core/pools.h"
#include "core/usage.h"

#define LIBRARY CANN

enum {
    ACL_ALIGNMENT = 32,
    ACL_PADDING = 32,
    RT_PLACE_BITS = 0x3FF,
    RT_PLACE_HOST = 0x81,
    RT_GIB_PAGE_BITS = 0x30000,
    TOTAL_MEMORY_ATTRIBUTE = 301,
};

static uint64_t paged(uint64_t size, int policy) {
    return wants_gib_pages(policy) ? round_up(size, GIB) : size;
}

static uint64_t padded(uint64_t size, int policy) {
    if (size == 0 || wants_gib_pages(policy)) {
        return paged(size, policy);
    }
    return plus(round_up(size, ACL_ALIGNMENT), ACL_PADDING);
}

static uint64_t typed(uint64_t size, uint32_t type) {
    if ((type & RT_PLACE_BITS) == RT_PLACE_HOST) {
        return 0;
    }
    return type & RT_GIB_PAGE_BITS ? round_up(size, GIB) : size;
}

static int show_slice(int code, size_t *free, size_t *total) {
    const struct card *card;
    if (code == 0 && (code = cann_card(CURRENT_DEVICE, &card)) == 0) {
        pools_review(false);
        usage_narrow(card, free, total);
    }
    return code;
}

/* Programs ask this of every device, so another's chip is no error yet. */
static void show_size(uint32_t device, int attribute, int64_t *value) {
    const struct card *card;
    if (attribute == TOTAL_MEMORY_ATTRIBUTE) {
        *value = cann_card((int32_t)device, &card) == 0 ? smaller(*value, card->memory_bytes) : 0;
    }
}

#define DESCRIBER(function, parameters)                                                            \
    CANN_AFTER(function, parameters, (device, attribute, value),                                   \
               show_size(device, attribute, value))

#define ALLOCATOR(function, size, parameters, arguments)                                           \
    CANN_ALLOCATOR(function, POINTER, CURRENT_DEVICE, size, parameters, arguments)

#define QUERY(function, parameters, arguments)                                                     \
    CANN_HOOK(function, parameters, arguments) {                                                   \
        return show_slice(REAL(function) arguments, free, total);                                  \
    }

// clang-format off
WITH_IMPL(ALLOCATOR, aclrtMalloc, padded(size, policy),
          (void **out, size_t size, int policy), (out, size, policy))
WITH_IMPL(ALLOCATOR, aclrtMallocAlign32, paged(size, policy),
          (void **out, size_t size, int policy), (out, size, policy))
WITH_IMPL(ALLOCATOR, aclrtMallocCached, padded(size, policy),
          (void **out, size_t size, int policy), (out, size, policy))
WITH_IMPL(ALLOCATOR, aclrtMallocWithCfg, paged(size, policy),
          (void **out, size_t size, int policy, void *config), (out, size, policy, config))
WITH_IMPL(ALLOCATOR, aclrtMallocForTaskScheduler, paged(size, policy),
          (void **out, size_t size, int policy, void *config), (out, size, policy, config))
WITH_IMPL(ALLOCATOR, aclrtMemAllocManaged, size,
          (void **out, uint64_t size, uint32_t flag), (out, size, flag))

ALLOCATOR(rtMalloc, typed(size, type),
          (void **out, uint64_t size, uint32_t type, uint16_t module), (out, size, type, module))
ALLOCATOR(rtMallocCached, typed(size, type),
          (void **out, uint64_t size, uint32_t type, uint16_t module), (out, size, type, module))
ALLOCATOR(rtsMalloc, paged(size, policy),
          (void **out, uint64_t size, int policy, int advice, void *config),
          (out, size, policy, advice, config))
ALLOCATOR(rtMemAlloc, paged(size, policy),
          (void **out, uint64_t size, int policy, int advice, void *config),
          (out, size, policy, advice, config))
ALLOCATOR(rtDvppMalloc, size,
          (void **out, uint64_t size, uint16_t module), (out, size, module))
ALLOCATOR(rtDvppMallocWithFlag, size,
          (void **out, uint64_t size, uint32_t flag, uint16_t module), (out, size, flag, module))
ALLOCATOR(rtMemAllocManaged, size,
          (void **out, uint64_t size, uint32_t flag, uint16_t module), (out, size, flag, module))

WITH_IMPL(CANN_RELEASER, aclrtFree, POINTER)
WITH_IMPL(CANN_RELEASER, aclrtFreeWithDevSync, POINTER)
CANN_RELEASER(rtFree, POINTER)
CANN_RELEASER(rtsFree, POINTER)
CANN_RELEASER(rtFreeWithDevSync, POINTER)
CANN_RELEASER(rtDvppFree, POINTER)
CANN_RELEASER(rtMemFreeManaged, POINTER)

WITH_IMPL(QUERY, aclrtGetMemInfo, (int kind, size_t *free, size_t *total), (kind, free, total))
QUERY(rtMemGetInfoEx, (int kind, size_t *free, size_t *total), (kind, free, total))
QUERY(rtsMemGetInfo, (int kind, size_t *free, size_t *total), (kind, free, total))
QUERY(rtMemGetInfo, (size_t *free, size_t *total), (free, total))
WITH_IMPL(DESCRIBER, aclrtGetDeviceInfo, (uint32_t device, int attribute, int64_t *value))
DESCRIBER(rtsDeviceGetInfo, (uint32_t device, int attribute, int64_t *value))
// clang-format on
