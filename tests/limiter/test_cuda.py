"""CUDA's allocation calls, and the ways in which programs find them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from limiter.harness import MIB, OUT, packed, returned

from kubexpu.limiter import LIBRARY_NAME
from kubexpu.native import native_path

LIMIT = 1024
SIZE = 32 * MIB
ON_DEVICE, ON_HOST, FLOAT, PER_THREAD = 1, 2, 0x20, 2


def located(side):
    """Serves as the properties of an allocation and of a pool."""
    return packed("iiii72x", 1, 0, side, 0)


def shape(width, height, depth, flags=0):
    return packed("QQQIII4x", width, height, depth, FLOAT, 1, flags)


def uncharged_mib(puppet, server):
    """How far the limiter's count is below the chip's."""
    free, total = puppet.must("cuMemGetInfo_v2", OUT, OUT)
    assert total == LIMIT * MIB
    return server.used_mib() - (total - free) / MIB


def look_up(puppet, name, version, flags=0):
    return puppet.must("cuGetProcAddress_v2", name, OUT, version, flags, 0)


@pytest.mark.parametrize(
    ("allocate", "arguments", "release"),
    [
        ("cuMemAlloc_v2", (SIZE + 1,), "cuMemFree_v2"),
        ("cuMemAllocManaged", (SIZE, 1), "cuMemFree_v2"),
        ("cuMemAllocPitch_v2", (OUT, 520, 32768, 4), "cuMemFree_v2"),
        ("cuMemCreate", (SIZE, located(ON_DEVICE), 0), "cuMemRelease"),
        ("cuArrayCreate_v2", (packed("QQII", 2048, 2048, FLOAT, 2),), "cuArrayDestroy"),
        ("cuArray3DCreate_v2", (shape(256, 256, 100),), "cuArrayDestroy"),
        ("cuMipmappedArrayCreate", (shape(2048, 2048, 0), 4), "cuMipmappedArrayDestroy"),
        ("cuMemAllocAsync", (SIZE // 3, 0), "cuMemFree_v2"),
        ("cuMemAllocAsync_ptsz", (SIZE, 0), "cuMemFree_v2"),
    ],
)
def test_every_call_is_counted_and_credited(nvidia, allocate, arguments, release):
    puppet = nvidia.slice(LIMIT).puppet()
    code, held = puppet.fill(allocate, OUT, *arguments)
    assert code == 2
    assert LIMIT - 34 < nvidia.peak_mib() <= LIMIT
    assert uncharged_mib(puppet, nvidia) == 0

    for each in held:
        puppet.must(release, each)
    assert uncharged_mib(puppet, nvidia) == 0


def test_small_allocations_share_blocks(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    held = [puppet.must("cuMemAlloc_v2", OUT, 40_000) for _ in range(600)]
    assert uncharged_mib(puppet, nvidia) == 0
    for each in held:
        puppet.must("cuMemFree_v2", each)
    assert uncharged_mib(puppet, nvidia) == 0


@pytest.mark.parametrize("lookup_version", [11030, 12000])
@pytest.mark.parametrize(
    ("name", "version", "flags", "arguments"),
    [
        ("cuMemAlloc", 3020, 0, (SIZE,)),
        ("cuMemAlloc", 12000, PER_THREAD, (SIZE,)),
        ("cuMemAllocAsync", 11020, PER_THREAD, (SIZE, 0)),
    ],
)
def test_calls_found_as_cudart_finds_them_are_limited(
    nvidia, lookup_version, name, version, flags, arguments
):
    puppet = nvidia.slice(LIMIT).puppet()
    lookup = look_up(puppet, "cuGetProcAddress", lookup_version)
    allocate = puppet.must(lookup, name, OUT, version, flags, 0)
    assert puppet.fill(allocate, OUT, *arguments)[0] == 2
    assert LIMIT - 32 < nvidia.peak_mib() <= LIMIT


def test_each_form_of_a_name_keeps_its_parameters(nvidia):
    puppet = nvidia.slice(LIMIT).puppet(opened=False)
    for version, arguments in {3020: (0, 0), 11040: (0, 0, 0, 0), 12050: (0, 0, 0)}.items():
        context = puppet.must(look_up(puppet, "cuCtxCreate", version), OUT, *arguments)
        assert uncharged_mib(puppet, nvidia) == 0
        puppet.must("cuCtxDestroy_v2", context)


def test_every_hook_is_handed_out_under_its_name_and_version(nvidia):
    """One that is not would let a program built on cudart past the limit."""
    puppet = nvidia.slice(LIMIT).puppet()
    table = (Path(__file__).parents[2] / "native/simcard/cuda/calls.inc").read_text()
    hooks = subprocess.check_output(["nm", "-D", native_path(LIBRARY_NAME)], text=True).split()
    forms = re.findall(r"^\w+\((\w+), (\w+), (\d+)", table, re.M)
    newest = puppet.must("cuDriverGetVersion", OUT)
    hooked = [form for form in forms if form[1] in hooks and int(form[2]) <= newest]
    assert len(hooked) > 40
    for name, symbol, version in hooked:
        found = look_up(puppet, name, max(int(version), 7000))
        assert puppet.must("home", found) == LIBRARY_NAME, symbol
        found = look_up(puppet, name, max(int(version), 7000), PER_THREAD)
        assert puppet.must("home", found) == LIBRARY_NAME, symbol


def test_other_lookups_get_the_drivers_answer(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    assert look_up(puppet, "", 0) == look_up(puppet, "cuMemAlloc", 2000) == 0
    assert puppet.must(look_up(puppet, "cuDeviceGetCount", 2000), OUT) == 8


def test_a_pools_idle_memory_is_charged_and_gives_way(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    pool = puppet.must("cuMemPoolCreate", OUT, located(ON_DEVICE))
    puppet.must("cuMemPoolSetAttribute", pool, 4, packed("Q", 2**63))
    _, held = puppet.fill("cuMemAllocFromPoolAsync", OUT, SIZE, pool, 0)
    for each in held:
        puppet.must("cuMemFreeAsync", each, 0)
    puppet.must("cuStreamSynchronize", 0)
    assert nvidia.used_mib() > LIMIT - 32
    assert uncharged_mib(puppet, nvidia) == 0

    puppet.must("cuMemAlloc_v2", OUT, 512 * MIB)
    assert nvidia.peak_mib() <= LIMIT


def test_what_a_pool_returns_at_a_wait_is_free_for_other_processes(nvidia):
    tenant = nvidia.slice(2048)
    puppet = tenant.puppet()
    room = tenant.room_mib()
    puppet.must("cuMemFreeAsync", puppet.must("cuMemAllocAsync", OUT, 512 * MIB, 0), 0)
    puppet.must("cuCtxSynchronize")
    assert tenant.room_mib() == room


def test_a_destroyed_pool_is_charged_until_its_memory_is_freed(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    pool = puppet.must("cuMemPoolCreate", OUT, located(ON_DEVICE))
    held = puppet.must("cuMemAllocFromPoolAsync", OUT, SIZE, pool, 0)
    puppet.must("cuMemPoolDestroy", pool)
    assert uncharged_mib(puppet, nvidia) == 0
    puppet.must("cuMemFree_v2", held)
    puppet.must("cuCtxSynchronize")
    assert uncharged_mib(puppet, nvidia) == 0


def test_physical_memory_is_charged_until_its_last_handle_and_mapping_go(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    address = puppet.must("cuMemAddressReserve", OUT, 2 * SIZE, 0, 0, 0)
    for offset in (0, SIZE):
        handle = puppet.must("cuMemCreate", OUT, SIZE, located(ON_DEVICE), 0)
        puppet.must("cuMemMap", address + offset, SIZE, 0, handle, 0)
        puppet.must("cuMemRelease", handle)
    assert uncharged_mib(puppet, nvidia) == 0

    retained = puppet.must("cuMemRetainAllocationHandle", OUT, address)
    puppet.must("cuMemUnmap", address, 2 * SIZE)
    assert uncharged_mib(puppet, nvidia) == 0
    puppet.must("cuMemRelease", retained)
    assert uncharged_mib(puppet, nvidia) == 0


def test_what_takes_no_card_memory_is_not_charged(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    puppet.must("cuMemCreate", OUT, 2048 * MIB, located(ON_HOST), 0)
    pool = puppet.must("cuMemPoolCreate", OUT, located(ON_HOST))
    puppet.must("cuMemAllocFromPoolAsync", OUT, 2048 * MIB, pool, 0)
    puppet.must("cuArray3DCreate_v2", OUT, shape(2048, 2048, 2048, flags=0x40))
    assert uncharged_mib(puppet, nvidia) == 0


def test_a_pool_that_grows_though_it_had_idle_memory_is_shrunk_again(nvidia):
    puppet = nvidia.slice(LIMIT).with_quirk("SCATTERED_POOLS").puppet()
    assert puppet.fill("cuMemAllocAsync", OUT, SIZE, 0)[0] == 2
    assert nvidia.used_mib() <= LIMIT < nvidia.peak_mib() <= LIMIT + 32
    assert uncharged_mib(puppet, nvidia) == 0


def test_a_default_pool_of_managed_memory_is_charged(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    pool = puppet.must("cuMemGetDefaultMemPool", OUT, packed("ii", ON_DEVICE, 0), 2)
    assert puppet.fill("cuMemAllocFromPoolAsync_ptsz", OUT, SIZE, pool, 0)[0] == 2
    assert LIMIT - 32 < nvidia.peak_mib() <= LIMIT


def test_imports_are_not_charged(nvidia):
    exporter, importer = nvidia.slice(4096).puppet(), nvidia.slice(LIMIT).puppet()
    pointer = exporter.must("cuMemAlloc_v2", OUT, 2048 * MIB)
    handle = exporter.must("cuIpcGetMemHandle", returned(packed("64x")), pointer)
    own = importer.must("cuMemCreate", OUT, 512 * MIB, located(ON_DEVICE), 0)
    descriptor = importer.must("cuMemExportToShareableHandle", OUT, own, 1, 0)
    before = nvidia.used_mib(), importer.must("cuMemGetInfo_v2", OUT, OUT)

    opened = importer.must("cuIpcOpenMemHandle_v2", OUT, handle | {"by_value": True}, 1)
    imported = importer.must("cuMemImportFromShareableHandle", OUT, descriptor, 1)
    address = importer.must("cuMemAddressReserve", OUT, 512 * MIB, 0, 0, 0)
    importer.must("cuMemMap", address, 512 * MIB, 0, imported, 0)
    assert (nvidia.used_mib(), importer.must("cuMemGetInfo_v2", OUT, OUT)) == before

    importer.must("cuMemUnmap", address, 512 * MIB)
    importer.must("cuMemRelease", imported)
    importer.must("cuIpcCloseMemHandle", opened)
    assert (nvidia.used_mib(), importer.must("cuMemGetInfo_v2", OUT, OUT)) == before


def test_green_contexts_share_the_primary_ones_charge_and_memory(nvidia):
    tenant = nvidia.slice(LIMIT)
    room = tenant.room_mib()
    puppet = tenant.puppet(opened=False)
    resource = puppet.must("cuDeviceGetDevResource", 0, returned(packed("144x")), 1)
    description = puppet.must("cuDevResourceGenerateDesc", OUT, resource, 1)
    first, second = (puppet.must("cuGreenCtxCreate", OUT, description, 0, 1) for _ in range(2))
    puppet.must("cuCtxSetCurrent", puppet.must("cuCtxFromGreenCtx", OUT, first))
    assert puppet.fill("cuMemAlloc_v2", OUT, SIZE)[0] == 2
    assert LIMIT - 32 < nvidia.peak_mib() <= LIMIT

    puppet.must("cuGreenCtxDestroy", first)
    puppet.must("cuCtxSetCurrent", puppet.must("cuCtxFromGreenCtx", OUT, second))
    assert uncharged_mib(puppet, nvidia) == 0
    puppet.must("cuGreenCtxDestroy", second)
    assert (nvidia.used_mib(), tenant.room_mib()) == (0, room)


def test_every_context_is_charged_and_takes_its_memory_along(nvidia):
    puppet = nvidia.slice(LIMIT).puppet()
    code, (context,) = puppet.fill("cuCtxCreate_v2", OUT, 0, 0)
    puppet.fill("cuMemAlloc_v2", OUT, SIZE)
    assert code == 2
    assert nvidia.peak_mib() <= LIMIT

    puppet.must("cuCtxDestroy_v2", context)
    assert uncharged_mib(puppet, nvidia) == 0


@pytest.mark.parametrize("ending", ["cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset_v2"])
def test_the_primary_context_is_charged_once_and_until_it_ends(nvidia, ending):
    tenant = nvidia.slice(LIMIT)
    room = tenant.room_mib()
    puppet = tenant.puppet()
    puppet.must("cuDevicePrimaryCtxRetain", OUT, 0)
    puppet.must("cuMemAlloc_v2", OUT, SIZE)
    puppet.must("cuDevicePrimaryCtxRelease_v2", 0)
    assert uncharged_mib(puppet, nvidia) == 0
    puppet.must(ending, 0)
    assert tenant.room_mib() == room


def test_the_cards_size_is_the_slices_before_any_context(nvidia):
    puppet = nvidia.slice(LIMIT).puppet(opened=False)
    assert puppet.must("cuDeviceTotalMem_v2", OUT, 0) == LIMIT * MIB
    assert puppet.must("cuDeviceTotalMem_v2", OUT, 1) == 0


def test_nvml_shows_the_slice(nvidia):
    tenant = nvidia.slice(LIMIT)
    tenant.probe("alloc 100 hold")
    script = """
