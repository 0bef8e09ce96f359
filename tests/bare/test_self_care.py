"""An agent whose driver and chips come, go and are reset, with an API server and no kubelet."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from cluster.harness import ASCEND, eventually
from cluster.test_faults import node_events

from benchmarks._objects import pod
from kubexpu.kube.assignments import assignment_annotation
from kubexpu.kube.keys import NODE_REPORT
from kubexpu.native import native_path
from kubexpu.sandbox import cards


class Host:
    def __init__(self, bare, api, home):
        self.bare, self.api, self.home = bare, api, home
        self.root, self.state = home / "root", home / "cards"
        self.root.mkdir()
        config = yaml.safe_load((bare.layout.pki / "admin.conf").read_text())
        config["users"][0]["user"] = {"token": (bare.layout.pki / "agent.token").read_text()}
        (home / "kubeconfig").write_text(yaml.safe_dump(config))
        api.call("DELETE", "/api/v1/namespaces/default/events")
        api.call("POST", "/api/v1/nodes", {"metadata": {"name": "host"}})

    def install(self, model):
        self.server = cards.server(model)
        cards.install(self.server, self.root, self.state, seed=model, plain=True)

    def start(self, healing_seconds=8):
        script = Path(__file__).with_name("hasty_agent.py")
        self.agent = self.bare.start(
            "agent", [sys.executable, script, self.home, str(healing_seconds)]
        )

    def report(self):
        assert self.agent.poll() is None
        annotations = self.api.node("host")["metadata"].get("annotations", {})
        assert NODE_REPORT in annotations
        return json.loads(annotations[NODE_REPORT])

    def serves(self, count):
        def is_so():
            report = self.report()
            chips = [chip for each in report["inventories"] for chip in each["chips"]]
            assert (len(chips), report["faults"], report["holds"]) == (count, {}, {})
            return True

        eventually(is_so)

    def told(self, text):
        def has_event():
            assert text in node_events(self.api, "host")
            return True

        eventually(has_event)

    def resets(self):
        return {chip.index: chip.resets for chip in cards.accounts(self.state) if chip.resets}


@pytest.fixture
def host(bare, api, tmp_path):
    return Host(bare, api, tmp_path)


@pytest.mark.slow
def test_a_node_idles_without_cards_and_takes_up_a_driver_and_a_late_chip(host, api, tmp_path):
    before = api.node("host")
    host.start()

    def has_looked_often():
        status = Path(f"/proc/{host.agent.pid}/status").read_text()
        return (tmp_path / "cdi").exists() and int(
            status.split("voluntary_ctxt_switches:")[1].split()[0]
        )

    woken = eventually(has_looked_often)
    eventually(lambda: has_looked_often() > woken + 30)
    assert (api.node("host"), node_events(api, "host")) == (before, "")
    assert (tmp_path / "agent.log").read_text().count("\n") <= 1

    # The chip must be absent before the driver shows.
    cards.install(cards.server("910b"), tmp_path / "stage", host.state, seed="910b", plain=True)
    cards.set_present(host.state, 5, present=False)
    host.install("910b")
    host.serves(7)
    host.told("This node has 8 Ascend chips, but its driver finds 7. The agent keeps looking.")
    cards.set_present(host.state, 5, present=True)
    host.serves(8)
    host.told("AgentRestarting: The agent starts afresh to take up 1 more chip.")
    assert node_events(api, "host").count("AgentRestarting") == 2
    assert all(chip.share_enabled for chip in cards.accounts(host.state))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "version", "label"),
    [
        ("a100", "590.44.01", "nvidia.com/cuda.driver-version.full"),
        ("910b@24.1.0", "25.5.0", "huawei.com/driver.version"),
    ],
)
def test_an_upgrade_that_nobody_announced_is_taken_up(host, api, model, version, label):
    host.install(model)
    host.start()
    host.serves(8)
    cards.upgrade_driver(host.server, host.root, host.state, version)
    host.told("The agent starts afresh because the installed driver has changed.")
    if model == "a100":
        host.told("This node has 8 NVIDIA chips, but the NVIDIA driver is installed but unusable")
        host.serves(0)
    cards.load_driver(host.state)
    eventually(lambda: api.node("host")["metadata"].get("labels", {}).get(label) == version)
    host.serves(8)
    eventually(lambda: host.report()["inventories"][0]["chips"][0]["max_slices"] == 20)


@pytest.mark.slow
def test_a_reset_waits_until_all_that_it_takes_along_are_idle(host, api, space):
    host.install("910c")
    api.label("host", {"kubexpu.io/reset-idle-chips": "true"})
    uid = space.create(pod("bound", {ASCEND: 2}, nodeName="host"))["metadata"]["uid"]
    marks = assignment_annotation(uid, {"main": ("Ascend910-2", "Ascend910-3")})
    space.patch("bound", {"metadata": {"annotations": marks}})
    host.start(healing_seconds=6)
    host.serves(16)
    cards.inject_fault(host.state, 0, "80E18005")
    host.told(f"will be reset once idle, with chips 1, 2, 3. Now {space.name}/bound holds chip 2.")

    library = {"LD_LIBRARY_PATH": str(cards.install_cann(host.root, host.state))}
    probe = [native_path("workload/cardprobe"), "ascend", "--device", "1", "info", "wait"]
    with subprocess.Popen(probe, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=library):
        host.told("ChipOccupied: Chip 1")
        space.delete("bound", gracePeriodSeconds=0)
        cards.inject_fault(host.state, 8, "80E18005")
        host.told("ChipRecovered: Chip 8")
        assert host.resets() == dict.fromkeys(range(8, 12), 1)
    host.told("ChipRecovered: Chip 0")
    host.serves(16)
    assert host.resets() == dict.fromkeys((*range(4), *range(8, 12)), 1)
    assert node_events(api, "host").count("ChipFault") == 2
    assert all(chip.share_enabled for chip in cards.accounts(host.state))


@pytest.mark.slow
def test_a_pod_that_is_bound_while_the_chips_are_withheld_stops_the_reset(host, api, space):
    host.install("310")
    api.label("host", {"kubexpu.io/reset-idle-chips": "true"})
    host.start(healing_seconds=1)
    host.serves(8)
    cards.inject_fault(host.state, 0, "80E18005")
    held = eventually(lambda: host.report()["holds"])
    space.create(pod("late", {"huawei.com/Ascend310": 1}, nodeName="host"))
    assert {key: hold["code"] for key, hold in held.items()} == {
        f"Ascend310-{index}": "reserved" for index in range(4)
    }
    host.told(f"Now the chips of {space.name}/late are not known yet")
    assert (host.resets(), host.report()["holds"]) == ({}, {})


@pytest.mark.slow
def test_silence_counts_against_a_chip_only_if_others_answer(host, api):
    host.install("2080ti")
    api.label("host", {"kubexpu.io/quarantine-after": "1"})
    host.start()
    host.serves(4)
    # Stopped, the agent sees them all go at one moment, however slow this test is.
    host.agent.send_signal(signal.SIGSTOP)
    for chip in range(4):
        cards.inject_fault(host.state, chip, "lost")
    host.agent.send_signal(signal.SIGCONT)
    eventually(lambda: len(host.report()["faults"]) == 4)
    for chip in range(4):
        cards.inject_fault(host.state, chip, "clear")
    host.serves(4)
    cards.inject_fault(host.state, 1, "lost")
    host.told("ChipQuarantined: Chip 1")
    assert node_events(api, "host").count("ChipQuarantined") == 1


@pytest.mark.slow
def test_a_lost_chip_is_reset_out_of_band(host, api):
    host.install("910b")
    api.label("host", {"kubexpu.io/reset-idle-chips": "true"})
    host.start(healing_seconds=6)
    host.serves(8)
    cards.inject_fault(host.state, 2, "lost")
    host.told("ChipRecovered: Chip 2")
    assert host.resets() == dict.fromkeys(range(8), 1)


@pytest.mark.slow
def test_a_gpu_is_reset_only_on_request_and_its_xid_ends(host, api):
    host.install("a100")
    host.start(healing_seconds=6)
    host.serves(8)
    cards.inject_fault(host.state, 3, "119")
    cards.inject_fault(host.state, 4, "999")
    host.told("ChipRecovered: Chip 4")  # 20 seconds later.
    assert host.resets() == {}
    api.label("host", {"kubexpu.io/reset-idle-chips": "true"})
    host.told("ChipRecovered: Chip 3")
    host.serves(8)
    assert host.resets() == {3: 1}


@pytest.mark.slow
def test_no_gpu_is_reset_while_a_call_hangs(host, api):
    host.install("a100")
    host.start(healing_seconds=1)
    host.serves(8)
    cards.inject_fault(host.state, 5, "hang")
    cards.inject_fault(host.state, 3, "119")
    eventually(lambda: len(host.report()["faults"]) == 2)
    api.label("host", {"kubexpu.io/reset-idle-chips": "true"})
    eventually(lambda: node_events(api, "host").count("Now a call to chip 5 hangs") == 2)
    assert (host.resets(), host.report()["holds"]) == ({}, {})


@pytest.mark.slow
def test_resets_that_do_not_help_are_given_up(host, api):
    host.install("a100")
    api.label("host", {"kubexpu.io/reset-idle-chips": "true"})
    host.start(healing_seconds=1)
    host.serves(8)
    cards.inject_fault(host.state, 2, "64")
    host.told("in try 2 of 3")
    host.told("is still faulty after 3 resets")
    assert node_events(api, "host").count("is being reset") == 3
