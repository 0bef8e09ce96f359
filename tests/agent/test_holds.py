"""Quarantine, cordons and the settings, without a cluster."""

import fcntl
import json
import subprocess

import pytest
from builders import inventory
from cluster.harness import eventually
from msgspec.structs import replace

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.health.holds import Holds, all_fell_silent
from kubexpu.agent.health.policy import HealthPolicy, read_policy
from kubexpu.errors import KubexpuError
from kubexpu.kube.cordons import CORDONS, Cordons, without_pardons
from kubexpu.kube.nodes import read_node, report_annotation
from kubexpu.model.cluster import Fault, NodeReport
from kubexpu.vendors import handover

SERVER = inventory()
CHIP = SERVER.chips[3]
ECC = Fault(code="80E01801", meaning="ECC")
LINK = Fault(code="81078603", meaning="link", network_only=True)
HOUR = 3600


class Driver:
    inventory = SERVER


class Agent:
    """Each is a new start."""

    def __init__(self, directory):
        self.cards = NodeCards([Driver()], 20)
        self.holds = Holds(self.cards, directory / "holds.json")

    def outage(self, hour, **policy):
        return self.holds.count_outage(CHIP, ECC, HealthPolicy(**policy), hour * HOUR)

    def codes(self):
        return {key: hold.code for key, hold in self.cards.holds.items()}


@pytest.mark.parametrize(
    ("hours", "policy", "quarantined"),
    [
        ((0, 1), {}, False),
        ((0, 1, 23), {}, True),
        ((0, 1, 24), {}, False),
        ((0, 20, 40, 41), {}, True),
        ((0, 1, 2), {"quarantine_hours": 2}, False),
        ((0,), {"quarantine_after": 1}, True),
        (range(9), {"quarantine_after": 0}, False),
    ],
)
def test_outages_are_counted_across_restarts(tmp_path, hours, policy, quarantined):
    for hour in hours:
        Agent(tmp_path).outage(hour, **policy)
    assert Agent(tmp_path).codes() == ({"c3": "quarantined"} if quarantined else {})


@pytest.mark.parametrize(
    ("last", "excused"), [("lost", True), ("hung", True), ("80E01801", False), (None, False)]
)
def test_silence_is_excused_when_every_chip_shares_it(tmp_path, last, excused):
    cards = Agent(tmp_path).cards
    for chip in SERVER.chips:
        cards.set_fault(chip, Fault(code="lost", meaning=""))
    cards.set_fault(SERVER.chips[-1], last and Fault(code=last, meaning=""))
    assert all_fell_silent(cards, CHIP) is excused


def test_a_pardon_ends_the_quarantine_and_starts_the_count_anew(tmp_path):
    agent = Agent(tmp_path)
    reasons = [agent.outage(hour) for hour in range(4)]
    assert reasons == [None, None, "3 outages in 24 hours, the last for 80E01801", None]
    agent.holds.obey(Cordons(pardons={CHIP.uuid: "a"}))
    assert agent.codes() == Agent(tmp_path).codes() == {}
    assert [Agent(tmp_path).outage(hour) for hour in (4, 5)] == [None, None]


def test_a_chip_returns_only_when_its_last_hold_has_gone(tmp_path):
    agent = Agent(tmp_path)
    agent.holds.obey(Cordons(reasons={CHIP.uuid: ""}))
    agent.holds.set_occupant(CHIP, "somebody")
    with agent.holds.reserving(SERVER.chips[2:4], "for a test"):
        assert agent.codes() == {"c2": "reserved", "c3": "cordoned"}
        assert Agent(tmp_path).codes() == {"c3": "cordoned"}
    agent.holds.obey(Cordons())
    assert (agent.codes(), agent.cards.outages) == ({"c3": "occupied"}, {})
    agent.holds.set_occupant(CHIP, None)
    assert not agent.cards.barred


def test_a_disk_that_takes_nothing_stops_no_quarantine(tmp_path, caplog):
    agent = Agent(tmp_path / "absent")
    agent.outage(0, quarantine_after=1)
    assert agent.codes() == {"c3": "quarantined"}
    assert "a restart will forget it" in caplog.text


