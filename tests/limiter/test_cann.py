"""CANN's allocation calls, at each of its layers and in each way that they have been linked."""

import pytest
from limiter.harness import MIB, OUT, packed, returned, running

LIMIT = 1024
SIZE = 32 * MIB
HBM, HOST, ON_DEVICE, ON_HOST = 0x2, 0x81, 1, 0
RELEASE_THRESHOLD = 4


@pytest.fixture(params=["8.0", "8.5", "9.2"])
def layered(request, tmp_path):
    with running("910b", tmp_path, cann=request.param) as server:
        server.has_impl = request.param != "8.0"
        yield server


def acl_physical(side, kind=4):
    return packed("iiiIiQ", 0, 0, kind, 0, side, 0)


def acl_pool():
    return packed("iiIiQ32x", 0, 0, 0, ON_DEVICE, 0)


def uncharged_mib(puppet, server, limit=LIMIT):
    """How far the limiter's count is below the chip's."""
    free, total = puppet.must("aclrtGetMemInfo", 1, OUT, OUT)
    assert total == limit * MIB
    return server.used_mib() - (total - free) / MIB


ALLOCATIONS = [
    ("aclrtMalloc", (SIZE, 0), "aclrtFree"),
    ("aclrtMallocImpl", (SIZE, 0), "rtFree"),
    ("aclrtMallocAlign32", (SIZE, 0), "aclrtFreeImpl"),
    ("aclrtMallocCached", (SIZE, 0), "aclrtFreeWithDevSync"),
    ("aclrtMallocWithCfg", (SIZE + 1, 0, 0), "aclrtFree"),
    ("aclrtMallocForTaskScheduler", (SIZE, 0, 0), "aclrtFree"),
    ("aclrtMallocPhysical", (SIZE, acl_physical(ON_DEVICE), 0), "aclrtFreePhysical"),
    ("rtMalloc", (SIZE, HBM, 0), "aclrtFree"),
    ("rtMallocCached", (SIZE, HBM, 0), "rtFreeWithDevSync"),
    ("rtsMalloc", (SIZE, 0, 0, 0), "rtsFree"),
    ("rtMemAlloc", (SIZE, 0, 0, 0), "rtFree"),
    ("rtDvppMalloc", (SIZE, 0), "rtDvppFree"),
    ("rtDvppMallocWithFlag", (SIZE, 0, 0), "rtDvppFree"),
    ("rtMemAllocManaged", (SIZE, 0, 0), "rtMemFreeManaged"),
    ("rtMallocPhysical", (SIZE, packed("5IQ", ON_DEVICE, 0, 0, 0, 0, 0), 0), "rtFreePhysical"),
    ("rtsMemMallocPhysical", (SIZE, 0, 0), "rtFreePhysical"),
    ("aclrtMemAllocManaged", (SIZE, 1), "aclrtFree"),
]


def test_every_call_is_counted_once_and_credited(layered):
    puppet = layered.slice(LIMIT).puppet()
    context_mib = layered.used_mib()
    for allocate, arguments, release in ALLOCATIONS:
        if "Impl" in allocate + release and not layered.has_impl:
            continue
        code, held = puppet.fill(allocate, OUT, *arguments)
        assert code == 207001, allocate
        assert LIMIT - 34 < layered.used_mib() <= layered.peak_mib() <= LIMIT, allocate
        assert uncharged_mib(puppet, layered) == 0, allocate

        for each in held:
            puppet.must(release, each)
        assert (layered.used_mib(), uncharged_mib(puppet, layered)) == (context_mib, 0), release


def test_a_layer_that_the_release_lacks_is_not_found(tmp_path):
    with running("910b", tmp_path, cann="8.0") as server:
        puppet = server.slice(LIMIT).puppet()
        with pytest.raises(AssertionError, match="undefined symbol: aclrtMallocImpl"):
            puppet.call("aclrtMallocImpl", OUT, SIZE, 0)


