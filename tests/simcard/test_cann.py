import os
import struct
import subprocess
import sys
from ctypes import addressof, byref, c_uint64, c_void_p

import pytest
from simcard.rig import GIB, HOUR, MIB, Library, isolated, scratch
from simcard.runtimes import ANY_KERNEL, Cann, load_cann

from kubexpu.sandbox import cards

HOOKS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#define HOOK(name) \
    int name(void **address, size_t size, int type, int module) { \
        printf(#name " %zu\n", size); \
        int (*next)(void **, size_t, int, int) = dlsym(RTLD_NEXT, #name); \
        return next(address, size, type, module); \
    }
HOOK(aclrtMallocImpl) HOOK(rtMalloc) HOOK(rtsMalloc)
"""

CLIENT = """
import ctypes, sys
acl, address = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL), ctypes.byref(ctypes.c_void_p())
size, none = ctypes.c_size_t(100), ctypes.c_void_p()
assert acl.aclrtSetDevice(0) == acl.aclrtMalloc(address, size, 0) == 0
assert acl.aclrtMallocWithCfg(address, size, 0, none) == 0
"""


@pytest.fixture
def host(make_host):
    return make_host("910b")


def charged(host):
    return host.processes()[0].memory_bytes - host.server.silicon.context_mib * MIB


@pytest.mark.parametrize("front", ["libascendcl.so", "libacl_rt.so"])
def test_a_hook_sees_calls_between_libraries_and_none_within_one(host, tmp_path, front):
    hooks = tmp_path / "hooks.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", hooks], input=HOOKS, text=True, check=True
    )
    library = cards.install_cann(host.root, host.state) / front
    # RTLD_NEXT from a preloaded library finds only what is global, so the layers are preloaded too.
    seen = subprocess.check_output(
        [sys.executable, "-S", "-c", CLIENT, library],
        env={"LD_PRELOAD": f"{hooks} {library}"},
        text=True,
    )
    assert seen.splitlines() == ["aclrtMallocImpl 100", "rtMalloc 160", "rtsMalloc 100"]


@isolated
def test_the_libraries_load_with_no_server(tmp_path):
    acl = Library(cards.install_cann(tmp_path) / "libascendcl.so")
    assert acl.aclrtGetDeviceCount(scratch()) == 507899
    assert acl.aclrtMalloc(scratch(), MIB, 0) == 107002


@pytest.mark.parametrize(
    ("call", "size", "policy", "expected"),
    [
        ("aclrtMalloc", 2 * MIB, 0, 4 * MIB),
        ("aclrtMallocAlign32", 2 * MIB, 0, 2 * MIB),
        ("aclrtMalloc", 2 * MIB, 2, 2 * MIB + 4096),
        ("aclrtMalloc", 2 * MIB, 6, GIB),
        ("aclrtMallocHost", GIB, 0, 0),
    ],
)
@isolated
def test_padding_and_pages_decide_the_charge(host, call, size, policy, expected):
    Cann(host).api.get(call, ..., size, policy)
    assert charged(host) == expected


@isolated
def test_only_physical_memory_on_a_device_is_charged(host):
    acl = Cann(host).api
    on_host, on_device = (struct.pack("5IQ", 0, 0, 4, 0, side, 0) for side in (0, 1))
    acl.get("aclrtMallocPhysical", ..., GIB, on_host, 0)
    handle = acl.get("aclrtMallocPhysical", ..., 2 * MIB, on_device, 0)
    address = acl.get("aclrtReserveMemAddress", ..., GIB, 0, 0, 0)
    assert (acl.aclrtMapMem(address, 2 * MIB, 0, handle, 0), charged(host)) == (0, 2 * MIB)
    assert acl.aclrtMemcpy(address, 8, byref(c_uint64(42)), 8, 1) == 0
    assert acl.get("aclrtMemcpy", ..., 8, address, 8, 2) == 42
    assert (acl.aclrtUnmapMem(address), acl.aclrtFreePhysical(handle), charged(host)) == (0, 0, 0)


@pytest.mark.parametrize(
    ("variable", "count", "first_chip"),
    [("1,2", 2, 4), ("2,1", 1, 7), ("0,x,2", 1, 2), ("3", 0, None)],
)
@isolated
def test_the_variable_picks_logic_ids_up_to_its_first_bad_item(host, variable, count, first_chip):
    host.keep_nodes("davinci2", "davinci4", "davinci7")
    os.environ["ASCEND_RT_VISIBLE_DEVICES"] = variable
    acl = load_cann(host)
    if not count:
        assert acl.aclrtSetDevice(0) == 207004
        return
    assert acl.get("aclrtGetDeviceCount", ...) == count
    assert (acl.aclrtSetDevice(count), acl.aclrtSetDevice(0)) == (107001, 0)
    assert [chip.index for chip in cards.accounts(host.state) if chip.processes] == [first_chip]


@isolated
def test_every_kind_of_launch_finds_its_duration(host):
    acl, duration, kernel = Cann(host).api, c_uint64(1000), ANY_KERNEL
    plain, array = byref(duration), (c_void_p * 1)(addressof(duration))
    described = struct.pack("PPI12x", addressof(duration), 0, 8)
    described_for_cpu = struct.pack("PPPI20x", addressof(duration), 0, 0, 8)
    statuses = [
        acl.aclrtLaunchKernelV2(kernel, 1, plain, 8, 0, 0),
        acl.aclrtLaunchKernelWithConfig(kernel, 1, 0, 0, plain, 0),
        acl.aclrtLaunchKernelWithHostArgs(kernel, 1, 0, 0, plain, 8, 0, 0),
        acl.aclrtLaunchKernelWithArgsArray(kernel, 1, 0, 0, array),
        acl.rtKernelLaunch(kernel, 1, plain, 8, 0, 0),
        acl.rtKernelLaunchWithFlag(kernel, 1, described, 0, 0, 0),
        acl.rtKernelLaunchWithFlagV2(kernel, 1, described, 0, 0, 0, 0),
        acl.rtKernelLaunchWithHandleV2(kernel, 0, 1, described, 0, 0, 0),
        acl.rtKernelLaunchEx(plain, 8, 0, 0),
        acl.rtAicpuKernelLaunchExWithArgs(0, b"name", 1, described_for_cpu, 0, 0, 0),
        acl.rtCpuKernelLaunchWithFlag(b"library", b"name", 1, described, 0, 0, 0),
        acl.rtFftsPlusTaskLaunch(plain, 0),
        acl.rtStarsTaskLaunch(plain, 8, 0),
    ]
    assert set(statuses) == {acl.aclrtSynchronizeDevice()} == {0}
    assert host.processes()[0].busy_ns == 1000 * len(statuses)
    assert acl.rtKernelLaunch(0, 1, plain, 8, 0, 0) == 107000


@isolated
def test_waits_time_out(host):
    card = Cann(host)
    event = card.event()
    card.launch(HOUR)
    assert card.record(event, 0) == 0
    assert card.api.aclrtSynchronizeStreamWithTimeout(0, 1) == 507046
    assert card.api.aclrtSynchronizeEventWithTimeout(event, 1) == 507047
