"""CANN's allocation calls, at each of its layers."""

import pytest
from limiter.harness import MIB, OUT, packed

LIMIT = 1024
SIZE = 32 * MIB
HBM, HOST, ON_DEVICE, ON_HOST = 0x2, 0x81, 1, 0


def acl_physical(side):
    return packed("iiiIiQ", 0, 0, 4, 0, side, 0)


def uncharged_mib(puppet, server, limit=LIMIT):
    """How far the limiter's count is below the chip's."""
    free, total = puppet.must("aclrtGetMemInfo", 1, OUT, OUT)
    assert total == limit * MIB
    return server.used_mib() - (total - free) / MIB


@pytest.mark.parametrize(
    ("allocate", "arguments", "release"),
    [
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
    ],
)
def test_every_call_is_counted_once_and_credited(ascend, allocate, arguments, release):
    puppet = ascend.slice(LIMIT).puppet()
    code, held = puppet.fill(allocate, OUT, *arguments)
    assert code == 207001
    assert LIMIT - 34 < ascend.peak_mib() <= LIMIT
    assert uncharged_mib(puppet, ascend) == 0

    for each in held:
        puppet.must(release, each)
    assert uncharged_mib(puppet, ascend) == 0


def test_small_allocations_share_blocks(ascend):
    puppet = ascend.slice(LIMIT).puppet()
    held = [puppet.must("aclrtMalloc", OUT, 40_000, 0) for _ in range(600)]
    assert -16 <= uncharged_mib(puppet, ascend) <= 0
    for each in held:
        puppet.must("aclrtFree", each)
    assert uncharged_mib(puppet, ascend) == 0


def test_a_page_of_one_gib_is_charged_whole(ascend):
    puppet = ascend.slice(2048).puppet()
    code, held = puppet.fill("aclrtMalloc", OUT, 4 * MIB, 6)
    assert (code, len(held)) == (207001, 1)
    assert uncharged_mib(puppet, ascend, 2048) == 0


def test_host_memory_is_not_charged(ascend):
    puppet = ascend.slice(LIMIT).puppet()
    puppet.must("aclrtMallocHost", OUT, 2048 * MIB)
    puppet.must("aclrtMallocPhysical", OUT, 2048 * MIB, acl_physical(ON_HOST), 0)
    puppet.must("rtFree", puppet.must("rtMalloc", OUT, 2048 * MIB, HOST, 0))
    assert uncharged_mib(puppet, ascend) == 0


def test_physical_memory_is_charged_until_it_is_unmapped(ascend):
    puppet = ascend.slice(LIMIT).puppet()
    handle = puppet.must("rtsMemMallocPhysical", OUT, SIZE, 0, 0)
    address = puppet.must("aclrtReserveMemAddress", OUT, SIZE, 0, 0, 0)
    puppet.must("aclrtMapMem", address, SIZE, 0, handle, 0)
    puppet.must("rtsMemFreePhysical", packed("Q", handle))
    assert uncharged_mib(puppet, ascend) == 0
    puppet.must("aclrtUnmapMem", address)
    assert uncharged_mib(puppet, ascend) == 0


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