@pytest.mark.parametrize(
    ("layer", "properties"), [("aclrt", acl_pool()), ("rt", packed("III4xQQ", 1, 0, 0, 0, 0))]
)
def test_a_pools_idle_memory_is_charged_and_gives_way(layered, layer, properties):
    puppet = layered.slice(LIMIT).puppet()
    stream = puppet.must("aclrtCreateStream", OUT)
    pool = puppet.must(f"{layer}MemPoolCreate", OUT, properties)
    puppet.must(f"{layer}MemPoolSetAttr", pool, RELEASE_THRESHOLD, packed("Q", 2**63))
    for _ in range(2):
        code, held = puppet.fill(f"{layer}MemPoolMallocAsync", OUT, SIZE + 1, pool, stream)
        assert (code, len(held)) == (207001, 26)
        for each in held:
            puppet.must(f"{layer}MemPoolFreeAsync", each, stream)
        puppet.must("aclrtSynchronizeStream", stream)
        assert layered.used_mib() > LIMIT - 34
        assert uncharged_mib(puppet, layered) == 0

    puppet.must("aclrtMalloc", OUT, 512 * MIB, 0)
    assert layered.peak_mib() <= LIMIT
    assert uncharged_mib(puppet, layered) == 0


@pytest.mark.parametrize("ending", ["wait", "trim", "destroy", "reset"])
def test_what_a_pool_returns_is_free_for_other_processes(ascend, ending):
    tenant = ascend.slice(LIMIT)
    puppet = tenant.puppet()
    room = tenant.free_mib()
    stream = puppet.must("aclrtCreateStream", OUT)
    pool = puppet.must("aclrtMemPoolCreate", OUT, acl_pool())
    held = puppet.must("aclrtMemPoolMallocAsync", OUT, 512 * MIB, pool, stream)
    puppet.must("aclrtMemPoolFreeAsync", held, stream)
    assert tenant.free_mib() == room - 512

    steps = {
        "wait": [("aclrtSynchronizeStreamWithTimeout", stream, 1000)],
        "trim": [("aclrtMemPoolTrimTo", pool, 0)],
        "destroy": [("aclrtMemPoolDestroy", pool)],
        "reset": [("aclrtResetDevice", 0), ("aclrtSetDevice", 0)],
    }
    for step in steps[ending]:
        puppet.must(*step)
    assert tenant.free_mib() == room


def test_a_pool_that_grows_though_it_had_idle_memory_is_shrunk_again(ascend):
    puppet = ascend.slice(LIMIT).with_quirk("SCATTERED_POOLS").puppet()
    stream = puppet.must("aclrtCreateStream", OUT)
    pool = puppet.must("aclrtMemPoolCreate", OUT, acl_pool())
    assert puppet.fill("aclrtMemPoolMallocAsync", OUT, SIZE, pool, stream)[0] == 207001
    assert ascend.used_mib() <= LIMIT < ascend.peak_mib() <= LIMIT + 32
    assert uncharged_mib(puppet, ascend) == 0


def test_the_chips_size_is_the_slices_before_it_is_opened(layered):
    puppet = layered.slice(LIMIT).puppet(opened=False)
    assert puppet.must("aclrtGetDeviceInfo", 0, 301, OUT) == LIMIT * MIB
    assert puppet.must("rtsDeviceGetInfo", 1, 301, OUT) == 0
    assert puppet.must("aclrtGetDeviceInfo", 1, 101, OUT) > 0


def test_dcmi_names_the_chip_if_the_runtime_does_not(ascend):
    tenant = ascend.slice({2: 512, 5: LIMIT}).with_quirk("NO_PHYSICAL_IDS")
    tenant.environment["ASCEND_RT_VISIBLE_DEVICES"] = "2,5"
    assert [tenant.probe(f"--device {n} info")[0]["total_mib"] for n in (0, 1)] == [512, LIMIT]