@pytest.mark.parametrize("content", [b"", b'{"version":1,"outa', b'{"cordons":{"\xff":""}}', b"[]"])
def test_a_damaged_file_is_named_and_the_agent_starts(tmp_path, caplog, content):
    (tmp_path / "holds.json").write_bytes(content)
    assert Agent(tmp_path).codes() == {}
    assert "holds.json is damaged" in caplog.text


def test_labels_come_before_options_and_a_bad_one_is_named():
    labels = {"quarantine-after": "0", "quarantine-hours": "0", "evict-on-fault": "False"}
    labels = {f"kubexpu.io/{key}": value for key, value in labels.items()}
    usual = HealthPolicy(evicts=True, resets=True, quarantine_hours=6)
    policy, (problem,) = read_policy(usual, labels)
    assert policy == HealthPolicy(quarantine_after=0, quarantine_hours=6, resets=True)
    assert problem.endswith("quarantine-hours=0 is ignored; write a whole number from 1 to 8760")


@pytest.mark.parametrize(
    ("fault", "barred"), [(None, "cordoned"), (LINK, "cordoned"), (ECC, "80E01801")]
)
def test_the_scheduler_reads_a_cordon_as_a_bar_and_not_as_a_fault(fault, barred):
    report = NodeReport(inventories=(SERVER,), faults={"c3": fault} if fault else {})
    annotations = report_annotation(report) | Cordons(reasons={"u3": "", "gone": ""}).annotation()
    read = read_node({"metadata": {"name": "n", "annotations": annotations}}).report
    assert replace(read, holds={}) == report
    assert {key: each.code for key, each in read.barred.items()} == {"c3": barred}


@pytest.mark.parametrize("text", ["", "3", '{"version": 2}', '{"reasons": [3]}', "[" * 10**5])
def test_an_annotation_spoilt_by_hand_costs_no_chip_and_is_left_to_be_mended(text):
    report = NodeReport(inventories=(SERVER,))
    metadata = {"name": "n", "annotations": report_annotation(report) | {CORDONS: text}}
    assert read_node({"metadata": metadata}).report == report
    assert without_pardons(metadata) == {}


def test_the_agent_removes_pardons_and_leaves_cordons():
    annotations = Cordons(reasons={"u1": "fan"}, pardons={"u2": "a"}).annotation()
    left = json.loads(without_pardons({"annotations": annotations})[CORDONS])
    assert left == {"version": 1, "reasons": {"u1": "fan"}, "pardons": {}}


def test_the_driver_is_never_both_in_use_and_handed_over(tmp_path):
    with (
        handover.claim_driver(tmp_path),
        pytest.raises(KubexpuError, match="the agent has not let go"),
        handover.driver_released(tmp_path, seconds=0),
    ):
        pass
    assert not handover.is_wanted(tmp_path)
    with handover.driver_released(tmp_path, seconds=0):
        assert handover.is_wanted(tmp_path)
        assert handover.claim_driver(tmp_path) is None
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_the_driver_stays_wanted_by_an_installer_whose_caller_was_killed(tmp_path):
    with (tmp_path / handover.IN_USE).open("w") as installer:
        fcntl.flock(installer, fcntl.LOCK_EX)
        assert (handover.claim_driver(tmp_path), handover.is_wanted(tmp_path)) == (None, True)
    assert not handover.is_wanted(tmp_path)
    assert not handover.is_wanted(tmp_path / "removed")


def test_flock_asks_for_the_driver_as_the_manual_says(tmp_path):
    claim = handover.claim_driver(tmp_path)
    command = ["flock", "-o", "driver-wanted", "flock", "-o", "driver-in-use", "true"]
    with subprocess.Popen(command, cwd=tmp_path) as upgrade, claim:
        eventually(lambda: handover.is_wanted(tmp_path))
        assert upgrade.poll() is None
    assert (upgrade.returncode, handover.is_wanted(tmp_path)) == (0, False)
