"""What an earlier release has stored still opens, and means what it meant.

A sample is never rewritten. If one of these fails, users' data would be lost in an upgrade.
"""

import asyncio
import json
import re
import shutil
import tomllib
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from typer.testing import CliRunner

from kubexpu.agent.coexistence.rivals import Rivals
from kubexpu.agent.health.history import Remembered
from kubexpu.agent.health.holds import Holds
from kubexpu.agent.labels import plan_labels
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.mig.layouts import Layouts, Wish
from kubexpu.agent.splits.intents import Intents
from kubexpu.agent.splits.notes import read_notes
from kubexpu.cli.main import app
from kubexpu.host.doctor.bundle import is_bundle
from kubexpu.host.run.state import State
from kubexpu.host.setup.journal import JOURNAL, read_journal
from kubexpu.host.setup.machine import Machine
from kubexpu.kube.assignments import is_given, read_assignment
from kubexpu.kube.gangs import read_rank
from kubexpu.kube.init_amounts import revealed
from kubexpu.kube.keys import VARIABLES
from kubexpu.kube.launch import variables_patch
from kubexpu.kube.nodes import read_node
from kubexpu.kube.rank_tables import read_table, table_name
from kubexpu.kube.recovery_records import StoredRecord
from kubexpu.model.chips import Vendor
from kubexpu.model.topology import Links
from kubexpu.scheduler.terms import read_terms
from kubexpu.vendors.ascend.chips import Npu
from kubexpu.vendors.ascend.families import Family
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.nvidia.gpus import Gpu
from kubexpu.vendors.profile_file import ProfileFile
from kubexpu.vendors.profiles import Profile, load_profile
from kubexpu.vendors.recall import BOOT_ID, BootNote
from tools.generate import PAGES
from tools.shapes import STORED, resolve
from tools.source import dictionary_keys

MEMBER = "6a6a80bb-cccf-44a8-b3b0-a33e3a3beb85"
SLICED, CORDONED, FAULTY = (
    "GPU-6e81e4d7-bd05-46b0-62ff-69179d10e2a2",
    "GPU-6f58448c-a353-5902-40cd-275270afebce",
    "GPU-72933256-972d-54c3-e95e-877839b6543e",
)
FILES = {
    **{name: f"{name}.json" for name in ("assignment", "rank", "cordons", "checkup", "labels")},
    **{name: f"{name}.json" for name in ("terms", "snapshot", "readings")},
    "inventory": "inventory*.json",
    "ledger": "node/ledger/*",
    "made": "node/made/*/*",
    "splits": "node/splits.json",
    "holds": "node/holds.json",
    "rivals": "node/rivals.json",
    "journal": "**/journal*.json",
    "run-state": "run/kubexpu-state.json",
    "run-booking": "run/booking.json",
}
NOTES = {
    "chips/ascend.json": list[Npu],
    "chips/nvidia.json": list[Gpu],
    "chips/links.json": tuple[list[str], Links],
    f"faults/{FAULTY}.json": Remembered,
    "faults/E1B5BA50-AA5CA91F-7A14D920-D0B530F2-B07E1928.json": Remembered,
    "resets.json": dict[str, int],
}
UNORDERED = ("doomed", "hard", "withheld")
IN_WRAPPINGS = {"rank-table", "recovery", "profile", "boot-note"}


def assert_kept(stored, read):
    """Every value in the sample has come through. Fields that were added since do not matter."""
    assert _within(json.loads(msgspec.json.encode(read)), stored) == _within(stored, stored)


def _within(value, outline, name=""):
    if isinstance(value, dict) and isinstance(outline, dict):
        return {
            key: _within(value[key], each, key) for key, each in outline.items() if key in value
        }
    if name in UNORDERED:
        return sorted(value)
    if isinstance(value, list) and isinstance(outline, list) and len(value) == len(outline):
        return list(map(_within, value, outline))
    return value


def annotated(samples, uid=MEMBER, **files):
    texts = {f"kubexpu.io/{key}": (samples / name).read_text() for key, name in files.items()}
    return {"name": "it", "uid": uid, "annotations": texts}


