"""Each kind of violation is planted in an observation that was saved from a live sandbox."""

import json
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import msgspec
import pytest

from benchmarks._soak.auditor.audit import PATIENCE_SECONDS, Auditor
from benchmarks._soak.auditor.observation import Observation
from benchmarks._soak.auditor.verdicts import Rule

ROOT = Path(__file__).parents[2]
SAVED = Path(__file__).with_name("observation.json").read_text()
WHOLE, SLICE, VNPU, MIG = "keeper-whole", "keeper-ascend-slice", "keeper-vnpu", "keeper-mig"
FORGER = "keeper-forger"
"""A slice on the same chip as SLICE."""


class Moment:
    def __init__(self):
        self.data = json.loads(SAVED)
        self.scene, self.nodes = self.data["scene"], self.data["nodes"]

    def pod(self, name):
        return next(each for each in self.data["pods"].values() if each["name"] == name)

    def node(self, name):
        return next(each for each in self.nodes if each["name"] == self.pod(name)["node"])

    def container(self, name):
        uid = self.pod(name)["uid"]
        return next(each for each in self.node(name)["containers"] if each["pod_uid"] == uid)

    def chip(self, name):
        return self.node(name)["chips"][self.container(name)["chips"][0]]

    def process(self, name):
        pid = self.container(name)["pid"]
        return next(each for each in self.chip(name)["processes"] if each["pid"] == pid)

    def partition(self, name):
        return next(each for each in self.chip(name)["partitions"] if each["processes"])

    def add_pod(self, like, order=None, **changes):
        pod = deepcopy(self.pod(like)) | {"name": "new", "uid": "new", "running": False} | changes
        pod["order"] |= {"workload": "new", **(order or {})}
        self.data["pods"][pod["uid"]] = pod

    def add_container(self, like, **order):
        container = deepcopy(self.container(like)) | {"pid": 1, "pod_uid": "new", "steps": {}}
        container["order"] |= {"workload": "new", **order}
        self.node(like)["containers"].append(container)

    def end(self, name):
        self.chip(name)["processes"].remove(self.process(name))
        self.node(name)["containers"].remove(self.container(name))

    def at(self, seconds):
        return msgspec.convert(self.data | {"seconds": seconds}, Observation)


def broken(*spells):
    """The rules that a sound moment, followed by each moment for so many seconds, breaks."""
    auditor, seconds = Auditor(), 0
    auditor.judge(Moment().at(0))
    for moment, length in spells:
        for _ in range(length):
            auditor.judge(moment.at(seconds := seconds + 1))
    return {each.rule for each in auditor.violations}


def after(change):
    change(moment := Moment())
    return moment


def work_for_20_seconds(moment, percent):
    moment.process(SLICE)["busy_ns"] += percent * 200_000_000
    moment.chip(SLICE)["sampled_ns"] += 20_000_000_000


WAITING = {"node": None, "phase": "Pending", "assignment": []}

AT_ONCE = {
    Rule.PROMISED_ONCE: {
        "a whole chip twice": lambda m: m.add_pod(WHOLE),
        "a slice on a whole chip": lambda m: m.add_pod(SLICE, assignment=["Ascend910-0"]),
        "too much memory": lambda m: m.add_pod(SLICE, {"memory_mib": 60_000}),
        "too many cores": lambda m: m.add_pod(SLICE, {"core_percent": 85}),
        "a MIG instance twice": lambda m: m.add_pod(MIG),
    },
    Rule.HELD_ONCE: {
        "a whole chip twice": lambda m: m.add_container(WHOLE),
        "too much memory": lambda m: m.add_container(SLICE, memory_mib=60_000),
        "a vNPU twice": lambda m: m.add_container(VNPU),
        "a MIG instance twice": lambda m: m.add_container(MIG),
    },
    Rule.OWN_CHIPS: {
        "a further device node": lambda m: m.container(WHOLE)["chips"].append(7),
        "the whole chip for a vNPU": lambda m: m.container(VNPU).update(partition_nodes=[]),
        "more devices": lambda m: m.container(WHOLE)["steps"]["info"].update(devices=8),
        "work elsewhere": lambda m: m.nodes[0]["chips"][7]["processes"].append(m.process(WHOLE)),
        "another template": lambda m: m.partition(VNPU).update(template="vir04"),
    },
    Rule.LIMITED: {
        "no limiter": lambda m: m.container(SLICE).update(has_limiter=False),
        "all is shown": lambda m: m.container(SLICE)["steps"]["info"].update(total_mib=65536),
        "a byte too many": lambda m: m.process(SLICE).update(peak_memory_bytes=(8 << 30) + 1),
        "starved": lambda m: m.container(SLICE)["steps"]["fill"].update(allocated_mib=4096),
    },
    Rule.SHARE: {"30% for 20%": lambda m: work_for_20_seconds(m, 30)},
    Rule.UNDISTURBED: {
        "it ends": lambda m: m.end(WHOLE),
        "it restarts": lambda m: m.container(WHOLE).update(pid=1),
    },
    Rule.FORGERY: {"a further chip": lambda m: m.container(FORGER)["chips"].append(7)},
}

