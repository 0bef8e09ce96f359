"""MIG, set up with nvidia-smi as an operator would."""

import ctypes
import time

import pytest
from simcard.rig import MIB, MILLISECOND, background, in_child, scratch
from simcard.runtimes import Cuda, allocate

from kubexpu.sandbox import cards

NOT_SUPPORTED = 3


@pytest.fixture
def a100(make_host):
    host = make_host("a100")
    host.output("nvidia-smi", "-i", "0", "-mig", "1")
    return host


def mig(host, words):
    return host.run("nvidia-smi", "mig", "-i", "0", *words.split()).returncode


def instances(host):
    return sorted(cards.accounts(host.state)[0].partitions, key=lambda each: each.slot)


@pytest.mark.parametrize(
    ("profiles", "status", "starts"),
    [
        ("19,19,19,19,19,19,19,19", 23, [0, 1, 2, 3, 4, 5, 6]),
        ("4g.40gb,3g.40gb", 0, [0, 4]),
        ("3g.40gb:0,4g.40gb", 23, [0]),
        ("1g.10gb:3,1g.10gb:4,3g.40gb", 23, [3, 4]),
        ("2g.20gb:1", 2, []),
        ("1g.10gb+me,1g.10gb+me", 23, [6]),
    ],
)
def test_instances_obey_the_placement_rules(a100, profiles, status, starts):
    assert mig(a100, f"-cgi {profiles}") == status
    assert [each.slot for each in instances(a100)] == starts


def test_a_tenant_has_its_instance_alone_and_keeps_it_from_being_destroyed(a100, monkeypatch):
    assert mig(a100, "-cgi 3g.40gb:4,1g.10gb:0 -C") == 0
    (uuid,) = instances(a100)[0].uuids
    assert f"MIG 1g.10gb     Device  1: (UUID: {uuid})" in a100.output("nvidia-smi", "-L")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", uuid)

    def tenant():
        runtime = Cuda(a100)
        allocate(runtime, 1000 * MIB)
        count = runtime.api.get("cuDeviceGetCount", ..., kind=ctypes.c_int)
        return count, runtime.memory_info(), runtime.try_allocate(9000 * MIB)[0]

    with background(tenant) as (pid, seen):
        assert seen == (1, ((9728 - 1414) * MIB, 9728 * MIB), Cuda.out_of_memory)
        assert [[each.pid for each in part.processes] for part in instances(a100)] == [[pid], []]
        assert mig(a100, "-gi 7 -dci") == 19
    assert [mig(a100, words) for words in ("-dgi", "-dci", "-dgi")] == [19, 0, 0]
    assert not list((a100.root / "dev/nvidia-caps").iterdir())


def test_an_instance_needs_both_of_its_nodes(a100):
    assert mig(a100, "-cgi 1g.10gb -C") == 0
    a100.keep_nodes("nvidia2")
    start = lambda: a100.library("libcuda.so.1").cuInit(0)  # noqa: E731
    assert in_child(start) == 0
    (a100.root / f"dev/nvidia-caps/nvidia-cap{3 + 2 * 135 + 7 * 9}").unlink()
    assert in_child(start) == 100


def test_instances_run_side_by_side_and_their_load_is_not_told(a100, monkeypatch):
    assert mig(a100, "-cgi 9,9 -C") == 0

    def busy_on(instance):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", instance.uuids[0])
        return background(lambda: Cuda(a100).launch(60_000 * MILLISECOND))

    def ask_load():
        nvml = a100.library("libnvidia-ml.so.1")
        assert nvml.nvmlInit_v2() == 0
        gpu = nvml.get("nvmlDeviceGetHandleByIndex_v2", 0, ...)
        part = nvml.get("nvmlDeviceGetMigDeviceHandleByIndex", gpu, 0, ...)
        return [nvml.nvmlDeviceGetUtilizationRates(each, scratch()) for each in (gpu, part)]

    one, other = instances(a100)
    with busy_on(one), busy_on(other):
        start = time.monotonic_ns()
        assert in_child(ask_load) == [NOT_SUPPORTED, NOT_SUPPORTED]
        elapsed = time.monotonic_ns() - start
        assert [part.processes[0].busy_ns >= elapsed for part in instances(a100)] == [True, True]


def test_the_mode_of_a_busy_gpu_waits_for_a_reset(make_host):
    host = make_host("a100")
    modes = ("-i", "0", "--query-gpu=mig.mode.current,mig.mode.pending", "--format=csv,noheader")
    with background(lambda: Cuda(host) and None):
        assert "pending" in host.output("nvidia-smi", "-i", "0", "-mig", "1")
        assert host.run("nvidia-smi", "-i", "0", "--gpu-reset").returncode == 255
    assert host.output("nvidia-smi", *modes) == "Disabled, Enabled\n"
    host.output("nvidia-smi", "-i", "0", "--gpu-reset")
    assert host.output("nvidia-smi", *modes) == "Enabled, Enabled\n"


def test_a_reboot_keeps_the_mode_and_no_instance(a100):
    assert mig(a100, "-cgi 0 -C") == 0
    cards.reboot(a100.state)
    assert (cards.accounts(a100.state)[0].mig_mode, instances(a100)) == (True, [])