def test_each_format_has_a_sample_and_the_reference_lists_it():
    assert set(STORED) == {*FILES, *IN_WRAPPINGS}
    listed = re.findall(r"\[([\w -]+)\]\([./]+tests/surface/samples/", PAGES["formats"].read_text())
    assert set(STORED) <= set(listed)


@pytest.mark.parametrize("name", FILES)
def test_no_value_of_a_sample_is_lost(samples, name):
    paths = list(samples.glob(FILES[name]))
    assert paths
    for content in map(Path.read_bytes, paths):
        assert_kept(json.loads(content), msgspec.json.decode(content, type=resolve(STORED[name])))


def test_a_pods_annotations(samples):
    metadata = annotated(samples, assignment="assignment.json", rank="rank.json")
    assert read_assignment(metadata) == {"main": ("Ascend910-2", "Ascend910-3")}
    assert is_given(metadata)
    assert (read_rank(metadata).number, read_rank(metadata).of) == (1, 2)


def test_an_init_containers_amounts(samples):
    spec = revealed({"initContainers": [json.loads((samples / "amounts.json").read_text())]})
    assert spec["initContainers"][0]["resources"]["limits"] == {
        "nvidia.com/gpu.shared": "1",
        "nvidia.com/gpumem": "3k",
        "nvidia.com/gpucores": "30",
    }


def test_a_nodes_report_and_cordons(samples):
    metadata = annotated(samples, inventory="inventory.json", cordons="cordons.json")
    report = read_node({"metadata": metadata}).report
    assert [chip.memory_mib for chip in report.inventories[0].chips] == [81156] * 8
    assert {each.resource: len(each.chips) for each in report.partitions} == {
        "nvidia.com/mig-1g.10gb": 2,
        "nvidia.com/mig-3g.40gb": 1,
    }
    assert (report.faults[FAULTY].code, report.holds[CORDONED].meaning) == ("Xid 74", "fan rattles")
    assert SLICED in report.withheld

    hard = read_node({"metadata": annotated(samples, inventory="inventory-ascend.json")}).report
    assert hard.inventories[0].chips[6].cutter.total.cores == 8


def test_labels_that_an_earlier_agent_set_are_still_its_own(samples):
    annotations = annotated(samples, labels="labels.json")["annotations"]
    labels = {"accelerator": "huawei-Ascend910", "accelerator-type": "an operator's"}
    assert plan_labels({}, labels, annotations)[0] == {"accelerator": None}


def test_the_schedulers_terms(samples):
    terms = read_terms({"metadata": annotated(samples, terms="terms.json")})
    assert (terms.schedulers, terms.tiers[1].label) == (("kubexpu", "volcano"), "kubexpu.io/rack")
    assert (terms.reserve_after_seconds, terms.keep_place_seconds) == (30, 60)


def test_a_rank_table(samples):
    item = json.loads((samples / "rank-table.json").read_text())
    table = read_table(item)
    assert table_name("annotation/default/train") == item["metadata"]["name"]
    assert table.members[MEMBER] == ("Ascend910-2", "Ascend910-3")
    servers = json.loads(bytes(table.hccl))["server_list"]
    assert [chip["rank_id"] for each in servers for chip in each["device"]] == ["0", "1", "2", "3"]


def test_a_recovery_is_found_under_the_same_name(samples):
    item = json.loads((samples / "recovery.json").read_text())

    async def get(path):
        assert path == f"/api/v1/namespaces/default/configmaps/{item['metadata']['name']}"
        return item

    (owner,) = item["metadata"]["ownerReferences"]
    stored = StoredRecord(SimpleNamespace(get=get), "default", item["data"]["job"], owner)
    record = asyncio.run(stored.load())
    assert_kept(json.loads(item["data"]["record"]), record)
    assert MEMBER in record.doomed


def test_a_members_variables_are_still_recognised_as_the_schedulers(samples):
    item = json.loads((samples / "variables.json").read_text())
    earlier = {"configMapRef": {"name": item["metadata"]["name"]}}
    (patch,) = variables_patch({"containers": [{"envFrom": [earlier]}]})
    assert earlier not in patch["value"]
    assert item["metadata"]["labels"] == {VARIABLES: "1"}
    assert set(item["data"]) <= dictionary_keys("model/frameworks")


