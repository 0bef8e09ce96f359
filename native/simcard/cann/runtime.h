// The calls of libruntime.so that the layer above it makes.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct context;
struct event;
struct graph;
struct physical;
struct pool;
struct stream;

enum rt_status {
    RT_SUCCESS = 0,
    RT_PARAM_INVALID = 107000,
    RT_INVALID_DEVICE_ID = 107001,
    RT_CONTEXT_NULL = 107002,
    RT_EVENT_TIMESTAMP_INVALID = 107006,
    RT_INVALID_HANDLE = 107017,
    RT_CAPTURE_DEPENDENCY = 107024,
    RT_STREAM_UNJOINED = 107025,
    RT_STREAM_CAPTURED = 107027,
    RT_EVENT_CAPTURED = 107028,
    RT_STREAM_NOT_CAPTURED = 107029,
    RT_CAPTURE_MODE_NOT_SUPPORTED = 107030,
    RT_CAPTURE_IMPLICIT = 107031,
    RT_CAPTURE_CONFLICT = 107032,
    RT_CAPTURE_UNMATCHED = 107036,
    RT_CAPTURE_WRONG_THREAD = 107038,
    RT_NOT_SUPPORTED = 207000,
    RT_OUT_OF_MEMORY = 207001,
    RT_NO_DEVICE = 207004,
    RT_STREAM_NOT_COMPLETE = 507004,
    RT_EVENT_NOT_COMPLETE = 507006,
    RT_LOST_HEARTBEAT = 507010,
    RT_DEVICE_SETUP_ERROR = 507033,
    RT_STREAM_SYNC_TIMEOUT = 507046,
    RT_EVENT_SYNC_TIMEOUT = 507047,
    RT_DRIVER_ERROR = 507899,
    RT_CAPTURE_INVALIDATED = 507903,
};

// Bits of rtMalloc's type.
enum rt_memory_type {
    RT_MEMORY_HOST = 0x81,
    RT_MEMORY_KIND = 0x3FF,
    RT_MEMORY_HUGE_FIRST = 0x400,
    RT_MEMORY_HUGE_ONLY = 0x800,
    RT_MEMORY_NORMAL_ONLY = 0x1000,
    RT_MEMORY_GIGANTIC_ONLY = 0x10000,
};

// The type for a policy of the newer calls and of acl, or 0 if there is no such policy.
static inline uint32_t type_for_policy(unsigned policy) {
    static const uint32_t types[] = {
        RT_MEMORY_HUGE_FIRST,    RT_MEMORY_HUGE_ONLY,     RT_MEMORY_NORMAL_ONLY,
        RT_MEMORY_HUGE_FIRST,    RT_MEMORY_HUGE_ONLY,     RT_MEMORY_NORMAL_ONLY,
        RT_MEMORY_GIGANTIC_ONLY, RT_MEMORY_GIGANTIC_ONLY,
    };
    unsigned without_flags = policy & 0xFF;
    return without_flags < sizeof types / sizeof *types ? types[without_flags] : 0;
}

enum rt_side { RT_SIDE_HOST = 0, RT_SIDE_DEVICE = 1, RT_SIDE_HOST_NUMA = 4 };

enum { RT_GIGANTIC_PAGES = 2 };

struct rt_memory_properties {
    uint32_t side, device, module, page_type, memory_type;
    uint64_t reserve;
};

struct rt_pool_properties {
    uint32_t side, device, handle_type;
    size_t largest_size;
    uint64_t reserve;
};

struct rt_arguments {
    const void *data;
    const void *host_inputs;
    uint32_t size; // Tiling fields follow, whose widths differ between releases.
};

#define RT_EVENT_TIME_LINE 0x8

int rtGetDeviceCount(int32_t *count);
int rtGetSocVersion(char *text, uint32_t size);
int rtSetDevice(int32_t device);
int rtGetDevice(int32_t *device);
int rtsDeviceGetInfo(uint32_t device, int attribute, int64_t *value);
int rtDeviceReset(int32_t device);
int rtDeviceResetForce(int32_t device);
int rtDeviceSynchronize(void);
int rtDeviceSynchronizeWithTimeout(int32_t timeout_ms);
int rtCtxCreateEx(struct context **context, uint32_t flags, int32_t device);
int rtCtxDestroyEx(struct context *context);
int rtCtxGetCurrent(struct context **context);
int rtCtxSetCurrent(struct context *context);

int rtMalloc(void **address, uint64_t size, uint32_t type, uint16_t module);
int rtMallocCached(void **address, uint64_t size, uint32_t type, uint16_t module);
int rtsMalloc(void **address, uint64_t size, unsigned policy, unsigned advice, const void *config);
int rtMallocHost(void **address, uint64_t size, uint16_t module);
int rtFree(void *address);
int rtFreeWithDevSync(void *address);
int rtFreeHost(void *address);
int rtMemGetInfoEx(unsigned kind, size_t *free_bytes, size_t *total_bytes);
int rtMallocPhysical(struct physical **physical, size_t size,
                     const struct rt_memory_properties *properties, uint64_t flags);
