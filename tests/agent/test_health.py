"""The agent's watch on simulated chips, without a cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cluster.harness import eventually

from kubexpu.errors import UsageError
from kubexpu.sandbox import cards
from kubexpu.vendors.recall import BootNote


class Node:
    def __init__(self, directory, model):
        self.server = cards.server(model)
        self.root, self.state, self.notes = (directory / name for name in ("root", "cards", "lib"))
        cards.install(self.server, self.root, self.state, seed=model, plain=True)
        self.process = None
        self.notices = []

    def start(self):
        command = [sys.executable, Path(__file__).with_name("watch_host.py"), self.root, self.notes]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.faults = None
        self.until(lambda: self.faults is not None)

    def stop(self):
        with self.process:
            self.process.kill()

    def inject(self, codes):
        for chip, code in codes.items():
            cards.inject_fault(self.state, chip, code)

    def until(self, condition):
        while not condition():
            line = json.loads(self.process.stdout.readline())
            if "notice" in line:
                self.notices.append(tuple(line["notice"]))
            else:
                self.faults, self.inventory = line["faults"], line["inventory"]

    def codes(self):
        return {int(index): fault["code"] for index, fault in self.faults.items()}


@pytest.fixture
def node(tmp_path, request):
    node = Node(tmp_path, request.param)
    yield node
    if node.process:
        node.stop()


@pytest.mark.timeout(90)
@pytest.mark.parametrize(
    ("node", "injected", "faults", "harmless"),
    [
        (
            "910b",
            {0: "80C98009", 1: "80E18402", 2: "81078603", 3: "lost", 4: "80E20207", 5: "80AB0001"},
            {1: "80E18402", 2: "81078603", 3: "lost", 5: "80AB0001"},
            {(0, "80C98009", "application"), (4, "80E20207", "warning")},
        ),
        (
            "a100",
            {0: "31", 1: "48", 2: "119", 3: "lost", 4: "94"},
            {1: "Xid 48", 2: "Xid 119", 3: "lost"},
            {(0, "Xid 31", "application"), (4, "Xid 94", "warning")},
        ),
    ],
    indirect=["node"],
)
def test_faults_take_out_their_own_chips_outlast_a_restart_and_heal(
    node, injected, faults, harmless
):
    node.start()
    inventory = node.inventory
    node.inject(injected)
    node.until(lambda: node.codes() == faults and harmless <= set(node.notices))
    network_only = [fault["code"] for fault in node.faults.values() if fault["network_only"]]
    assert network_only == [code for code in faults.values() if code == "81078603"]

    node.stop()
    node.notices.clear()
    node.start()
    assert (node.codes(), node.inventory) == (faults, inventory)

    node.inject(dict.fromkeys(injected, "clear"))
    node.until(lambda: len(node.notices) == len(faults) and not node.faults)
    assert sorted(node.notices) == [(index, "recovered") for index in faults]


@pytest.mark.timeout(90)
@pytest.mark.parametrize(
    ("node", "code"),
    [("910c", "80E01801"), pytest.param("2080ti", "74", marks=pytest.mark.slow)],
    indirect=["node"],
)
def test_a_chip_that_hangs_stops_no_other_even_across_a_restart(node, code):
    node.start()
    node.inject({1: "hang"})
    node.until(lambda: node.codes() == {1: "hung"})
    node.inject({2: code})
    node.until(lambda: set(node.codes()) == {1, 2})
    node.stop()
    node.start()
    assert set(node.codes()) == {1, 2}
    assert len(node.inventory["chips"]) == node.server.chip_count


@pytest.mark.parametrize("node", ["a100"], indirect=True)
def test_a_fault_from_before_the_agent_is_known_before_anything_is_offered(node):
    node.inject({6: "64"})
    node.start()
    assert node.codes() == {6: "Xid 64"}


@pytest.mark.timeout(90)
@pytest.mark.parametrize("node", ["910b"], indirect=True)
def test_an_address_that_is_set_later_is_noticed(node):
    node.start()
    (tool,) = node.root.rglob("hccn_tool")
    libraries = os.pathsep.join(map(str, cards.library_dirs(node.server, node.root)))
    command = [tool, "-i", "2", "-ip", "-s", "address", "192.0.2.7", "netmask", "255.255.255.0"]
    subprocess.run(command, env={"LD_LIBRARY_PATH": libraries}, check=True)
    node.until(lambda: node.inventory["chips"][2]["address"] != "198.18.0.3")
    assert node.inventory["chips"][2]["address"] == "192.0.2.7"


@pytest.mark.timeout(90)
@pytest.mark.parametrize("node", ["910b"], indirect=True)
def test_sharing_is_turned_on_again_when_something_has_turned_it_off(node):
    node.start()
    assert all(chip.share_enabled for chip in cards.accounts(node.state))
    cards.reboot(node.state)
    eventually(lambda: all(chip.share_enabled for chip in cards.accounts(node.state)))


@pytest.mark.parametrize("node", ["910b@24.1.0"], indirect=True)
def test_a_driver_too_old_to_share_is_named_and_each_chip_takes_one_slice(node):
    node.start()
    assert {chip["max_slices"] for chip in node.inventory["chips"]} == {1}
    assert [reason for reason, _ in node.notices] == ["SharingUnavailable"] * 8
    assert all("a 910B needs driver 25.5.0 or later" in words for _, words in node.notices)


def test_a_note_is_void_after_a_reboot_or_damage(tmp_path):
    path = tmp_path / "note.json"
    note = BootNote(path, list[int])
    note.write([1])
    assert note.read() == [1]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"boot": "an earlier one"}))
    assert note.read() is None
    path.write_text('{"version": 1, "bo')
    assert note.read() is None
    path.write_bytes(b'{"version": 1, "boot": "\xff", "content": [1]}')
    assert note.read() is None


@pytest.mark.parametrize("node", ["310p", "v100"], indirect=True)
def test_the_sandbox_knows_chips_by_the_agents_ids(node):
    node.start()
    chip = node.inventory["chips"][5]
    for name in ("5", chip["id"], chip["uuid"].lower()):
        assert cards.find_chip(node.server, node.state, name) == 5
    with pytest.raises(UsageError, match="no chip '8'; give an index from 0 to 7, or an id"):
        cards.find_chip(node.server, node.state, "8")


@pytest.mark.parametrize(
    ("model", "written", "code"),
    [("910b", "0x80e01801", "80E01801"), ("a100", "xid79", "Xid 79"), ("a100", "Clear", "clear")],
)
def test_a_code_may_be_written_in_any_usual_way(model, written, code):
    assert cards.spell_fault(cards.server(model), written) == code


@pytest.mark.parametrize(("model", "written"), [("910b", "48"), ("a100", "80E01801")])
def test_the_other_vendors_code_is_refused(model, written):
    with pytest.raises(UsageError, match="is not a fault code; write"):
        cards.spell_fault(cards.server(model), written)
