"""Every part is killed, at seeded random moments, while pods run and more arrive."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from cluster.harness import IDLE, Refused, container, eventually, pod

from restarts.tenants import (
    EXPLANATION,
    NODE,
    assert_chips_agree,
    assert_has_its_own,
    state_of,
    tenant,
    wait_until_serving,
)

PARTS = ((NODE, "agent"), (NODE, "kubelet"), (NODE, "containerd"), ("hub", "kube-apiserver"))
MOST_ARRIVALS = 14


def arrive(space, dice, calm):
    """Returns the size of each pod that it asked for and did not delete."""
    sizes = {}
    for number in range(MOST_ARRIVALS):
        name, mib = f"new-{number}", None if number % 7 == 3 else 6000 + 2 * number
        with suppress(Refused):
            space.create(tenant(name, mib))
        sizes[name] = mib
        if number % 4 == 2:
            with suppress(Refused):
                space.delete(gone := dice.choice(list(sizes)))
                del sizes[gone]
        if calm.wait(dice.uniform(0, 2)):
            break
    return sizes


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3))])
def test_running_pods_are_undisturbed_and_each_new_one_gets_its_own(space, sandbox, seed):
    keepers = {"whole": None, "large": 40_000, "small": 3000}
    space.create(*(tenant(name, mib) for name, mib in keepers.items()))
    for name, mib in keepers.items():
        assert_has_its_own(space, name, mib)
    before = {name: state_of(space, name)["containerID"] for name in keepers}

    dice, calm = random.Random(seed), threading.Event()
    # Docker stops its containers when its containerd goes, whatever runs them.
    on_docker = sandbox.layout.read_plan().nodes[0].runtime == "docker"
    parts = [part for part in PARTS if not (on_docker and "containerd" in part)]
    with ThreadPoolExecutor() as pool:
        arrivals = pool.submit(arrive, space, random.Random(seed), calm)
        for part in dice.sample(parts * 2, 2 * len(parts)):
            time.sleep(dice.uniform(0, 3))
            sandbox.kill(*part)
        calm.set()
    wait_until_serving(space)

    def settled():
        running = {}
        for item in space.pods():
            name, phase = item["metadata"]["name"], item["status"]["phase"]
            assert "deletionTimestamp" not in item["metadata"]
            if phase == "Failed":
                assert EXPLANATION in item["metadata"]["annotations"], item["status"]
            elif item["spec"]["schedulerName"] != "kubexpu" and sizes[name]:
                assert "nodeName" not in item["spec"]  # A slice that missed the webhook waits.
            else:
                assert phase == "Running", space.events(name)
                running[name] = sizes[name]
        return running

    sizes = keepers | arrivals.result()
    running = eventually(settled, 240)
    for name, mib in running.items():
        assert_has_its_own(space, name, mib)
    assert_chips_agree(space, running)
    assert {name: state_of(space, name)["containerID"] for name in keepers} == before
    assert '"total_mib":3000' in space.shell("small", "cardprobe ascend info")


def test_a_slice_that_restarts_with_no_agent_is_limited_or_waits(space, sandbox):
    space.create(tenant("p", 5000))
    assert_has_its_own(space, "p", 5000)

    def crash():
        (process,) = (each for chip in sandbox.accounts(NODE) for each in chip.processes)
        os.kill(process.pid, signal.SIGKILL)

    with sandbox.without(NODE, "agent"):
        # A new kubelet has forgotten that it must ask the agent before each start.
        sandbox.kill(NODE, "kubelet")
        space.create(pod("plain", container({}, IDLE), nodeName=NODE))
        space.started("plain")
        crash()
        eventually(lambda: state_of(space, "p")["restartCount"] == 1)
        assert_has_its_own(space, "p", 5000)
    wait_until_serving(space)

    with sandbox.without(NODE, "agent"):
        crash()
        space.told("p", "PreStartContainer")
        assert not any(chip.processes for chip in sandbox.accounts(NODE))
    eventually(lambda: state_of(space, "p")["restartCount"] == 2)
    assert_has_its_own(space, "p", 5000)
