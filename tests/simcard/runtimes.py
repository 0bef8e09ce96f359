"""CUDA and CANN behind one face, for what the simulation promises of both."""

from ctypes import addressof, byref, c_float, c_uint64, c_void_p

from simcard.rig import Library

from kubexpu.sandbox import cards

ANY_KERNEL = 0x1000


class Cuda:
    model = "a100"
    out_of_memory = 2
    sync_in_capture = 900
    unsafe_in_capture = 900
    capture_invalidated = 901
    unjoined = 904

    def __init__(self, host):
        self.api = api = host.library("libcuda.so.1")
        assert api.cuInit(0) == 0
        self.context = api.get("cuDevicePrimaryCtxRetain", ..., 0)
        assert api.cuCtxSetCurrent(self.context) == 0
        self.free = api.cuMemFree_v2
        self.synchronize = api.cuStreamSynchronize
        self.record = api.cuEventRecord
        self.begin_capture = api.cuStreamBeginCapture_v2
        self.end_capture = api.cuStreamEndCapture
        self.exchange_capture_mode = api.cuThreadExchangeStreamCaptureMode
        self.call_back = api.cuLaunchHostFunc

    def try_allocate(self, size):
        address = c_uint64()
        return self.api.cuMemAlloc_v2(byref(address), size), address.value

    def memory_info(self):
        total = c_uint64()
        return self.api.get("cuMemGetInfo_v2", ..., byref(total)), total.value

    def close(self):
        assert self.api.cuDevicePrimaryCtxRelease_v2(0) == 0

    def stream(self):
        return self.api.get("cuStreamCreate", ..., 1)

    def is_busy(self, stream):
        return {0: False, 600: True}[self.api.cuStreamQuery(stream)]

    def event(self):
        return self.api.get("cuEventCreate", ..., 0)

    def is_done(self, event):
        return {0: True, 600: False}[self.api.cuEventQuery(event)]

    def wait_event(self, stream, event):
        return self.api.cuStreamWaitEvent(stream, event, 0)

    def elapsed_ms(self, start, end):
        return self.api.get("cuEventElapsedTime", ..., start, end, kind=c_float)

    def launch(self, nanoseconds, stream=0):
        duration = c_uint64(nanoseconds)
        parameters = (c_void_p * 1)(addressof(duration))
        status = self.api.cuLaunchKernel(ANY_KERNEL, 1, 1, 1, 1, 1, 1, 0, stream, parameters, 0)
        assert status == 0

    def replay(self, graph, stream):
        executable = self.api.get("cuGraphInstantiateWithFlags", ..., graph, 0)
        assert self.api.cuGraphLaunch(executable, stream) == 0


class Cann:
    model = "910b"
    out_of_memory = 207001
    sync_in_capture = 107027
    unsafe_in_capture = 107030
    capture_invalidated = 507903
    unjoined = 107025

    def __init__(self, host):
        self.api = api = load_cann(host)
        assert api.aclrtSetDevice(0) == 0
        self.free = api.aclrtFree
        self.synchronize = api.aclrtSynchronizeStream
        self.record = api.aclrtRecordEvent
        self.wait_event = api.aclrtStreamWaitEvent
        self.begin_capture = api.aclmdlRICaptureBegin
        self.end_capture = api.aclmdlRICaptureEnd
        self.exchange_capture_mode = api.aclmdlRICaptureThreadExchangeMode
        self.call_back = api.aclrtLaunchHostFunc

    def try_allocate(self, size):
        address = c_uint64()
        return self.api.aclrtMallocAlign32(byref(address), size, 0), address.value

    def memory_info(self):
        total = c_uint64()
        return self.api.get("aclrtGetMemInfo", 1, ..., byref(total)), total.value

    def close(self):
        assert self.api.aclrtResetDevice(0) == 0

    def stream(self):
        return self.api.get("aclrtCreateStream", ...)

    def is_busy(self, stream):
        return bool(self.api.get("aclrtStreamQuery", stream, ...))

    def event(self):
        return self.api.get("aclrtCreateEvent", ...)

    def is_done(self, event):
        return bool(self.api.get("aclrtQueryEventStatus", event, ...))

    def elapsed_ms(self, start, end):
        return self.api.get("aclrtEventElapsedTime", ..., start, end, kind=c_float)

    def launch(self, nanoseconds, stream=0):
        assert (
            self.api.aclrtLaunchKernel(ANY_KERNEL, 1, byref(c_uint64(nanoseconds)), 8, stream) == 0
        )

    def replay(self, model, stream):
        assert self.api.aclmdlRIExecuteAsync(model, stream) == 0


def load_cann(host, name="libascendcl.so"):
    return Library(cards.install_cann(host.root, host.state) / name)


def allocate(runtime, size):
    status, address = runtime.try_allocate(size)
    assert status == 0
    return address