int rtFreePhysical(struct physical *physical);
int rtMemGetAllocationGranularity(const struct rt_memory_properties *properties, int option,
                                  size_t *granularity);
int rtReserveMemAddress(void **address, size_t size, size_t alignment, void *hint, uint64_t flags);
int rtReleaseMemAddress(void *address);
int rtMapMem(void *address, size_t size, size_t offset, struct physical *physical, uint64_t flags);
int rtUnmapMem(void *address);
int rtMemRetainAllocationHandle(void *address, struct physical **physical);
int rtMemAllocManaged(void **address, uint64_t size, uint32_t flags, uint16_t module);
int rtMemPoolCreate(struct pool **pool, const struct rt_pool_properties *properties);
int rtMemPoolDestroy(struct pool *pool);
int rtMemPoolTrimTo(struct pool *pool, uint64_t keep);
int rtMemPoolGetAttr(struct pool *pool, int attribute, void *value);
int rtMemPoolSetAttr(struct pool *pool, int attribute, void *value);
int rtMemPoolMallocAsync(void **address, uint64_t size, struct pool *pool, struct stream *handle);
int rtMemPoolFreeAsync(void *address, struct stream *handle);
int rtsIpcMemGetExportKey(const void *address, size_t size, char *key, uint32_t room,
                          uint64_t flags);
int rtsIpcMemImportByKey(void **address, const char *key, uint64_t flags);
int rtsIpcMemClose(const char *key);
int rtMemExportToShareableHandle(struct physical *physical, int type, uint64_t flags,
                                 uint64_t *shareable);
int rtMemImportFromShareableHandle(uint64_t shareable, int32_t device, struct physical **physical);
int rtMemcpy(void *target, uint64_t room, const void *source, uint64_t size, int direction);
int rtMemcpyAsync(void *target, uint64_t room, const void *source, uint64_t size, int direction,
                  struct stream *handle);
int rtMemset(void *target, uint64_t room, uint32_t value, uint64_t size);
int rtMemsetAsync(void *target, uint64_t room, uint32_t value, uint64_t size,
                  struct stream *handle);

int rtStreamCreate(struct stream **stream, int32_t priority);
int rtStreamCreateWithFlags(struct stream **stream, int32_t priority, uint32_t flags);
int rtStreamDestroy(struct stream *stream);
int rtStreamDestroyForce(struct stream *stream);
int rtStreamQuery(struct stream *handle);
int rtStreamSynchronize(struct stream *handle);
int rtStreamSynchronizeWithTimeout(struct stream *handle, int32_t timeout_ms);
int rtStreamWaitEvent(struct stream *handle, struct event *event);
int rtEventCreate(struct event **event);
int rtEventCreateWithFlag(struct event **event, uint32_t flags);
int rtEventCreateExWithFlag(struct event **event, uint32_t flags);
int rtEventDestroy(struct event *event);
int rtEventRecord(struct event *event, struct stream *handle);
int rtEventQueryStatus(struct event *event, int *recorded);
int rtEventSynchronize(struct event *event);
int rtEventSynchronizeWithTimeout(struct event *event, int32_t timeout_ms);
int rtEventElapsedTime(float *milliseconds, struct event *start, struct event *end);
int rtStreamBeginCapture(struct stream *handle, unsigned mode);
int rtStreamEndCapture(struct stream *handle, struct graph **model);
int rtStreamGetCaptureInfo(struct stream *handle, int *status, struct graph **model);
int rtThreadExchangeCaptureMode(unsigned *mode);

int rtLaunchKernelByFuncHandleV3(const void *function, uint32_t blocks,
                                 const struct rt_arguments *arguments, struct stream *handle,
                                 const void *config);
int rtsLaunchKernelWithConfig(const void *function, uint32_t blocks, struct stream *handle,
                              const void *config, const void *arguments, void *reserve);
int rtsLaunchKernelWithDevArgs(const void *function, uint32_t blocks, struct stream *handle,
                               const void *config, const void *arguments, uint32_t size,
                               void *reserve);
int rtsLaunchKernelWithHostArgs(const void *function, uint32_t blocks, struct stream *handle,
                                const void *config, const void *arguments, uint32_t size,
                                const void *holders, uint32_t holder_count);
int rtLaunchKernelWithArgsArray(const void *function, uint32_t blocks, struct stream *handle,
                                const void *config, void **arguments);
int rtsLaunchHostFunc(struct stream *handle, void (*function)(void *), void *argument);
int rtModelExecute(struct graph *model, struct stream *handle, uint32_t flags);
int rtsModelExecute(struct graph *model, int32_t timeout_ms);
int rtModelDestroy(struct graph *model);
