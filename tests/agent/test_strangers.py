"""Who counts as a stranger on a chip, and when."""

import asyncio
import os
import subprocess
from types import SimpleNamespace

import pytest
from builders import inventory

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.health.holds import Holds
from kubexpu.agent.health.occupancy import Occupancy
from kubexpu.agent.health.processes import Census, Process, identify, pod_in
from kubexpu.agent.health.strangers import Lookout, describe
from kubexpu.agent.ledger import ContainerGrant, Grant
from kubexpu.model.chips import Vendor
from kubexpu.model.cluster import Pod
from kubexpu.model.usage import IDLE

CHIP = inventory().chips[0]
UID = "0b6f1c1e-52a3-4c0e-9d55-7f3a2b1c9e10"

HOST = Process(pid=1, name="python")
TENANT = Process(pid=2, name="python", reference="claim-here", pod_uid="here")
NESTED = Process(pid=3, name="python", pod_uid="here")
NEIGHBOUR = Process(pid=4, name="python", reference="claim-there", pod_uid="there")
OTHER_PLUGINS = Process(pid=5, name="python", pod_uid="unknown")
GHOST = Process(pid=6)


def grants(**chips):
    return {
        uid: Grant(
            pod_uid=uid,
            pod=uid,
            containers={
                "main": ContainerGrant(
                    reference=f"claim-{uid}", vendor=Vendor.ASCEND, chips=(chip,)
                )
            },
            booking={chip: IDLE},
        )
        for uid, chip in chips.items()
    }


SHARED, VACANT = grants(here="c0", there="c1"), grants(there="c1")


def accused(rounds, held):
    lookout, pids = Lookout(CHIP, ["Xorg", "nv-*", "nvidia-cuda-mps-server"]), []
    for processes in rounds:
        lookout.observe(processes, held)
        pids.append(lookout.stranger and lookout.stranger.pid)
    return pids


@pytest.mark.parametrize(
    ("process", "held", "rounds"),
    [
        (TENANT, SHARED, None),
        (NESTED, SHARED, None),
        (GHOST, SHARED, None),
        (Process(pid=7, name="Xorg"), VACANT, None),
        (Process(pid=7, name="nv-hostengine"), VACANT, None),
        (Process(pid=7, name="nvidia-cuda-mps"), VACANT, None),
        (Process(pid=7, name="nvidia"), VACANT, 2),
        (HOST, SHARED, 2),
        (NEIGHBOUR, SHARED, 2),
        (OTHER_PLUGINS, VACANT, 2),
        (TENANT, VACANT, 10),
        (GHOST, VACANT, 10),
    ],
)
def test_the_round_in_which_a_process_is_accused(process, held, rounds):
    pids = accused([[], *[[process]] * 12], held)
    assert (pids.index(process.pid) if any(pids) else None) == rounds


def test_one_that_was_there_before_the_agent_is_known_at_once():
    assert accused([[TENANT, HOST], [TENANT]], SHARED) == [1, None]


def test_a_visit_is_passed_over():
    assert not any(accused([[], [HOST], [], [HOST], []], VACANT))


def test_the_chip_stays_withheld_while_strangers_take_turns():
    rounds = [[], [OTHER_PLUGINS], [OTHER_PLUGINS], [HOST, OTHER_PLUGINS], [NEIGHBOUR], []]
    assert accused(rounds, VACANT) == [None, None, 5, 5, 4, None]


@pytest.mark.parametrize(
    ("cgroups", "mounts", "uid"),
    [
        (f"3:cpu:/kubepods/burstable/pod{UID}/abc", "", UID),
        (f"0::/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice/cri.scope", "", UID),
        ("0::/", f"9 8 8:1 /var/lib/kubelet/pods/{UID}/etc-hosts /etc/hosts rw", UID),
        ("0::/", f"9 8 8:1 /pods/{UID}/containers/main/1f /dev/termination-log rw", UID),
        ("0::/user.slice", f"9 8 0:5 / /var/lib/kubelet/pods/{UID}/volumes/token rw", None),
    ],
)
def test_a_process_is_traced_to_its_pod(cgroups, mounts, uid):
    assert pod_in(cgroups, mounts) == uid


def test_a_process_that_has_ended_has_no_name_even_before_it_is_reaped():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert describe(identify(child.pid), None).startswith(f"cat, process {child.pid}, ")
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert identify(child.pid) == Process(pid=child.pid)


def test_each_pod_is_named_once_and_the_hold_ends_with_the_last_stranger(tmp_path):
    cards, census, told = NodeCards([SimpleNamespace(inventory=inventory())], 20), Census(), []
    notices = SimpleNamespace(
        tell=lambda _, reason, *__, **___: told.append(reason),
        warn_pod=lambda pod, reason, _: told.append(f"{reason} {pod.name}"),
    )
    neighbour = Pod(uid="there", name="notebook")
    pods = SimpleNamespace(items={"there": LocalPod(neighbour, {})}, synced=asyncio.Event())
    pods.synced.set()
    holds = Holds(cards, tmp_path / "holds.json")
    occupancy = Occupancy(census, SimpleNamespace(grants=VACANT), pods, holds, notices)

    async def meanings(*rounds):
        following, seen = asyncio.create_task(occupancy.follow(CHIP, ())), []
        await asyncio.sleep(0)
        for processes in rounds:
            census.record(CHIP, processes)
            await asyncio.sleep(0)
            seen += [hold.meaning for hold in cards.holds.values()] or [None]
        following.cancel()
        return seen

    assert asyncio.run(meanings((HOST,), (Process(pid=9, name="sh"),), (NEIGHBOUR,), ())) == [
        "by python, process 1, outside Kubernetes",
        "by sh, process 9, outside Kubernetes",
        "by python, process 4, in pod default/notebook",
        None,
    ]
    assert told == ["ChipOccupied", "ChipOccupied", "ChipNotAssigned notebook", "ChipVacated"]
