"""What keeps the agent from resetting chips, and from replacing itself without end."""

import asyncio
import gc
import os
from types import SimpleNamespace

import pytest
from builders import inventory
from cluster.harness import container, pod
from msgspec.structs import replace

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.health import tenure
from kubexpu.agent.health.idleness import Idleness
from kubexpu.agent.health.processes import Census
from kubexpu.kube.pods import read_pod
from kubexpu.model.regimes import Part
from kubexpu.sandbox import cards

SERVER = inventory()
CHIP = SERVER.chips[2]


def obstacle(pods=(), being_cut=()):
    census = Census()
    census.latest[CHIP.uuid] = ()
    part = replace(CHIP, id="MIG-a", regime=Part(chip=CHIP.id, template="1g", resource="mig"))
    return Idleness(
        NodeCards([SimpleNamespace(inventory=SERVER)], 20),
        SimpleNamespace(grants={}),
        SimpleNamespace(items={each.uid: LocalPod(each, {}) for each in pods}),
        census,
        lambda: [replace(SERVER, chips=(part,))],
        being_cut,
    ).obstacle([CHIP])


@pytest.mark.parametrize(("given", "found"), [("MIG-a", "lab/due holds chip 2"), ("MIG-b", None)])
def test_a_chip_whose_partition_is_promised_is_not_idle(given, found):
    item = pod("due", container({"nvidia.com/mig-1g.10gb": 1}))
    item["metadata"] |= {
        "uid": "u",
        "namespace": "lab",
        "creationTimestamp": "2026-01-01T00:00:00Z",
    }
    assert obstacle([replace(read_pod(item), assignment={"main": (given,)})]) == found


def test_a_chip_that_is_being_measured_or_cut_is_not_idle():
    assert obstacle(being_cut={CHIP.uuid}) == "chip 2 is being divided"


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # A claim ends with its process.
def test_renewals_that_do_not_help_come_ever_more_seldom(tmp_path, monkeypatch):
    """These tenures load no driver, so each finds that a probe reaches more chips."""
    root = tmp_path / "root"
    cards.install(cards.server("2080ti"), root, tmp_path / "cards", seed="a", plain=True)
    monkeypatch.setattr(tenure, "LOOK_SECONDS", 0.001)
    monkeypatch.setenv(tenure.STREAK, "1")

    async def ending(seconds):
        return await asyncio.wait_for(tenure.Tenure(root, tmp_path).ending(tuple), seconds)

    assert asyncio.run(ending(60)) == "to take up 4 more chips"
    assert os.environ[tenure.STREAK] == "2"

    monkeypatch.setenv(tenure.STREAK, "30")
    monkeypatch.setattr(tenure, "_probe", lambda *_: pytest.fail("it has probed at once"))
    with pytest.raises(TimeoutError):
        asyncio.run(ending(0.2))
    gc.collect()
