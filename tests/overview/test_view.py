"""What the view says, and what it keeps quiet about."""

import msgspec
import pytest
from builders import MESH, RINGS
from msgspec.structs import replace
from placement.split_servers import B3
from servers import HYBRID_MESH

from benchmarks._objects import CARD_MIB, GPU, SLOTS, gpu_slice, gpus
from kubexpu.kube.limits import read_limit
from kubexpu.model.cluster import Fault
from kubexpu.model.queues import Queue
from kubexpu.model.readings import Telemetry
from kubexpu.model.regimes import Divided, Part
from kubexpu.model.units import MIB
from kubexpu.overview import terminal
from kubexpu.overview.facts import Silence
from kubexpu.overview.sheet import Wish, cut_sheet
from kubexpu.overview.view import Gap, Gauge, Lack
from overview.scenes import Scene, npus, two_teams

MIG = "nvidia.com/mig-"


def test_booked_stands_beside_used_for_chips_tenants_and_namespaces():
    view = two_teams().view()
    chip = view.nodes[0].chips[0]
    assert chip.use.memory_mib == Gauge(CARD_MIB, 30720, 11048)
    assert chip.use.core_percent == Gauge(100, 50, 30)
    assert [(each.pod, each.holding, each.use.memory_mib) for each in chip.tenants] == [
        ("secret", "slice", Gauge(None, 10240, 9000)),
        ("shared", "slice", Gauge(None, 20480, 2048)),
    ]
    assert chip.others is None
    assert [(each.name, each.pods, each.use.core_percent) for each in view.namespaces] == [
        ("blue", 2, Gauge(None, 120, 115)),
        ("red", 1, Gauge(None, 30, 10)),
    ]
    assert (view.totals.chips, view.totals.booked_chips, view.totals.waiting_pods) == (8, 2, 1)


@pytest.mark.parametrize(
    "how", [{"only": ("red",)}, {"only": ("red",), "with_nodes": False}, {"namespace": "red"}]
)
def test_other_tenants_are_counted_and_never_named(how):
    view = two_teams().view(**how)
    chip = view.nodes[0].chips[0]
    assert [each.pod for each in chip.tenants] == ["shared"]
    assert (chip.others.memory_mib.booked, chip.others.core_percent.booked) == (10240, 20)
    assert view.totals.use.memory_mib.used == 2048
    text = msgspec.json.encode(view)
    assert b"blue" not in text
    assert b"secret" not in text


def test_a_chip_whose_tenants_cannot_be_known_is_not_shown_as_free():
    scene = two_teams()
    scene.readings["n0"] = Silence(Lack.AGENTS_FORBIDDEN)
    view = scene.view(only=("red",))
    assert view.nodes[0].chips[1].use.memory_mib == Gauge(CARD_MIB, None, None)
    assert view.totals.use.memory_mib == Gauge(8 * CARD_MIB, 20480, None)
    assert scene.view(only=("red",), with_nodes=False).totals.faults is None
    assert Gap(Lack.FORBIDDEN, ("pods in blue",)) in scene.view("blue", only=("red",)).gaps


def test_a_time_slice_of_others_takes_its_chip_and_a_made_up_place_takes_none():
    scene = two_teams()
    scene.pod("blue/timed", {SLOTS: 1}, "n0", [4])
    scene.pod("red/no-such-node", {GPU: 1}, "ghost", ["c"])
    scene.pod("red/no-such-chip", gpu_slice(999), "n0", ["c"])
    view = scene.view("red")
    (node,) = view.nodes
    assert [chip.index for chip in node.chips if chip.is_booked] == [0, 1, 4]
    assert view.totals.use.memory_mib.booked == 20480


def test_an_unreachable_node_is_named_and_keeps_its_bookings():
    scene = two_teams()
    for name in ("n10", "n2"):
        scene.node(name)
    scene.readings["n0"] = Silence(Lack.UNREACHABLE, "refused")
    view = scene.view()
    assert view.gaps == (Gap(Lack.UNREACHABLE, ("n0",), "refused"),)
    assert [(node.name, node.use.core_percent) for node in view.nodes] == [
        ("n0", Gauge(800, 150, None)),
        ("n2", Gauge(800, 0, 0)),
        ("n10", Gauge(800, 0, 0)),
    ]


