/*
 * A driver that does nothing, so that all of the time added to a call is the limiter's. It is built
 * once under each vendor's names, and serves as the management library too.
 */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SUCCEEDS(function)                                                                         \
    int function(void) {                                                                           \
        return 0;                                                                                  \
    }
#define ANSWERS(function, parameters, answer)                                                      \
    int function parameters {                                                                      \
        answer;                                                                                    \
        return 0;                                                                                  \
    }

#define FIRST_ADDRESS ((uintptr_t)1 << 44)

enum { BLOCK = 2 << 20, CONTEXT_BYTES = 100 << 20, MOST_FREED = 1 << 17 };

static char context, event, pool;
static int open_contexts;

/* One size is in use at a time. Small ones lie side by side, and freed addresses are used again. */
static uintptr_t next_address = FIRST_ADDRESS, freed[MOST_FREED];
static size_t freed_count;

static void *allocate(size_t size) {
    if (freed_count > 0) {
        return (void *)freed[--freed_count];
    }
    size_t unit = size > BLOCK / 2 ? BLOCK : 512, span = (size + unit - 1) / unit * unit;
    return (void *)((next_address += span) - span);
}

static void release(void *address) {
    freed[freed_count++] = (uintptr_t)address;
}

static uint64_t pool_bytes(void) {
    return next_address - FIRST_ADDRESS;
}

// clang-format off
#if ASCEND
struct process { int pid; uint64_t bytes; };

SUCCEEDS(aclInit)
ANSWERS(aclrtSetDevice, (int device), open_contexts = 1)
ANSWERS(aclrtMalloc, (void **out, size_t size), *out = allocate(size + 32))
ANSWERS(aclrtFree, (void *address), release(address))
ANSWERS(aclrtMemPoolCreate, (void **out), *out = &pool)
/* CANN gives each allocation from a pool whole blocks. */
ANSWERS(aclrtMemPoolMallocAsync, (void **out, size_t size), *out = allocate(size + BLOCK / 2))
ANSWERS(aclrtMemPoolFreeAsync, (void *address), release(address))
ANSWERS(rtMemPoolGetAttr, (void *asked, int attribute, uint64_t *bytes), *bytes = pool_bytes())
SUCCEEDS(aclrtLaunchKernel)
ANSWERS(rtGetDevice, (int *device), *device = 0)
ANSWERS(rtGetDevicePhyIdByIndex, (int device, int *physical_id), *physical_id = device)
ANSWERS(rtCtxGetCurrent, (void **out), *out = &context)
SUCCEEDS(rtCtxSetCurrent)
ANSWERS(rtStreamGetCaptureInfo, (void *stream, int *status), *status = 0)
SUCCEEDS(rtThreadExchangeCaptureMode)
ANSWERS(rtEventCreateExWithFlag, (void **out), *out = &event)
SUCCEEDS(rtEventDestroy)
SUCCEEDS(rtEventRecord)
ANSWERS(rtEventQueryStatus, (void *asked, int *is_reached), *is_reached = 1)
ANSWERS(rtEventElapsedTime, (float *milliseconds), *milliseconds = 0)

SUCCEEDS(dcmi_init)
ANSWERS(dcmi_get_card_id_device_id_from_phyid, (int *card, int *chip), *card = *chip = 0)
ANSWERS(dcmi_get_device_resource_info, (int card, int chip, struct process *list, int *count),
        (*count = open_contexts, *list = (struct process){1, CONTEXT_BYTES}))
#else
struct process { int pid; uint64_t bytes, instances; };

SUCCEEDS(cuInit)
ANSWERS(cuDevicePrimaryCtxRetain, (void **out), (*out = &context, open_contexts = 1))
SUCCEEDS(cuCtxSetCurrent)
ANSWERS(cuMemAlloc_v2, (void **out, size_t size), *out = allocate(size))
ANSWERS(cuMemFree_v2, (void *address), release(address))
ANSWERS(cuMemPoolCreate, (void **out), *out = &pool)
ANSWERS(cuMemAllocFromPoolAsync, (void **out, size_t size), *out = allocate(size))
ANSWERS(cuMemFreeAsync, (void *address), release(address))
ANSWERS(cuMemPoolGetAttribute, (void *asked, int attribute, uint64_t *bytes), *bytes = pool_bytes())
ANSWERS(cuStreamGetCaptureInfo_v2, (void *stream, int *status), *status = 0)
SUCCEEDS(cuLaunchKernel)
ANSWERS(cuDeviceGetUuid, (char *uuid), memset(uuid, 0, 16))
ANSWERS(cuCtxGetCurrent, (void **out), *out = &context)
ANSWERS(cuCtxGetDevice, (int *device), *device = 0)
ANSWERS(cuStreamGetCtx, (void *stream, void **out), *out = &context)
ANSWERS(cuStreamIsCapturing, (void *stream, int *status), *status = 0)
SUCCEEDS(cuThreadExchangeStreamCaptureMode)
ANSWERS(cuEventCreate, (void **out), *out = &event)
SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventQuery)
ANSWERS(cuEventElapsedTime, (float *milliseconds), *milliseconds = 0)

SUCCEEDS(nvmlInit_v2)
SUCCEEDS(nvmlShutdown)
SUCCEEDS(nvmlDeviceGetHandleByUUID)
ANSWERS(nvmlDeviceGetComputeRunningProcesses_v2, (void *device, int *count, struct process *list),
        (*count = open_contexts, *list = (struct process){1, CONTEXT_BYTES, 0}))
#endif
// clang-format on