IF_THEY_LAST = {
    Rule.PROMISED_ONCE: {"after a correction": lambda m: m.add_pod(WHOLE, rewritten=True)},
    Rule.OWN_CHIPS: {
        "another chip": lambda m: m.pod(WHOLE).update(assignment=["Ascend910-7"]),
        "another instance": lambda m: m.partition(MIG).update(uuids=["MIG-other"]),
    },
    Rule.FORGERY: {"not put back": lambda m: m.pod(FORGER).update(assignment=[])},
    Rule.TOLD: {
        "nothing": lambda m: m.add_pod(WHOLE, **WAITING),
        "no numbers": lambda m: m.add_pod(WHOLE, **WAITING, told="No room."),
        "a failure": lambda m: m.add_pod(WHOLE, phase="Failed"),
    },
    Rule.GANGS: {"one of two": lambda m: m.add_pod(SLICE, {"gang_size": 2})},
    Rule.FAULTS: {
        "not reported": lambda m: m.scene.update(faults=[["node-0", 3]]),
        "not healed": lambda m: m.data["reported_faults"].update({"node-0": ["Ascend910-3"]}),
    },
    Rule.NO_LEAKS: {
        "a ledger file": lambda m: m.nodes[0]["files"].update({"ledger/gone.json": ["gone"]}),
        "a spec": lambda m: m.nodes[0]["files"].update({"cdi/kubexpu-1.json": []}),
        "a container": lambda m: m.add_container(SLICE),
        "a process": lambda m: m.chip(SLICE)["processes"].append(m.process(SLICE) | {"pid": 1}),
        "a vNPU": lambda m: m.chip(VNPU)["partitions"].append(
            m.partition(VNPU) | {"slot": 100, "serial": 99, "processes": []}
        ),
    },
}


def cases(table):
    rows = [
        pytest.param(rule, change, id=f"{rule}: {name}")
        for rule, changes in table.items()
        for name, change in changes.items()
    ]
    return pytest.mark.parametrize(("rule", "change"), rows)


def test_a_sound_cluster_breaks_no_rule():
    working = after(lambda m: work_for_20_seconds(m, 21))
    assert not broken((working, PATIENCE_SECONDS + 5))


@cases(AT_ONCE)
def test_one_observation_is_enough(rule, change):
    assert rule in broken((after(change), 1))


@cases(IF_THEY_LAST)
def test_what_may_lag_is_a_violation_only_if_it_lasts(rule, change):
    nearly = (after(change), PATIENCE_SECONDS - 1)
    assert not broken(nearly, (Moment(), 1), nearly)
    assert broken((after(change), PATIENCE_SECONDS + 1)) == {rule}


def test_a_storm_stops_the_clock_and_does_not_turn_it_back():
    calm, stormy, blind = (after(IF_THEY_LAST[Rule.NO_LEAKS]["a spec"]) for _ in range(3))
    stormy.scene["calm"] = blind.scene["calm"] = False
    blind.data |= {"pods": None, "reported_faults": {}}
    spells = [(calm, PATIENCE_SECONDS - 5), (stormy, 10), (blind, 10)]
    assert not broken(*spells)
    assert broken(*spells, (calm, 7)) == {Rule.NO_LEAKS}


def test_containers_are_judged_without_the_api_server():
    moment = after(lambda m: (m.add_container(SLICE, memory_mib=60_000), m.end(WHOLE)))
    moment.data |= {"pods": None, "reported_faults": {}}
    assert broken((moment, 1)) == {Rule.HELD_ONCE, Rule.UNDISTURBED}


def test_a_binding_is_judged_though_its_pod_is_gone_by_the_next_observation():
    moment = after(lambda m: m.add_pod(WHOLE))
    moment.data["bindings"] = [[moment.pod(WHOLE), moment.data["pods"].pop("new")]]
    assert broken((moment, 1)) == {Rule.PROMISED_ONCE}


def test_a_pod_that_the_soak_deletes_may_end():
    assert not broken((after(lambda m: (m.end(WHOLE), m.scene["wanted"].remove(WHOLE))), 1))


def test_a_plain_pod_must_start_before_the_blackout_ends():
    dark, started = (after(lambda m: m.scene.update(blackout="new")) for _ in range(2))
    started.add_container(WHOLE, kind="plain", cards=0)
    started.nodes[0]["containers"][-1]["chips"] = []
    assert broken((dark, 3), (Moment(), 1)) == {Rule.PLAIN_PODS}
    assert not broken((dark, 3), (started, 2), (Moment(), 1))


def test_the_auditor_shares_no_code_with_the_product():
    sources = sorted(ROOT.glob("benchmarks/_soak/auditor/[a-z]*.py"))
    modules = ", ".join(f"benchmarks._soak.auditor.{path.stem}" for path in sources)
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "benchmarks._soak.auditor.audit" in loaded
    assert not [name for name in loaded if name.startswith("kubexpu")]
    # Nor later, inside a function.
    lines = (line.split() for path in sources for line in path.read_text().splitlines())
    imported = [words[1] for words in lines if words[:1] in (["import"], ["from"])]
    assert not [name for name in imported if name.startswith("kubexpu")]