def test_faults_and_holds_name_their_chips_and_the_pods_on_them():
    scene = two_teams()
    xid, cordon = Fault(code="Xid 48", meaning="ECC"), Fault(code="cordoned", meaning="fan")
    scene.node("n0", faults={"GPU-n0-1": xid}, holds={"GPU-n0-5": cordon})
    found = [(f.index, f.trouble.kind, f.trouble.code, f.pods) for f in scene.view().faults]
    assert found == [(1, "fault", "Xid 48", ("blue/whole",)), (5, "hold", "cordoned", ())]


def test_the_terminal_tells_quarantine_and_a_stranger_from_a_fault():
    scene = Scene()
    holds = {
        "GPU-n-0": Fault(code="quarantined", meaning="3 outages in 24 hours"),
        "GPU-n-1": Fault(code="occupied", meaning="by python (pid 7)"),
    }
    scene.node("n", holds=holds, faults={"GPU-n-2": Fault(code="Xid 79", meaning="lost")})
    assert [line.text for line in terminal.sections(scene.view(), 9)][1:] == [
        "Faults",
        "  n chip 0: quarantined (3 outages in 24 hours)",
        "  n chip 1: occupied (by python (pid 7))",
        "  n chip 2: fault Xid 79 (lost)",
    ]


def test_a_vnpu_on_demand_books_its_template_and_is_advised_a_smaller_one():
    whole, scene = npus(MESH, 1), Scene()
    chip = replace(whole.chips[0], memory_mib=B3.total.memory_mib, max_slices=0, regime=B3)
    scene.node("n", replace(whole, chips=(chip,)))
    scene.pod("red/cut", {"huawei.com/Ascend910-10c.3cpu.32g": 1}, "n", [0])
    scene.measure("red/cut", 0, 3000, 4)
    view = scene.view()
    (tenant,) = view.nodes[0].chips[0].tenants
    assert (tenant.holding, tenant.split) == ("split", "vir10_3c_32g")
    assert tenant.use.memory_mib == Gauge(None, 30 * 1024, 3000)
    assert tenant.use.core_percent == Gauge(None, 50, 4)
    assert view.namespaces[0].idle[0].enough == {"huawei.com/Ascend910-5c.1cpu.16g": 1}


def test_chips_carry_their_groups_and_links():
    scene = Scene()
    scene.node("a", npus(RINGS))
    scene.node("v", replace(gpus("v"), topology=HYBRID_MESH))
    rings, mesh = scene.view().nodes
    assert [chip.group for chip in rings.chips] == ["ring 0"] * 4 + ["ring 1"] * 4
    assert len(mesh.nvlinks) == 16
    assert {(0, 1, 1), (0, 3, 2)} < set(mesh.nvlinks)


def test_the_memory_that_ascends_driver_keeps_is_not_counted_as_used():
    scene = Scene()
    scene.node("a", npus(MESH, 1))
    said = Telemetry(memory_used_bytes=3500 * MIB, memory_total_bytes=(CARD_MIB + 3000) * MIB)
    (chip,) = scene.readings["a"].chips
    scene.readings["a"] = replace(scene.readings["a"], chips=(replace(chip, telemetry=said),))
    assert scene.view().nodes[0].use.memory_mib.used == 500

    scene.pod("red/one", {"huawei.com/Ascend910": 1}, "a", [0])
    scene.measure("red/one", 0, 900, 0)
    (chip,) = scene.readings["a"].chips
    scene.readings["a"] = replace(scene.readings["a"], chips=(replace(chip, telemetry=said),))
    assert scene.view().nodes[0].use.memory_mib.used == 900


