import ctypes
import os
import re
import struct
import subprocess
from ctypes import addressof, byref, c_float, c_int, c_uint64, c_void_p
from pathlib import Path

import pytest
from simcard.rig import GIB, HOUR, MIB, isolated, scratch
from simcard.runtimes import Cuda, allocate

from kubexpu.native import native_path
from kubexpu.sandbox import cards

ON_DEVICE_0 = struct.pack("iiii", 1, 0, 1, 0).ljust(88, b"\0")
PER_THREAD = 2


@pytest.fixture
def host(make_host):
    return make_host("a100")


def charged_mib(host):
    return host.processes()[0].memory_bytes / MIB - host.server.silicon.context_mib


@pytest.mark.parametrize("name", [b"vectorAdd", b"_Z9vectorAddPKfS0_Pfi"])
@isolated
def test_vector_addition_computes(host, name):
    card, count = Cuda(host), 1000
    cuda, vector = card.api, c_float * count
    a, b, total = (c_uint64(allocate(card, 4 * count)) for _ in range(3))
    assert cuda.cuMemcpyHtoD_v2(a, vector(*range(count)), 4 * count) == 0
    assert cuda.cuMemcpyHtoD_v2(b, vector(*[0.5] * count), 4 * count) == 0
    function = cuda.get("cuModuleGetFunction", ..., cuda.get("cuModuleLoadData", ..., b"ptx"), name)
    length = c_int(count)
    parameters = (c_void_p * 4)(*map(addressof, (a, b, total, length)))
    assert cuda.cuLaunchKernel(function, 4, 1, 1, 256, 1, 1, 0, 0, parameters, 0) == 0

    result = vector()
    assert cuda.cuMemcpyDtoH_v2(result, total, 4 * count) == 0
    assert list(result) == [index + 0.5 for index in range(count)]
    assert cuda.cuMemcpyDtoH_v2(result, total.value + 4, 4 * count) == 1
    length.value += 1
    assert cuda.cuLaunchKernel(function, 4, 1, 1, 256, 1, 1, 0, 0, parameters, 0) == 700


@pytest.mark.parametrize(
    ("variable", "status", "indexes"),
    [
        ("2,0", 0, [6, 2]),
        ("1,7,0", 0, [3]),
        ("{uuid}", 0, [3]),
        ("", 100, []),
        ("0,0", 101, []),
    ],
)
@isolated
def test_ordinals_follow_the_variable_within_the_visible_gpus(host, variable, status, indexes):
    host.keep_nodes("nvidia0", "nvidia1", "nvidia4")
    uuids = [chip.uuid for chip in cards.accounts(host.state)]
    os.environ["CUDA_VISIBLE_DEVICES"] = variable.format(uuid=uuids[3][:12])
    cuda, uuid = host.library("libcuda.so.1"), scratch()
    assert cuda.cuInit(0) == status
    for ordinal, index in enumerate(indexes):
        assert cuda.cuDeviceGetUuid(uuid, ordinal) == 0
        assert uuid[:16].hex() == uuids[index][4:].replace("-", "")
    assert cuda.cuDeviceGet(scratch(), len(indexes)) == (101 if indexes else 3)


@isolated
def test_without_the_uvm_node_nvml_works_and_cuda_does_not(host):
    (host.root / "dev/nvidia-uvm").unlink()
    assert host.library("libnvidia-ml.so.1").nvmlInit_v2() == 0
    assert host.library("libcuda.so.1").cuInit(0) == 999


@pytest.mark.parametrize(
    ("name", "version", "flags", "symbol", "status"),
    [
        ("cuMemAlloc", 3020, 0, "cuMemAlloc_v2", 0),
        ("cuMemAlloc", 12000, PER_THREAD, "cuMemAlloc_v2", 0),
        ("cuLaunchKernel", 7000, PER_THREAD, "cuLaunchKernel_ptsz", 0),
        ("cuLaunchKernel", 4000, PER_THREAD, None, 2),
        ("cuCtxCreate", 12000, 0, "cuCtxCreate_v3", 0),
        ("cuGetProcAddress", 11030, 0, "cuGetProcAddress", 0),
        ("cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2", 0),
        ("", 0, 0, None, 1),
        ("cuMemAllocAsync", 11000, 0, None, 2),
    ],
)
@isolated
def test_lookups_go_by_version_and_flag(host, name, version, flags, symbol, status):
    cuda, found = host.library("libcuda.so.1"), c_int()
    address = cuda.get("cuGetProcAddress_v2", name.encode(), ..., version, flags, byref(found))
    assert address == (ctypes.cast(cuda.handle[symbol], c_void_p).value if symbol else 0)
    assert found.value == status
    assert cuda.cuGetProcAddress(name.encode(), scratch(), version, flags) == (0 if symbol else 500)
    assert cuda.cuGetProcAddress_v2(name.encode(), scratch(), 99000, flags, 0) == 1


def test_every_exported_call_can_be_looked_up():
    table = (Path(__file__).parents[2] / "native/simcard/cuda/calls.inc").read_text()
    rows = re.findall(r"^\w+\(\w+, (\w+), \d+(?:, (\w+))?\)", table, re.M)
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", native_path("simcard/libcuda.so.1")], text=True
    )
    exported = set(re.findall(r" T (cu\w+)", listing))
    assert exported == {symbol + suffix for symbol, twin in rows for suffix in ("", twin)}


