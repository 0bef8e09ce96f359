"""No vNPU is leaked, or destroyed in use, whenever the agent dies."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from cluster.harness import IDLE, eventually

from splits.nodes import CORES, DUO, busy, npu_smi, partitions, state_of, tenant


def recorded(sandbox):
    grants = (json.loads(path.read_text()) for path in state_of(sandbox).glob("ledger/*.json"))
    return [part for grant in grants for part in grant["containers"]["main"]["partitions"]]


def serials(sandbox):
    return {key: each.serial for key, each in partitions(sandbox).items()}


def dies_between_create_and_record(space, sandbox, name):
    """Whether the agent was killed in time. The driver makes the device node with the vNPU."""
    agent = sandbox.pid_of(DUO, "agent")
    devices, deadline = Path(f"/proc/{agent}/root/dev"), time.monotonic() + 30
    space.create(tenant(name, {CORES: 2}))
    while not any(each.startswith("vdavinci") for each in os.listdir(devices)):  # noqa: PTH208
        assert time.monotonic() < deadline, space.events(name)
    os.kill(agent, signal.SIGSTOP)
    in_time = not recorded(sandbox)
    os.kill(agent, signal.SIGKILL if in_time else signal.SIGCONT)
    return in_time


@pytest.mark.slow
def test_a_vnpu_that_was_made_and_not_recorded_is_found_again(hard, space, sandbox):
    for name in (f"p{attempt}" for attempt in range(8)):
        if dies_between_create_and_record(space, sandbox, name):
            break
        space.clear()
        eventually(lambda: not partitions(sandbox))
    else:
        pytest.fail("the agent always recorded its vNPU before it could be stopped")
    made = serials(sandbox)
    space.step(name)
    assert serials(sandbox) == made
    assert [part["slot"] for part in recorded(sandbox)] == [slot for _, slot in made]


@pytest.mark.slow
def test_what_ended_meanwhile_is_destroyed_and_the_rest_outlasts_a_lost_ledger(
    hard, space, sandbox
):
    # The driver would let the vNPU of `idle` go, as no process has opened it.
    space.create(tenant("ends", {CORES: 1}), tenant("idle", {CORES: 4}, command=IDLE))
    space.step("ends")
    space.started("idle")
    before = serials(sandbox)
    with sandbox.without(DUO, "agent"):
        space.delete("ends")
        eventually(lambda: len(space.pods()) == 1)
        assert busy(sandbox) == [("vir01", 0), ("vir04_3c", 0)]
        shutil.rmtree(state_of(sandbox) / "ledger")
        for path in (*state_of(sandbox).glob("made/*/*"), state_of(sandbox) / "splits.json"):
            path.write_text("{")
    eventually(lambda: busy(sandbox) == [("vir04_3c", 0)])
    eventually(lambda: [part["template"] for part in recorded(sandbox)] == ["vir04_3c"])
    assert serials(sandbox).items() < before.items()


@pytest.mark.slow
def test_after_a_reboot_a_pod_gets_its_vnpu_again(hard, space, sandbox):
    npu_smi(sandbox, "set -t vnpu-cfg-recover -d 0")
    space.create(tenant("p", {CORES: 2}))
    space.step("p")
    before, registered = serials(sandbox), sandbox.registrations(DUO)
    # Kubelet admits its pods once it reaches the API server, and rejects them without the agent.
    server = sandbox.pid_of("hub", "kube-apiserver")
    os.kill(server, signal.SIGSTOP)
    try:
        sandbox.command("sandbox", "reboot", DUO, check=True)
        eventually(lambda: sandbox.registrations(DUO) >= registered + 10)
        assert not partitions(sandbox)
    finally:
        os.kill(server, signal.SIGCONT)
    eventually(lambda: busy(sandbox) == [("vir02_1c", 1)])
    assert serials(sandbox).keys() == before.keys()
    assert serials(sandbox) != before