def test_a_mig_instance_is_drawn_on_its_chip_and_advised_a_smaller_one():
    whole = gpus("n", 1)
    (chip,) = whole.chips

    def instances(template, cores, gib):
        name = MIG + template
        part = Part(chip=chip.id, template=template, resource=name, cores=cores, chip_cores=7)
        one = replace(chip, id=f"MIG-{template}", memory_mib=gib * 1024, regime=part)
        return replace(whole, resource=name, chips=(one,))

    scene = Scene()
    divided = replace(whole, chips=(replace(chip, regime=Divided()),))
    scene.node("n", divided, partitions=(instances("3g.40gb", 3, 40), instances("1g.10gb", 1, 10)))
    scene.pod("red/mig", {f"{MIG}3g.40gb": 1}, "n", ["MIG-3g.40gb"])
    scene.measure("red/mig", 0, 3000, 4)
    view = scene.view()
    (drawn,) = view.nodes[0].chips
    assert drawn.partitions == ("3g.40gb", "1g.10gb")
    assert (drawn.use.memory_mib.booked, drawn.use.core_percent.booked) == (40960, 42)
    assert [(t.split, t.use.memory_mib.used) for t in drawn.tenants] == [("3g.40gb", 3000)]
    assert view.namespaces[0].idle[0].enough == {f"{MIG}1g.10gb": 1}


def test_waiting_pods_gangs_and_queues():
    scene = two_teams()
    scene.objects.append(Queue(name="default", capability=(read_limit(GPU, "20"),)))
    scene.pod("red/huge", gpu_slice(2 * CARD_MIB))
    scene.pod("red/gated", {GPU: 1}, schedulingGates=[{"name": "wait"}])
    scene.pod("red/plain", {"cpu": 1})
    gang = {"annotations": {"kubexpu.io/gang": "3", "kubexpu.io/gang-name": "train"}}
    scene.pod("red/train-0", {GPU: 1}, "n0", [2], **gang)
    for number in (1, 2):
        scene.pod(f"red/train-{number}", {GPU: 1}, **gang)
    view = scene.view()
    waiting = {each.name: each for each in view.waiting}
    assert {name: (each.pods, each.outlook) for name, each in waiting.items()} == {
        "gated": (1, "held"),
        "huge": (1, "never"),
        "train": (2, "fits"),
        "wide": (1, "later"),
    }
    assert waiting["wide"].seconds == 90
    assert waiting["wide"].explanation.endswith("with 6 chips")
    assert "a chip here has 80 GiB to give" in waiting["huge"].explanation
    assert [(g.name, g.state, g.minimum, g.placed) for g in view.gangs] == [
        ("train", "partial", 3, 1)
    ]
    (queue,) = view.queues
    assert [each.cap for each in queue.standings if each.resource == GPU] == ["20"]
    assert scene.view(only=("red",)).queues[0].standings is None


def test_the_terminal_shows_booked_beside_used():
    view = two_teams().view()
    lines = [" ".join(line.text.split()) for line in terminal.by_chip(view)]
    assert lines[2:5] == [
        "chip 0 [#--- ] 10.8 30.0 80.0 [###-- ] 30% 50%",
        "blue/secret 8.8 10.0 20% 20% main, slice",
        "red/shared 2.0 20.0 10% 30% main, slice",
    ]
    narrow = terminal.by_chip(view, width=80)[2].text
    assert " ".join(narrow.split()) == "chip 0 10.8 30.0 80.0 30% 50%"
    assert terminal.by_namespace(view)[2].text.split() == [
        *("red", "1", "2.0", "20.0", "17.0", "10%", "30%", "15%")
    ]


def test_a_sheet_holds_one_page_of_the_nodes_that_are_found():
    scene = two_teams()
    for number in range(1, 30):
        scene.node(f"n{number}")
    view = scene.view()

    def names(**wish):
        return [node.name for node in cut_sheet(view, Wish(**wish), (), False).view.nodes]

    assert names(page=99) == [f"n{number}" for number in range(24, 30)]
    assert names(find="n2") == ["n2"]
    assert names(find=" BLUE/sec") == ["n0"]
    assert names(find="nothing") == []