def test_dcmi_is_started_once_in_a_process(ascend):
    probe = ascend.slice(LIMIT).with_quirk("TELLS_OF_STARTS").start_probe("info")
    assert probe.communicate()[1] == "dcmi_init\n"


def test_imports_are_charged_to_the_exporter_alone(layered):
    exporter, importer = layered.slice(4096).puppet(), layered.slice(LIMIT).puppet()
    pointer = exporter.must("aclrtMallocAlign32", OUT, 2048 * MIB, 0)
    key = exporter.must("aclrtIpcMemGetExportKey", pointer, MIB, returned(packed("65x")), 65, 0)
    handle = exporter.must("aclrtMallocPhysical", OUT, LIMIT * MIB, acl_physical(ON_DEVICE), 0)
    shareable = exporter.must("aclrtMemExportToShareableHandle", handle, 0, 0, OUT)
    before = layered.used_mib(), importer.must("aclrtGetMemInfo", 1, OUT, OUT)

    importer.must("aclrtIpcMemImportByKey", OUT, key, 0)
    imported = importer.must("aclrtMemImportFromShareableHandle", shareable, 0, OUT)
    address = importer.must("aclrtReserveMemAddress", OUT, LIMIT * MIB, 0, 0, 0)
    importer.must("aclrtMapMem", address, LIMIT * MIB, 0, imported, 0)
    assert (layered.used_mib(), importer.must("aclrtGetMemInfo", 1, OUT, OUT)) == before

    importer.must("aclrtUnmapMem", address)
    importer.must("aclrtFreePhysical", imported)
    importer.must("aclrtIpcMemClose", key)
    assert (layered.used_mib(), importer.must("aclrtGetMemInfo", 1, OUT, OUT)) == before


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        (("aclrtSetDevice", 0), "aclrtResetDevice"),
        (("rtSetDevice", 0), "rtDeviceResetForce"),
        (("rtSetDeviceEx", 0), "rtDeviceResetEx"),
        (("rtSetDeviceV2", 0, 0), "rtsResetDevice"),
        (("rtsSetDevice", 0), "rtsDeviceResetForce"),
        (("rtCtxCreate", OUT, 0, 0), "rtCtxDestroy"),
        (("rtCtxCreateEx", OUT, 0, 0), "rtCtxDestroyEx"),
        (("rtCtxCreateV2", OUT, 0, 0, 0), "aclrtDestroyContext"),
        (("rtsCtxCreate", OUT, 0, 0), "rtsCtxDestroy"),
    ],
)
def test_every_way_to_open_a_chip_is_charged_until_it_is_closed(ascend, opening, closing):
    tenant = ascend.slice(LIMIT)
    room = tenant.free_mib()
    puppet = tenant.puppet(opened=False)
    context = puppet.must(*opening)
    assert tenant.free_mib() == room - ascend.used_mib() < room

    puppet.must("aclrtMalloc", OUT, SIZE, 0)
    puppet.must("aclrtMallocPhysical", OUT, SIZE, acl_physical(ON_DEVICE), 0)
    puppet.must(closing, context or 0)
    assert (ascend.used_mib(), tenant.free_mib()) == (0, room)


def test_small_allocations_share_blocks(ascend):
    puppet = ascend.slice(LIMIT).puppet()
    held = [puppet.must("aclrtMalloc", OUT, 40_000, 0) for _ in range(600)]
    assert uncharged_mib(puppet, ascend) == 0
    pins = held[::100]
    for each in set(held) - set(pins):
        puppet.must("aclrtFree", each)
    assert uncharged_mib(puppet, ascend) == 0
    for each in pins:
        puppet.must("aclrtFree", each)
    assert uncharged_mib(puppet, ascend) == 0