import pynvml
pynvml.nvmlInit()
card = pynvml.nvmlDeviceGetHandleByIndex(0)
for version in (None, pynvml.nvmlMemory_v2):
    memory = pynvml.nvmlDeviceGetMemoryInfo(card, version)
    print(memory.total >> 20, memory.used >> 20, memory.free >> 20)
"""
    output, _ = tenant.start(sys.executable, "-c", script).communicate()
    used = int(nvidia.used_mib())
    assert output == f"{LIMIT} {used} {LIMIT - used}\n" * 2


@pytest.mark.parametrize(
    "call",
    [
        ("cuMemFree_v2", 0x1000),
        ("cuMemFree_v2", 0),
        ("cuMemAlloc_v2", 0, SIZE),
        ("cuMemAlloc_v2", OUT, 0),
        ("cuMemAlloc_v2", OUT, 2**64 - 8),
        ("cuMemAllocAsync", 0, SIZE, 0),
        ("cuMemGetInfo_v2", 0, 0),
        ("cuMemCreate", OUT, SIZE, 0, 0),
        ("cuArrayCreate_v2", OUT, 0),
        ("cuDevicePrimaryCtxRetain", OUT, 99),
    ],
)
def test_odd_calls_get_the_drivers_own_answer(nvidia, call):
    tenant = nvidia.slice(LIMIT)
    limited = tenant.puppet().call(*call)
    del tenant.environment["LD_PRELOAD"]
    assert limited == tenant.puppet().call(*call)
