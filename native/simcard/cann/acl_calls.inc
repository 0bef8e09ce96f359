// The public calls: name, parameters, and the same as arguments.
//
// A RELAY's Impl only hands its arguments to the runtime call that comes last. A CALL's Impl is
// written out in acl_impl.c.
CALL(aclInit, (const char *config_path), (config_path))
CALL(aclFinalize, (void), ())
CALL(aclrtGetDeviceCount, (uint32_t *count), (count))
RELAY(aclrtSetDevice, (int32_t device), (device), rtSetDevice)
RELAY(aclrtGetDevice, (int32_t *device), (device), rtGetDevice)
RELAY(aclrtGetDeviceInfo, (uint32_t device, int attribute, int64_t *value),
      (device, attribute, value), rtsDeviceGetInfo)
RELAY(aclrtResetDevice, (int32_t device), (device), rtDeviceReset)
RELAY(aclrtResetDeviceForce, (int32_t device), (device), rtDeviceResetForce)
RELAY(aclrtSynchronizeDevice, (void), (), rtDeviceSynchronize)
RELAY(aclrtSynchronizeDeviceWithTimeout, (int32_t timeout), (timeout),
      rtDeviceSynchronizeWithTimeout)
CALL(aclrtCreateContext, (struct context **context, int32_t device), (context, device))
RELAY(aclrtDestroyContext, (struct context *context), (context), rtCtxDestroyEx)
RELAY(aclrtGetCurrentContext, (struct context **context), (context), rtCtxGetCurrent)
RELAY(aclrtSetCurrentContext, (struct context *context), (context), rtCtxSetCurrent)

CALL(aclrtMalloc, (void **address, size_t size, unsigned policy), (address, size, policy))
CALL(aclrtMallocAlign32, (void **address, size_t size, unsigned policy), (address, size, policy))
CALL(aclrtMallocCached, (void **address, size_t size, unsigned policy), (address, size, policy))
CALL(aclrtMallocWithCfg, (void **address, size_t size, unsigned policy, void *config),
     (address, size, policy, config))
CALL(aclrtMallocForTaskScheduler, (void **address, size_t size, unsigned policy, void *config),
     (address, size, policy, config))
CALL(aclrtMallocHost, (void **address, size_t size), (address, size))
CALL(aclrtFree, (void *address), (address))
RELAY(aclrtFreeWithDevSync, (void *address), (address), rtFreeWithDevSync)
RELAY(aclrtFreeHost, (void *address), (address), rtFreeHost)
CALL(aclrtGetMemInfo, (unsigned kind, size_t *free_bytes, size_t *total_bytes),
     (kind, free_bytes, total_bytes))
CALL(aclrtMallocPhysical,
     (struct physical **physical, size_t size, const struct acl_memory_properties *properties,
      uint64_t flags),
     (physical, size, properties, flags))
RELAY(aclrtFreePhysical, (struct physical *physical), (physical), rtFreePhysical)
CALL(aclrtMemGetAllocationGranularity,
     (const struct acl_memory_properties *properties, int option, size_t *granularity),
     (properties, option, granularity))
RELAY(aclrtReserveMemAddress,
      (void **address, size_t size, size_t alignment, void *hint, uint64_t flags),
      (address, size, alignment, hint, flags), rtReserveMemAddress)
RELAY(aclrtReleaseMemAddress, (void *address), (address), rtReleaseMemAddress)
RELAY(aclrtMapMem,
      (void *address, size_t size, size_t offset, struct physical *physical, uint64_t flags),
      (address, size, offset, physical, flags), rtMapMem)
RELAY(aclrtUnmapMem, (void *address), (address), rtUnmapMem)
RELAY(aclrtMemRetainAllocationHandle, (void *address, struct physical **physical),
      (address, physical), rtMemRetainAllocationHandle)
CALL(aclrtMemAllocManaged, (void **address, uint64_t size, uint32_t flags), (address, size, flags))
CALL(aclrtMemPoolCreate, (struct pool **pool, const struct acl_pool_properties *properties),
     (pool, properties))
RELAY(aclrtMemPoolDestroy, (struct pool *pool), (pool), rtMemPoolDestroy)
RELAY(aclrtMemPoolTrimTo, (struct pool *pool, size_t keep), (pool, keep), rtMemPoolTrimTo)
RELAY(aclrtMemPoolGetAttr, (struct pool *pool, int attribute, void *value),
      (pool, attribute, value), rtMemPoolGetAttr)
RELAY(aclrtMemPoolSetAttr, (struct pool *pool, int attribute, void *value),
      (pool, attribute, value), rtMemPoolSetAttr)
RELAY(aclrtMemPoolMallocAsync,
      (void **address, size_t size, struct pool *pool, struct stream *stream),
      (address, size, pool, stream), rtMemPoolMallocAsync)
RELAY(aclrtMemPoolFreeAsync, (void *address, struct stream *stream), (address, stream),
      rtMemPoolFreeAsync)
RELAY(aclrtIpcMemGetExportKey, (void *address, size_t size, char *key, size_t room, uint64_t flags),
      (address, size, key, room, flags), rtsIpcMemGetExportKey)
RELAY(aclrtIpcMemImportByKey, (void **address, const char *key, uint64_t flags),
      (address, key, flags), rtsIpcMemImportByKey)