def test_an_operators_profile_and_layouts(samples):
    content = (samples / "node/profiles/ascend.toml").read_bytes()
    file = ProfileFile("ascend.toml", content)
    profile = load_profile(HostFiles(samples), Vendor.ASCEND, Profile[Family], file)
    for kind in ("server", "template", "fault"):
        assert_kept(tomllib.loads(content.decode())[kind][0], getattr(profile, kind)[0])

    layouts = Layouts({"layouts.yaml": (samples / "mig-layouts.yaml").read_bytes()})
    assert layouts.wishes("last-split", {0: None, 7: None}) == {
        0: Wish(enabled=False, counts={}),
        7: Wish(enabled=True, counts={"3g.40gb": 1, "1g.10gb": 2}),
    }


def test_a_ledger_of_both_versions(samples):
    ledger = Ledger(samples / "node/ledger")
    assert {it.pod: (it.version, *it.assignment["main"]) for it in ledger.grants.values()} == {
        "default/idle": (1, FAULTY),
        "default/slice": (1, SLICED),
        "default/train-1-vqmqw": (1, "Ascend910-2", "Ascend910-3"),
        "default/mig": (2, "MIG-5b9cae89-f75f-da6e-54ad-e42aecb11e8c"),
        "default/vnpu": (2, "Ascend310P-6"),
    }
    usage = ledger.usage()
    assert (usage[SLICED].memory_mib, usage[SLICED].core_percent) == (8192, 30)
    assert (usage["Ascend310P-6"].ai_cores, usage[FAULTY].whole) == (2, 1)


def test_an_agents_vnpus_modes_and_holds(samples):
    (intent,) = Intents(samples / "node/made/ascend")
    assert (intent.chip, intent.slot, intent.template) == (6, 203, "vir02_1c")

    notes = read_notes(samples / "node/splits.json")
    assert len(notes.hard) == 7
    assert [each.total.memory_mib for each in notes.cutters.values()] == [42447, 42582]

    shown = {}
    Holds(SimpleNamespace(set_holds=shown.update), samples / "node/holds.json")
    assert {uuid[:8]: each.code for uuid, each in shown.items()} == {"EF2EF9BF": "quarantined"}


def test_another_plugin_is_remembered_before_it_has_started_again(samples, tmp_path):
    kubelet = SimpleNamespace(plugins_dir=tmp_path, still_has=lambda uid: True)
    rivals = Rivals(kubelet, ["nvidia"], samples / "node/rivals.json").look()
    assert rivals["nvidia-gpu.sock"].pod_uid == "6a6a80bb-cccf-44a8-b3b0-a33e3a3beb85"


@pytest.mark.parametrize("name", NOTES)
def test_what_an_agent_has_noted_in_this_boot(samples, name):
    stored = json.loads((path := samples / "node" / name).read_text())
    assert BootNote(path, NOTES[name]).read() is None
    path.write_text(path.read_text().replace(stored["boot"], BOOT_ID.read_text().strip()))
    assert_kept(stored["content"], BootNote(path, NOTES[name]).read())


def test_a_journal_of_a_set_up_that_waits_for_its_reboot(samples, tmp_path):
    shutil.copytree(samples / "node/setup", (tmp_path / JOURNAL.lstrip("/")).parent)
    journal = read_journal(Machine(tmp_path))
    assert (journal.request.nvidia_branch, journal.boot) == (580, "boot-100")
    assert [step.stage for step in journal.todo] == ["reboot", "check", "check", "check"]
    assert journal.undo[0].actions[0].puts[0].new == '{"log-level": "warn"}\n'


def test_the_state_of_runs(samples):
    assert State(samples / "run").cards() == "910b"


def test_a_snapshot_gives_the_answer_that_its_cluster_gave(samples):
    arguments = ["explain", "big", "--snapshot", str(samples / "snapshot.json"), "--json"]
    answer = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert (answer["verdict"], answer["change"]) == ("never", "It would fit node-0 with 4 chips")
    assert answer["queue"] == "queue research (nvidia.com/gpu: used 0.3, deserved 0.3, at most 16)"


def test_an_earlier_bundle_may_be_replaced(samples):
    assert is_bundle(samples / "bundle.tar.gz")
