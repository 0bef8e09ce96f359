"""Every part is killed, at seeded random moments, while pods run and more arrive."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from cluster.harness import IDLE, Refused, assignment, container, eventually, pod

from restarts.tenants import (
    EXPLANATION,
    NODE,
    assert_chips_agree,
    assert_has_its_own,
    in_phase,
    reboot,
    state_of,
    tenant,
    wait_until_serving,
)

PARTS = ((NODE, "agent"), (NODE, "kubelet"), (NODE, "containerd"), ("hub", "kube-apiserver"))
KEEPERS = {"whole": None, "large": 40_000, "small": 3000}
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


def amid_arrivals(space, seed, blows):
    """Strikes each blow, and then checks every pod. Returns where the first pods were before."""
    space.create(*(tenant(name, mib) for name, mib in KEEPERS.items()))
    for name, mib in KEEPERS.items():
        assert_has_its_own(space, name, mib)
    before = places_of(space)

    dice, calm = random.Random(seed), threading.Event()
    with ThreadPoolExecutor() as pool:
        arrivals = pool.submit(arrive, space, random.Random(seed), calm)
        for blow in dice.sample(blows, len(blows)):
            time.sleep(dice.uniform(0, 3))
            blow()
        calm.set()
    wait_until_serving(space)

    sizes = KEEPERS | arrivals.result()
    eventually(lambda: has_settled(space, sizes), 240)
    running = {name: sizes[name] for name in in_phase(space, "Running")}
    for name, mib in running.items():
        assert_has_its_own(space, name, mib)
    assert_chips_agree(space, running)
    return before


def has_settled(space, sizes):
    for item in space.pods():
        name, phase = item["metadata"]["name"], item["status"]["phase"]
        assert "deletionTimestamp" not in item["metadata"]
        if phase == "Failed":
            assert EXPLANATION in item["metadata"]["annotations"], item["status"]
        elif item["spec"]["schedulerName"] != "kubexpu" and sizes[name]:
            assert "nodeName" not in item["spec"]  # A slice that missed the webhook waits.
        else:
            assert phase == "Running", space.events(name)
    return True


def places_of(space):
    return {
        name: (assignment(space.get(name)), state_of(space, name).get("containerID"))
        for name in KEEPERS
    }


SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 3))]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", SEEDS)
def test_running_pods_are_undisturbed_and_each_new_one_gets_its_own(space, sandbox, seed):
    # Docker stops its containers when its containerd goes, whatever runs them.
    on_docker = sandbox.layout.read_plan().nodes[0].runtime == "docker"
    parts = [part for part in PARTS if not (on_docker and "containerd" in part)]
    before = amid_arrivals(space, seed, [partial(sandbox.kill, *part) for part in parts * 2])
    assert places_of(space) == before
    assert '"total_mib":3000' in space.shell("small", "cardprobe ascend info")


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", SEEDS[:2])
def test_after_a_reboot_each_pod_has_its_own_chip_again_or_is_explained(space, sandbox, seed):
    before = amid_arrivals(space, seed, [partial(reboot, sandbox)])
    for name, (chips, _) in places_of(space).items():
        assert chips == before[name][0]


@pytest.mark.slow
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