@isolated
def test_pitched_memory_and_arrays_cost_more_than_was_asked(host):
    cuda, pitch = Cuda(host).api, c_uint64()
    cuda.get("cuMemAllocPitch_v2", ..., byref(pitch), 100, 8192, 4)
    assert (pitch.value, charged_mib(host)) == (512, 4)
    floats = struct.pack("QQQIII", 2048, 2048, 0, 0x20, 1, 0)
    array = cuda.get("cuMipmappedArrayCreate", ..., floats, 3)
    assert charged_mib(host) == 4 + 22
    assert (cuda.cuMipmappedArrayDestroy(array), charged_mib(host)) == (0, 4)


@isolated
def test_a_pool_keeps_freed_memory_until_it_is_trimmed(host):
    cuda = Cuda(host).api
    assert cuda.cuMemFreeAsync(cuda.get("cuMemAllocAsync", ..., 40 * MIB, 0), 0) == 0
    assert charged_mib(host) == 64
    assert (cuda.cuStreamSynchronize(0), charged_mib(host)) == (0, 0)

    pool = cuda.get("cuMemPoolCreate", ..., ON_DEVICE_0)
    assert cuda.cuMemPoolSetAttribute(pool, 4, byref(c_uint64(GIB))) == 0
    kept, freed = (cuda.get("cuMemAllocFromPoolAsync", ..., 32 * MIB, pool, 0) for _ in range(2))
    assert (cuda.cuMemFree_v2(freed), cuda.cuCtxSynchronize()) == (0, 0)
    assert cuda.get("cuMemPoolGetAttribute", pool, 5, ...) == 64 * MIB
    assert (cuda.cuMemPoolTrimTo(pool, 0), cuda.cuMemPoolDestroy(pool)) == (0, 0)
    assert charged_mib(host) == 32
    assert (cuda.cuMemFree_v2(kept), charged_mib(host)) == (0, 0)


@isolated
def test_physical_memory_lives_until_its_last_handle_and_mapping(host):
    cuda, size = Cuda(host).api, 4 * MIB
    assert cuda.cuMemCreate(scratch(), size + 1, ON_DEVICE_0, 0) == 1
    handle = cuda.get("cuMemCreate", ..., size, ON_DEVICE_0, 0)
    base = cuda.get("cuMemAddressReserve", ..., 2 * size, 0, 0, 0)
    assert [cuda.cuMemMap(base + offset, size, 0, handle, 0) for offset in (0, size)] == [0, 0]
    assert cuda.cuMemsetD32_v2(base, 7, 1) == 0
    assert cuda.get("cuMemcpyDtoH_v2", ..., base + size, 4) == 7

    assert (cuda.cuMemRelease(handle), cuda.cuMemUnmap(base, size), charged_mib(host)) == (0, 0, 4)
    assert cuda.cuMemAddressFree(base, 2 * size) == 1
    assert (cuda.cuMemUnmap(base + size, size), charged_mib(host)) == (0, 0)
    assert cuda.cuMemAddressFree(base, 2 * size) == 0


@isolated
def test_a_graph_gets_its_memory_at_launch_and_keeps_it(host):
    card = Cuda(host)
    cuda, stream = card.api, card.stream()
    assert card.begin_capture(stream, 0) == 0
    assert cuda.cuMemFreeAsync(cuda.get("cuMemAllocAsync", ..., GIB, stream), stream) == 0
    graph = cuda.get("cuStreamEndCapture", stream, ...)
    assert charged_mib(host) == 0
    card.replay(graph, stream)
    card.replay(graph, stream)
    assert (card.synchronize(stream), charged_mib(host)) == (0, 1024)
    assert (cuda.cuDeviceGraphMemTrim(0), charged_mib(host)) == (0, 0)


@isolated
def test_each_context_costs_and_takes_its_allocations_with_it(host):
    card = Cuda(host)
    context = card.api.get("cuCtxCreate_v2", ..., 0, 0)
    allocate(card, GIB)
    assert charged_mib(host) == 1024 + host.server.silicon.context_mib
    assert (card.api.cuCtxDestroy_v2(context), charged_mib(host)) == (0, 0)
    assert card.api.get("cuCtxGetCurrent", ...) == card.context


@isolated
def test_the_legacy_stream_waits_for_blocking_streams_and_the_threads_own_does_not(host):
    card = Cuda(host)
    card.launch(HOUR, card.stream())
    assert not card.is_busy(0)
    card.launch(HOUR, card.api.get("cuStreamCreate", ..., 0))
    assert card.api.cuStreamQuery_ptsz(0) == 0
    assert card.is_busy(0)


@isolated
def test_the_legacy_stream_is_out_of_bounds_while_a_blocking_stream_captures(host):
    card = Cuda(host)
    cuda, stream = card.api, card.api.get("cuStreamCreate", ..., 0)
    assert card.begin_capture(stream, 2) == 0
    assert cuda.cuStreamIsCapturing(0, scratch()) == 906
    assert cuda.get("cuStreamIsCapturing", stream, ...) == 1
    assert card.record(card.event(), 0) == 906
    assert cuda.get("cuStreamIsCapturing", stream, ...) == 2