RELAY(aclrtIpcMemClose, (const char *key), (key), rtsIpcMemClose)
RELAY(aclrtMemExportToShareableHandle,
      (struct physical *physical, int type, uint64_t flags, uint64_t *shareable),
      (physical, type, flags, shareable), rtMemExportToShareableHandle)
RELAY(aclrtMemImportFromShareableHandle,
      (uint64_t shareable, int32_t device, struct physical **physical),
      (shareable, device, physical), rtMemImportFromShareableHandle)
RELAY(aclrtMemcpy, (void *target, size_t room, const void *source, size_t size, int direction),
      (target, room, source, size, direction), rtMemcpy)
RELAY(aclrtMemcpyAsync,
      (void *target, size_t room, const void *source, size_t size, int direction,
       struct stream *stream),
      (target, room, source, size, direction, stream), rtMemcpyAsync)
RELAY(aclrtMemset, (void *target, size_t room, int32_t value, size_t size),
      (target, room, value, size), rtMemset)
RELAY(aclrtMemsetAsync,
      (void *target, size_t room, int32_t value, size_t size, struct stream *stream),
      (target, room, value, size, stream), rtMemsetAsync)

CALL(aclrtCreateStream, (struct stream **stream), (stream))
RELAY(aclrtCreateStreamWithConfig, (struct stream **stream, uint32_t priority, uint32_t flags),
      (stream, priority, flags), rtStreamCreateWithFlags)
RELAY(aclrtDestroyStream, (struct stream *stream), (stream), rtStreamDestroy)
RELAY(aclrtDestroyStreamForce, (struct stream *stream), (stream), rtStreamDestroyForce)
RELAY(aclrtSynchronizeStream, (struct stream *stream), (stream), rtStreamSynchronize)
RELAY(aclrtSynchronizeStreamWithTimeout, (struct stream *stream, int32_t timeout),
      (stream, timeout), rtStreamSynchronizeWithTimeout)
CALL(aclrtStreamQuery, (struct stream *stream, int *busy), (stream, busy))
RELAY(aclrtStreamWaitEvent, (struct stream *stream, struct event *event), (stream, event),
      rtStreamWaitEvent)
RELAY(aclrtCreateEvent, (struct event **event), (event), rtEventCreate)
RELAY(aclrtCreateEventWithFlag, (struct event **event, uint32_t flags), (event, flags),
      rtEventCreateWithFlag)
RELAY(aclrtCreateEventExWithFlag, (struct event **event, uint32_t flags), (event, flags),
      rtEventCreateExWithFlag)
RELAY(aclrtDestroyEvent, (struct event *event), (event), rtEventDestroy)
RELAY(aclrtRecordEvent, (struct event *event, struct stream *stream), (event, stream),
      rtEventRecord)
RELAY(aclrtQueryEventStatus, (struct event *event, int *complete), (event, complete),
      rtEventQueryStatus)
RELAY(aclrtSynchronizeEvent, (struct event *event), (event), rtEventSynchronize)
RELAY(aclrtSynchronizeEventWithTimeout, (struct event *event, int32_t timeout), (event, timeout),
      rtEventSynchronizeWithTimeout)
RELAY(aclrtEventElapsedTime, (float *milliseconds, struct event *start, struct event *end),
      (milliseconds, start, end), rtEventElapsedTime)

CALL(aclrtLaunchKernel,
     (const void *function, uint32_t blocks, const void *arguments, size_t size,
      struct stream *stream),
     (function, blocks, arguments, size, stream))
CALL(aclrtLaunchKernelV2,
     (const void *function, uint32_t blocks, const void *arguments, size_t size, void *config,
      struct stream *stream),
     (function, blocks, arguments, size, config, stream))
RELAY(aclrtLaunchKernelWithConfig,
      (const void *function, uint32_t blocks, struct stream *stream, void *config, void *arguments,
       void *reserve),
      (function, blocks, stream, config, arguments, reserve), rtsLaunchKernelWithConfig)
RELAY(aclrtLaunchKernelWithHostArgs,
      (const void *function, uint32_t blocks, struct stream *stream, void *config, void *arguments,
       size_t size, void *holders, size_t holder_count),
      (function, blocks, stream, config, arguments, size, holders, holder_count),
      rtsLaunchKernelWithHostArgs)
RELAY(aclrtLaunchKernelWithArgsArray,
      (const void *function, uint32_t blocks, struct stream *stream, void *config,
       void **arguments),
      (function, blocks, stream, config, arguments), rtLaunchKernelWithArgsArray)
RELAY(aclrtLaunchHostFunc, (struct stream *stream, void (*function)(void *), void *argument),
      (stream, function, argument), rtsLaunchHostFunc)

RELAY(aclmdlRICaptureBegin, (struct stream *stream, unsigned mode), (stream, mode),
      rtStreamBeginCapture)
RELAY(aclmdlRICaptureEnd, (struct stream *stream, struct graph **model), (stream, model),
      rtStreamEndCapture)
RELAY(aclmdlRICaptureGetInfo, (struct stream *stream, int *status, struct graph **model),
      (stream, status, model), rtStreamGetCaptureInfo)
RELAY(aclmdlRICaptureThreadExchangeMode, (unsigned *mode), (mode), rtThreadExchangeCaptureMode)
CALL(aclmdlRIExecuteAsync, (struct graph *model, struct stream *stream), (model, stream))
RELAY(aclmdlRIExecute, (struct graph *model, int32_t timeout), (model, timeout), rtsModelExecute)
RELAY(aclmdlRIDestroy, (struct graph *model), (model), rtModelDestroy)
