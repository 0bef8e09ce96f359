"""A tenant written with cuda-bindings and nvidia-ml-py. Prints what the named action saw."""

import ctypes
import json
import sys
import time

import pynvml
from cuda.bindings import driver as cuda

MIB = 1 << 20
CHUNK = 64 * MIB
KERNEL_NANOSECONDS = 2_000_000


def must(answer):
    code, *outputs = answer
    assert code == cuda.CUresult.CUDA_SUCCESS, code
    return outputs[0] if len(outputs) == 1 else outputs


must(cuda.cuInit(0))
device = must(cuda.cuDeviceGet(0))
must(cuda.cuCtxSetCurrent(must(cuda.cuDevicePrimaryCtxRetain(device))))
pynvml.nvmlInit()
card = pynvml.nvmlDeviceGetHandleByIndex(0)


def driver_counts():
    """The list of processes is the driver's own, which the limiter does not rewrite."""
    return sum(each.usedGpuMemory for each in pynvml.nvmlDeviceGetComputeRunningProcesses(card))


def look():
    must(cuda.cuMemAlloc(512 * MIB))
    free, total = must(cuda.cuMemGetInfo())
    old = pynvml.nvmlDeviceGetMemoryInfo(card)
    new = pynvml.nvmlDeviceGetMemoryInfo(card, version=pynvml.nvmlMemory_v2)
    return {
        "cuda_cards": must(cuda.cuDeviceGetCount()),
        "nvml_cards": pynvml.nvmlDeviceGetCount(),
        "totals": [total, must(cuda.cuDeviceTotalMem(device)), old.total, new.total],
        "free": [free, old.free, new.free],
        "driver_counts": driver_counts(),
    }


def fill():
    """Each kind gets only what the one before it gave back."""
    physical = cuda.CUmemAllocationProp()
    physical.type = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    physical.location.type = cuda.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    array = cuda.CUDA_ARRAY_DESCRIPTOR()
    array.Width, array.Height, array.NumChannels = 4096, 4096, 1
    array.Format = cuda.CUarray_format.CU_AD_FORMAT_FLOAT
    kinds = {
        "linear": (lambda: cuda.cuMemAlloc(CHUNK), cuda.cuMemFree),
        "managed": (lambda: cuda.cuMemAllocManaged(CHUNK, 1), cuda.cuMemFree),
        "pitched": (lambda: cuda.cuMemAllocPitch(8000, 8192, 4), cuda.cuMemFree),
        "stream-ordered": (
            lambda: cuda.cuMemAllocAsync(CHUNK, 0),
            lambda pointer: cuda.cuMemFreeAsync(pointer, 0),
        ),
        "physical": (lambda: cuda.cuMemCreate(CHUNK, physical, 0), cuda.cuMemRelease),
        "array": (lambda: cuda.cuArrayCreate(array), cuda.cuArrayDestroy),
    }
    seen = {}
    for kind, (allocate, release) in kinds.items():
        held = []
        while (answer := allocate())[0] == cuda.CUresult.CUDA_SUCCESS:
            held.append(answer[1])
        seen[kind] = {
            "refusal": answer[0].name,
            "held": len(held),
            "driver_counts": driver_counts(),
        }
        for each in held:
            must(release(each))
        must(cuda.cuCtxSynchronize())
    return seen


def compute():
    """The part of five seconds that its kernels got."""
    module = must(cuda.cuModuleLoadData(b"a simulated card reads no code\0"))
    kernel = must(cuda.cuModuleGetFunction(module, b"spin"))
    parameters = (KERNEL_NANOSECONDS,), (ctypes.c_uint64,)
    launches, start = 0, time.monotonic()
    while (elapsed := time.monotonic() - start) < 5:
        for _ in range(10):
            must(cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, parameters, 0))
            launches += 1
        must(cuda.cuStreamSynchronize(0))
    return launches * KERNEL_NANOSECONDS / 1e9 / elapsed


print(json.dumps({"look": look, "fill": fill, "compute": compute}[sys.argv[1]]()))
