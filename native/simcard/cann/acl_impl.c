// libacl_rt_impl.so: checks and pads, then calls libruntime.so through the dynamic linker.
#include "acl_impl.h"

#include <stdatomic.h>

#define ACL_INVALID_PARAM 100000
#define ACL_REPEAT_INITIALIZE 100002
#define APPLICATION_MODULE 33
#define ALIGNMENT 32
#define PADDING 32

#define CALL(name, parameters, arguments)
#define RELAY(name, parameters, arguments, runtime_call)                                           \
    int name##Impl parameters {                                                                    \
        return runtime_call arguments;                                                             \
    }
#include "acl_calls.inc"

static atomic_bool initialized;

static int check(bool arguments_valid) {
    return arguments_valid ? RT_SUCCESS : ACL_INVALID_PARAM;
}

int aclInitImpl(const char *config_path UNUSED) {
    int32_t count;
    TRY(rtGetDeviceCount(&count));
    return atomic_exchange(&initialized, true) ? ACL_REPEAT_INITIALIZE : RT_SUCCESS;
}

int aclFinalizeImpl(void) {
    initialized = false;
    return RT_SUCCESS;
}

const char *aclrtGetSocNameImpl(void) {
    static _Thread_local char name[64];
    return rtGetSocVersion(name, sizeof name) == RT_SUCCESS ? name : NULL;
}

int aclrtGetDeviceCountImpl(uint32_t *count) {
    TRY(check(count));
    return rtGetDeviceCount((int32_t *)count);
}

int aclrtCreateContextImpl(struct context **context, int32_t device) {
    TRY(check(context));
    return rtCtxCreateEx(context, 0, device);
}

static int check_allocation(void **address, size_t size, unsigned policy) {
    return check(address && size > 0 && size <= SIZE_MAX - ALIGNMENT - PADDING &&
                 type_for_policy(policy));
}

// The padding is why a request for exactly 2 MiB takes two pages.
static size_t padded(size_t size, unsigned policy) {
    return round_up(size, ALIGNMENT) +
           (type_for_policy(policy) == RT_MEMORY_GIGANTIC_ONLY ? 0 : PADDING);
}

int aclrtMallocImpl(void **address, size_t size, unsigned policy) {
    TRY(check_allocation(address, size, policy));
    return rtMalloc(address, padded(size, policy), type_for_policy(policy), APPLICATION_MODULE);
}

int aclrtMallocAlign32Impl(void **address, size_t size, unsigned policy) {
    TRY(check_allocation(address, size, policy));
    return rtMalloc(address, round_up(size, ALIGNMENT), type_for_policy(policy),
                    APPLICATION_MODULE);
}

int aclrtMallocCachedImpl(void **address, size_t size, unsigned policy) {
    TRY(check_allocation(address, size, policy));
    return rtMallocCached(address, padded(size, policy), type_for_policy(policy),
                          APPLICATION_MODULE);
}

int aclrtMallocWithCfgImpl(void **address, size_t size, unsigned policy, void *config) {
    TRY(check_allocation(address, size, policy));
    return rtsMalloc(address, size, policy, 0, config);
}
ALIAS(aclrtMallocForTaskSchedulerImpl, aclrtMallocWithCfgImpl);

int aclrtMemAllocManagedImpl(void **address, uint64_t size, uint32_t flags) {
    TRY(check(address && size > 0));
    return rtMemAllocManaged(address, size, flags, APPLICATION_MODULE);
}

int aclrtMemPoolCreateImpl(struct pool **pool, const struct acl_pool_properties *properties) {
    TRY(check(pool && properties));
    struct rt_pool_properties translated = {.side = properties->location_type,
                                            .device = properties->location_id,
                                            .largest_size = properties->largest_size};
    return rtMemPoolCreate(pool, &translated);
}

int aclrtMallocHostImpl(void **address, size_t size) {
    TRY(check(address && size > 0));
    return rtMallocHost(address, size, APPLICATION_MODULE);
}

int aclrtFreeImpl(void *address) {
    TRY(check(address));
    return rtFree(address);
}

int aclrtGetMemInfoImpl(unsigned kind, size_t *free_bytes, size_t *total_bytes) {
    TRY(check(free_bytes && total_bytes));
    return rtMemGetInfoEx(kind, free_bytes, total_bytes);
}

static struct rt_memory_properties for_runtime(const struct acl_memory_properties *properties) {
    enum { HBM_GIB = 10, HBM_P2P_GIB = 11, ANY_GIB = 14, ANY_P2P_GIB = 17 };
    uint32_t kind = properties->memory_kind;
    bool gigantic =
        kind == HBM_GIB || kind == HBM_P2P_GIB || kind == ANY_GIB || kind == ANY_P2P_GIB;
    return (struct rt_memory_properties){.side = properties->location_type,
                                         .device = properties->location_id,
                                         .module = APPLICATION_MODULE,
                                         .page_type = gigantic ? RT_GIGANTIC_PAGES : 0};
}

int aclrtMallocPhysicalImpl(struct physical **physical, size_t size,
                            const struct acl_memory_properties *properties, uint64_t flags) {
    TRY(check(physical && size > 0 && properties && flags == 0));
    struct rt_memory_properties translated = for_runtime(properties);
    return rtMallocPhysical(physical, size, &translated, flags);
}

int aclrtMemGetAllocationGranularityImpl(const struct acl_memory_properties *properties, int option,
                                         size_t *granularity) {
    TRY(check(properties && granularity));
    struct rt_memory_properties translated = for_runtime(properties);
    return rtMemGetAllocationGranularity(&translated, option, granularity);
}

int aclrtCreateStreamImpl(struct stream **stream) {
    TRY(check(stream));
    return rtStreamCreate(stream, 0);
}

int aclrtStreamQueryImpl(struct stream *stream, int *busy) {
    TRY(check(busy));
    int status = rtStreamQuery(stream);
    *busy = status == RT_STREAM_NOT_COMPLETE;
    return *busy ? RT_SUCCESS : status;
}

int aclrtLaunchKernelImpl(const void *function, uint32_t blocks, const void *arguments, size_t size,
                          struct stream *stream) {
    TRY(check(function && arguments));
    struct rt_arguments described = {.data = arguments, .size = size};
    return rtLaunchKernelByFuncHandleV3(function, blocks, &described, stream, NULL);
}

int aclrtLaunchKernelV2Impl(const void *function, uint32_t blocks, const void *arguments,
                            size_t size, void *config, struct stream *stream) {
    TRY(check(function));
    return rtsLaunchKernelWithDevArgs(function, blocks, stream, config, arguments, size, NULL);
}

int aclmdlRIExecuteAsyncImpl(struct graph *model, struct stream *stream) {
    TRY(check(model));
    return rtModelExecute(model, stream, 0);
}
