"""What the vendors' tools and management libraries show inside a slice."""

import re
import struct
import sys
from pathlib import Path

import pytest
from limiter.harness import OUT, Puppet, packed, returned, running

LIMIT = 2048
DDR_PERCENT, HBM_PERCENT = 1, 6


def tool(tenant, path, *arguments):
    output, complaints = tenant.start(
        tenant.server.directory / "root" / path, *arguments
    ).communicate()
    assert complaints == ""
    return output


def npu_smi(tenant):
    """For each chip, its pairs of used and total MiB: DDR, then HBM if there is a column for it."""
    rows = re.findall(r"^.* 0000:\S+ +\|(.*)", tool(tenant, "usr/local/bin/npu-smi", "info"), re.M)
    return [[(int(a), int(b)) for a, b in re.findall(r"(\d+) */ *(\d+)", row)] for row in rows]


def nvidia_smi(tenant):
    query = "--query-gpu=memory.total,memory.reserved,memory.used,memory.free"
    row = tool(tenant, "usr/bin/nvidia-smi", "-i", "0", query, "--format=csv,noheader,nounits")
    return [int(figure) for figure in row.split(",")]


def outside(server):
    host = server.slice(LIMIT)
    del host.environment["LD_PRELOAD"]
    return host


@pytest.mark.parametrize("model", ["310", "310p", "910", "910b", "910c"])
def test_npu_smi_shows_the_slice_in_the_memory_that_the_chip_computes_in(model, tmp_path):
    with running(model, tmp_path) as server:
        tenant = server.slice({1: LIMIT})
        tenant.probe("--device 1 alloc 100 hold")
        own_mib = server.used_mib(1)
        server.slice({1: LIMIT}).probe("--device 1 alloc 700 hold")

        expected = npu_smi(outside(server))
        expected[1][-1] = (own_mib, LIMIT)
        assert npu_smi(tenant) == expected


@pytest.mark.parametrize("model", ["310p", "910b"])
def test_dcmi_shows_the_slice(model, tmp_path):
    with running(model, tmp_path) as server:
        tenant = server.slice(LIMIT)
        tenant.probe("alloc 900 hold")
        script = Path(__file__).with_name("puppet.py")
        dcmi = Puppet(tenant.start(sys.executable, "-IS", script, "libdcmi.so"))
        dcmi.must("dcmi_init")

        def figures(function, layout):
            structure = dcmi.must(function, 0, 0, returned(packed("112x")))
            return struct.unpack_from(layout, bytes.fromhex(structure["bytes"]))

        used = server.used_mib()
        if model == "910b":
            assert figures("dcmi_get_device_hbm_info", "Q8xQ") == (LIMIT, used)
        else:
            assert figures("dcmi_get_device_memory_info_v3", "QQ") == (LIMIT, LIMIT - used)
        kind = HBM_PERCENT if model == "910b" else DDR_PERCENT
        assert dcmi.must("dcmi_get_device_utilization_rate", 0, 0, kind, OUT) == used * 100 // LIMIT


def test_nvidia_smi_shows_the_slice(nvidia):
    tenant = nvidia.slice(LIMIT)
    tenant.probe("alloc 100 hold")
    used = int(nvidia.used_mib())
    nvidia.slice(LIMIT).probe("alloc 700 hold")
    assert nvidia_smi(tenant) == [LIMIT, 0, used, LIMIT - used]
    assert re.search(rf" {used}MiB / +{LIMIT}MiB", tool(tenant, "usr/bin/nvidia-smi"))


def test_nvidia_smi_shows_what_neighbours_took_of_the_slice_as_reserved(nvidia):
    tenant = nvidia.slice(LIMIT)
    tenant.probe("alloc 100 hold")
    used = nvidia.used_mib()
    nvidia.slice(1 << 20).probe("fill 500 hold")
    free = nvidia_smi(outside(nvidia))[-1]
    assert nvidia_smi(tenant) == [LIMIT, LIMIT - used - free, used, free]


def test_npu_smi_shows_no_more_free_than_the_chip_has(ascend):
    ascend.slice(1 << 20).probe("fill 500 hold")
    used, total = npu_smi(outside(ascend))[0][-1]
    assert npu_smi(ascend.slice(LIMIT))[0][-1] == (LIMIT - (total - used), LIMIT)