@pytest.mark.parametrize(
    "call",
    [
        ("aclrtMalloc", OUT, 4 * MIB, 6),
        ("rtMalloc", OUT, 4 * MIB, 0x10000, 0),
        ("aclrtMallocPhysical", OUT, 4 * MIB, acl_physical(ON_DEVICE, kind=10), 0),
        ("rtsMemMallocPhysical", OUT, 4 * MIB, 6, 0),
    ],
)
def test_a_page_of_one_gib_is_charged_whole(ascend, call):
    puppet = ascend.slice(2048).puppet()
    code, held = puppet.fill(*call)
    assert (code, len(held)) == (207001, 1)
    assert uncharged_mib(puppet, ascend, 2048) == 0


def test_host_memory_is_not_charged(ascend):
    puppet = ascend.slice(LIMIT).puppet()
    puppet.must("aclrtMallocHost", OUT, 2048 * MIB)
    puppet.must("aclrtMallocPhysical", OUT, 2048 * MIB, acl_physical(ON_HOST), 0)
    puppet.must("rtFree", puppet.must("rtMalloc", OUT, 2048 * MIB, HOST, 0))
    assert uncharged_mib(puppet, ascend) == 0


@pytest.mark.parametrize(
    ("mapper", "unmapper"), [("aclrtMapMem", "aclrtUnmapMem"), ("rtsMemMap", "rtsMemUnmap")]
)
def test_physical_memory_is_charged_until_its_last_handle_and_mapping_go(layered, mapper, unmapper):
    puppet = layered.slice(LIMIT).puppet()
    handle = puppet.must("rtsMemMallocPhysical", OUT, SIZE, 0, 0)
    address = puppet.must("aclrtReserveMemAddress", OUT, SIZE, 0, 0, 0)
    puppet.must(mapper, address, SIZE, 0, handle, 0)
    puppet.must("rtsMemFreePhysical", packed("Q", handle))
    assert uncharged_mib(puppet, layered) == 0

    retained = puppet.must("aclrtMemRetainAllocationHandle", address, OUT)
    puppet.must(unmapper, address)
    assert uncharged_mib(puppet, layered) == 0
    puppet.must("aclrtFreePhysical", retained)
    assert uncharged_mib(puppet, layered) == 0


def test_a_chip_is_paid_for_once_and_until_its_last_user_leaves(ascend):
    tenant = ascend.slice(LIMIT)
    room = tenant.room_mib()
    puppet = tenant.puppet()
    puppet.must("aclrtSetDevice", 0)
    context = puppet.must("aclrtCreateContext", OUT, 0)
    puppet.must("aclrtMalloc", OUT, SIZE, 0)
    puppet.must("aclrtResetDevice", 0)
    puppet.must("aclrtResetDevice", 0)
    assert uncharged_mib(puppet, ascend) == 0

    puppet.must("aclrtDestroyContext", context)
    assert (ascend.used_mib(), tenant.room_mib()) == (0, room)


def test_a_forced_reset_credits_everything(ascend):
    tenant = ascend.slice(LIMIT)
    room = tenant.room_mib()
    puppet = tenant.puppet()
    puppet.must("aclrtSetDevice", 0)
    puppet.fill("aclrtMalloc", OUT, SIZE, 0)
    puppet.must("aclrtResetDeviceForce", 0)
    assert tenant.room_mib() == room


@pytest.mark.parametrize(
    "call",
    [
        ("aclrtFree", 0x1000),
        ("aclrtFree", 0),
        ("aclrtMalloc", 0, SIZE, 0),
        ("aclrtMalloc", OUT, 0, 0),
    ],
)
def test_mistakes_get_the_drivers_own_answer(ascend, call):
    tenant = ascend.slice(LIMIT)
    limited = tenant.puppet().call(*call)
    del tenant.environment["LD_PRELOAD"]
    assert limited == tenant.puppet().call(*call)
    assert limited[0] != 0


def test_a_size_that_would_wrap_is_refused(ascend):
    assert ascend.slice(LIMIT).puppet().call("aclrtMalloc", OUT, 2**64 - 8, 0)[0] == 207001
