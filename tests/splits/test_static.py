"""Partitions that an operator has made."""

import json

import pytest
from cluster.conftest import report_of
from cluster.harness import GPU, STOCK, assignment, eventually

from splits.nodes import A100, CORES, DUO, allocatable, busy, npu_smi, partitions, state_of, tenant

TWO_CORES = "huawei.com/Ascend310P-2c"
SMALL, LARGE = "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"
STRATEGY = "kubexpu.io/mig-strategy"


def on_gpu(name, limits, **more):
    return tenant(name, limits, A100, "cardprobe nvidia info alloc 100 hold", **more)


@pytest.fixture
def cut(space, sandbox):
    """Cuts GPUs as an operator would, and makes them whole again."""
    gpus = []

    def cut(gpu, profiles):
        gpus.append(gpu)
        script = f"nvidia-smi -i {gpu} -mig 1 && nvidia-smi mig -i {gpu} -cgi {profiles} -C"
        sandbox.on_node(A100, script)

    yield cut
    space.clear()
    sandbox.label(A100, {STRATEGY: None})
    for gpu in gpus:
        steps = (f"mig -i {gpu} -dci", f"mig -i {gpu} -dgi", f"-i {gpu} -mig 0")
        sandbox.on_node(A100, " && ".join(f"nvidia-smi {step}" for step in steps))


@pytest.mark.slow
def test_a_static_vnpu_is_served_and_never_destroyed(hard, space, sandbox):
    npu_smi(sandbox, "set -t create-vnpu -i 0 -c 0 -f vir02")
    try:
        ((key, static),) = partitions(sandbox).items()
        eventually(lambda: allocatable(sandbox, DUO, TWO_CORES) == 1)
        space.create(tenant("static", {TWO_CORES: 1}), tenant("made", {CORES: 1}))
        assert space.step("static")["total_mib"] == static.memory_bytes >> 20
        assert assignment(space.get("static"))["main"] == ["Ascend310P-2c-100-0"]
        eventually(lambda: busy(sandbox) == [("vir01", 1), ("vir02", 1)])
        space.clear()
        eventually(lambda: busy(sandbox) == [("vir02", 0)])
        assert partitions(sandbox)[key].serial == static.serial
    finally:
        space.clear()
        npu_smi(sandbox, "set -t destroy-vnpu -i 0 -c 0 -v 100")


def test_mig_instances_go_by_their_profiles_and_leave_with_a_faulty_card(
    fault, cut, space, sandbox
):
    cut(0, "3g.40gb,1g.10gb")
    cut(1, "1g.10gb")
    eventually(
        lambda: [allocatable(sandbox, A100, each) for each in (GPU, LARGE, SMALL)] == [6, 1, 2]
    )
    fault(A100, "1", "79")
    eventually(lambda: allocatable(sandbox, A100, SMALL) == 1)

    space.create(on_gpu("large", {LARGE: 1}, labels=STOCK), on_gpu("small", {SMALL: 1}))
    assert 9000 < space.step("small")["total_mib"] < 10240 < space.step("large")["total_mib"]
    eventually(lambda: busy(sandbox, A100) == [("1g.10gb", 0), ("1g.10gb", 1), ("3g.40gb", 1)])
    (instance,) = assignment(space.get("small"))["main"]
    (own,) = (each for each in partitions(sandbox, A100).values() if instance in each.uuids)
    assert own.processes
    uid = space.get("small")["metadata"]["uid"]
    grant = json.loads((state_of(sandbox, A100) / f"ledger/{uid}.json").read_text())
    assert grant["containers"]["main"]["chips"] == [sandbox.accounts(A100)[0].uuid]

    space.create(on_gpu("waits", {SMALL: 1}))
    space.told("waits", "would have room, but chip 1 ")
    space.delete("small")
    space.step("waits")
    fault(A100, "1", "clear")


@pytest.mark.slow
def test_under_single_they_are_the_nodes_gpus_and_a_held_one_keeps_its_name(cut, space, sandbox):
    cut(0, "1g.10gb,1g.10gb,1g.10gb")
    space.create(on_gpu("mixed", {SMALL: 1}))
    space.step("mixed")
    sandbox.label(A100, {STRATEGY: "single"})
    eventually(lambda: [allocatable(sandbox, A100, each) for each in (GPU, SMALL)] == [2, 1])
    space.create(on_gpu("single", {GPU: 1}))
    assert space.step("single")["total_mib"] < 10240
    eventually(lambda: busy(sandbox, A100) == [("1g.10gb", 0), ("1g.10gb", 1), ("1g.10gb", 1)])
    space.delete("mixed")
    eventually(
        lambda: [each["resource"] for each in report_of(sandbox.node(A100))["partitions"]] == [GPU]
    )
