/* Device memory that is known by a handle and mapped later, as by torch_npu's growing segments. */
#include "cann.h"
#include "core/bytes.h"

#define LIBRARY CANN

enum { ON_HOST = 0, ON_HOST_NUMA_NODE = 4 };
enum { HBM_GIB = 10, HBM_P2P_GIB = 11, ANY_GIB = 14, ANY_P2P_GIB = 17, RT_GIB_PAGES = 2 };

struct acl_properties {
    int handle_type, allocation_type, memory_kind;
    uint32_t device;
    int side;
    uint64_t reserved;
};

struct rt_properties {
    uint32_t side, device, module, page_type, memory_type;
    uint64_t reserved;
};

static uint64_t on_device(int side, uint64_t size, bool gib_pages) {
    if (side == ON_HOST || side == ON_HOST_NUMA_NODE) {
        return 0;
    }
    return gib_pages ? round_up(size, GIB) : size;
}

static uint64_t acl_size(uint64_t size, const struct acl_properties *wanted) {
    if (!wanted) {
        return 0;
    }
    int kind = wanted->memory_kind;
    return on_device(wanted->side, size,
                     kind == HBM_GIB || kind == HBM_P2P_GIB || kind == ANY_GIB ||
                         kind == ANY_P2P_GIB);
}

static uint64_t rt_size(uint64_t size, const struct rt_properties *wanted) {
    return wanted ? on_device((int)wanted->side, size, wanted->page_type == RT_GIB_PAGES) : 0;
}

static void note_mapping(void *address, size_t size, void *handle) {
    const struct card *card = holding_card(NAME(PHYSICAL, handle));
    if (card) {
        charge_mapping((uintptr_t)address, size, (uintptr_t)handle, primary_context(card));
    }
}

CANN_HOOK(rtsMemFreePhysical, (void **handle), (handle)) {
    void *held = handle ? *handle : NULL; /* the call may clear it */
    int code = REAL(rtsMemFreePhysical)(handle);
    if (code == 0) {
        holding_release(NAME(PHYSICAL, held));
    }
    return code;
}

#define RETAINER(function, parameters)                                                             \
    CANN_AFTER(function, parameters, (address, handle), holding_retain(NAME(PHYSICAL, *handle)))

#define MAPPER(function, parameters)                                                               \
    CANN_AFTER(function, parameters, (address, size, offset, handle, flags),                       \
               note_mapping(address, size, handle))

// clang-format off
WITH_IMPL(CANN_ALLOCATOR, aclrtMallocPhysical, PHYSICAL, wanted->device, acl_size(size, wanted),
          (void **out, size_t size, const struct acl_properties *wanted, uint64_t flags),
          (out, size, wanted, flags))
CANN_ALLOCATOR(rtMallocPhysical, PHYSICAL, wanted->device, rt_size(size, wanted),
               (void **out, size_t size, struct rt_properties *wanted, uint64_t flags),
               (out, size, wanted, flags))
CANN_ALLOCATOR(rtsMemMallocPhysical, PHYSICAL, CURRENT_DEVICE,
               wants_gib_pages(policy) ? round_up(size, GIB) : size,
               (void **out, size_t size, int policy, void *config), (out, size, policy, config))

WITH_IMPL(RETAINER, aclrtMemRetainAllocationHandle, (void *address, void **handle))
RETAINER(rtMemRetainAllocationHandle, (void *address, void **handle))

WITH_IMPL(CANN_RELEASER, aclrtFreePhysical, PHYSICAL)
CANN_RELEASER(rtFreePhysical, PHYSICAL)

WITH_IMPL(MAPPER, aclrtMapMem,
          (void *address, size_t size, size_t offset, void *handle, uint64_t flags))
MAPPER(rtMapMem, (void *address, size_t size, size_t offset, void *handle, uint64_t flags))
MAPPER(rtsMemMap, (void *address, size_t size, size_t offset, void *handle, uint64_t flags))

WITH_IMPL(CANN_RELEASER, aclrtUnmapMem, MAPPING)
CANN_RELEASER(rtUnmapMem, MAPPING)
CANN_RELEASER(rtsMemUnmap, MAPPING)
// clang-format on
