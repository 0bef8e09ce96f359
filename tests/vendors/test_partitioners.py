"""Hard splits through the drivers, judged by the simulated chips' own accounts."""

import ctypes
from contextlib import contextmanager

import pytest
from simcard.rig import MIB, Host, background, isolated
from simcard.runtimes import Cann, Cuda, allocate

from kubexpu.model.edits import DeviceNode
from kubexpu.model.partitions import Capacity
from kubexpu.sandbox import cards
from kubexpu.vendors.ascend import vnpu_calls
from kubexpu.vendors.ascend.dcmi import NOT_PERMITTED, DcmiError
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.nvidia.instances import nominal_gb
from kubexpu.vendors.partitioning import InUseError, NoRoomError


class Node(Host):
    def __init__(self, directory, model):
        super().__init__(directory, model)
        (self.driver,) = find_drivers(self.root)
        self.chips = self.driver.inventory.chips
        self.cutter = self.driver.partitioner

    def cut(self, *templates, chip=0):
        self.cutter.prepare(self.chips[chip])
        return [self.cutter.create(self.chips[chip], template) for template in templates]

    def account(self, chip=0):
        return cards.accounts(self.state)[chip]

    @contextmanager
    def tenant(self, edits):
        """A process that holds 1000 MiB, and that saw only the nodes of these edits."""
        wanted = {node.path.replace("davinci1", "vdavinci1") for node in edits.devices}
        nodes = [path for path in (self.root / "dev").rglob("*") if path.is_file()]
        hidden = {p: p.read_text() for p in nodes if f"/{p.relative_to(self.root)}" not in wanted}
        for path in hidden:
            path.unlink()
        runtime = Cuda if self.server.vendor == "nvidia" else Cann
        with background(lambda: allocate(runtime(self), 1000 * MIB)) as (pid, _):
            for path, text in hidden.items():
                path.write_text(text)
            yield pid


BOTH = pytest.mark.parametrize(
    ("model", "small", "half"),
    [("910b", "vir05_1c_16g", "vir10_3c_32g"), ("a100", "1g.10gb", "3g.40gb")],
)


def test_vnpu_structures_have_the_sizes_of_the_header():
    names = ("_One", "_Total", "_Free", "_Order", "_Receipt")
    assert [ctypes.sizeof(getattr(vnpu_calls, n)) for n in names] == [264, 360, 224, 104, 52]


@BOTH
@isolated
def test_a_partition_serves_its_tenant_and_goes_only_when_idle(tmp_path, model, small, half):
    node = Node(tmp_path, model)
    cutter, chip = node.cutter, node.chips[0]
    assert not cutter.is_split(chip)
    other, own = node.cut(half, small)
    assert cutter.is_split(chip)
    with node.tenant(cutter.edits([own])) as pid:
        tenants = {
            p.template: [each.pid for each in p.processes] for p in node.account().partitions
        }
        assert tenants == {half: [], small: [pid]}
        assert [cutter.in_use(each) for each in (other, own)] == [False, True]
        told = None if model == "910b" else 1000 + node.server.silicon.context_mib
        assert cutter.usage(own).memory_used_mib == told
        with pytest.raises(InUseError, match=own.id):
            cutter.destroy(own)
        cutter.destroy(other)
        with pytest.raises(InUseError, match="still has"):
            cutter.make_whole(chip)
    cutter.destroy(own)
    cutter.destroy(own)
    assert not cutter.in_use(own)
    cutter.make_whole(chip)
    assert (cutter.is_split(chip), node.account().partitions) == (False, [])


@BOTH
@isolated
def test_refusals_name_their_cause(tmp_path, model, small, half):
    node = Node(tmp_path, model)
    chip = node.chips[0]
    with node.tenant(node.driver.edits([chip])), pytest.raises(InUseError, match=chip.id):
        node.cut(small)
    cards.reboot(node.state)
    assert not node.account().mig_mode
    (first,) = node.cut(half)
    with pytest.raises(NoRoomError):
        node.cutter.create(chip, small, first.slot)
    with pytest.raises(DriverError, match=f"are .*{half}"):
        node.cut("vir99")
    node.cut(half)
    with pytest.raises(NoRoomError):
        node.cut(small)
    assert not any(shape.slots for shape in node.cutter.division(chip).shapes)


@BOTH
@isolated
def test_another_partition_in_the_same_slot_is_left_alone(tmp_path, model, small, half):
    node = Node(tmp_path, model)
    (old,) = node.cut(half)
    node.cutter.destroy(old)
    node.cutter.create(node.chips[0], small, old.slot)
    node.cutter.destroy(old)
    assert [(each.slot, each.template) for each in node.account().partitions] == [(old.slot, small)]


@pytest.mark.parametrize("model", ["310", "v100"])
@isolated
def test_some_chips_cannot_be_split(tmp_path, model):
    node = Node(tmp_path, model)
    chip = node.chips[0]
    assert not node.cutter.can_split(chip)
    assert not node.cutter.is_split(chip)
    assert node.cutter.division(chip).shapes == ()
    with pytest.raises(DriverError, match="which has no"):
        node.cutter.prepare(chip)


@isolated
def test_a_vnpu_is_charged_what_the_driver_says(tmp_path):
    node = Node(tmp_path, "910b")
    chip = node.chips[2]
    nominal = node.cutter.division(chip).shapes[0]
    assert (nominal.takes.memory_mib, nominal.measured, nominal.slots[0]) == (16384, False, 132)
    made = node.cut(*["vir05_1c_16g"] * 3, chip=2)[0]
    assert made.id == "Ascend910-5c.1cpu.16g-132-2"
    assert made.resource == "huawei.com/Ascend910-5c.1cpu.16g"
    assert made.takes == Capacity(cores=5, cpus=1, memory_mib=15543)
    division = node.driver.partitioner.division(chip)
    assert division.free == Capacity(cores=5, cpus=3, memory_mib=15546)
    assert [(s.takes.memory_mib, s.measured, s.slots[:1]) for s in division.shapes] == [
        (15543, True, (135,)),
        (32768, False, ()),
    ]
    edits = node.cutter.edits([made])
    assert [each.path for each in edits.devices[:2]] == ["/dev/davinci132", "/dev/davinci_manager"]
    assert edits.env == {"ASCEND_VISIBLE_DEVICES": "132", "ASCEND_RUNTIME_OPTIONS": "VIRTUAL"}


@isolated
def test_sharing_gives_way_to_vnpus_only_when_both_dies_are_idle(tmp_path):
    node = Node(tmp_path, "910c")
    node.driver.enable_sharing(node.chips[1])
    with node.tenant(node.driver.edits(node.chips[:1])) as pid:
        with pytest.raises(InUseError, match=f"Ascend910-0 is in use by process {pid}"):
            node.cutter.prepare(node.chips[1])
        assert node.account().share_enabled
    node.cut("vir06_1c_16g", chip=1)
    with pytest.raises(DriverError, match="Ascend910-1 has a vNPU"):
        node.driver.enable_sharing(node.chips[0])


@isolated
def test_what_the_driver_keeps_for_the_hosts_root_is_left_as_it_is(tmp_path):
    node = Node(tmp_path, "910b")
    chip, dcmi = node.chips[0], node.cutter.dcmi
    node.driver.enable_sharing(chip)

    def refusing(code, call=dcmi.call):
        def refuse(function, *arguments):
            if function in ("dcmi_set_device_share_enable", "dcmi_get_device_info"):
                raise DcmiError(function, code)
            call(function, *arguments)

        return refuse

    dcmi.call = refusing(NOT_PERMITTED)
    node.cutter.prepare(chip)
    assert not node.cutter.is_split(chip)
    dcmi.call = refusing(-8005)
    for ask in (node.cutter.prepare, node.cutter.is_split):
        with pytest.raises(DriverError, match="-8005"):
            ask(chip)


@isolated
def test_a_host_that_serves_virtual_machines_is_turned_to_containers(tmp_path):
    node = Node(tmp_path, "310p")
    node.output("npu-smi", "set", "-t", "vnpu-mode", "-d", "1")
    assert node.cut("vir02")[0].id == "Ascend310P-2c-100-0"


@isolated
def test_mig_profiles_have_the_names_and_places_that_the_driver_gives(tmp_path):
    node = Node(tmp_path, "a100")
    (made,) = node.cut("1g.10gb+me")
    assert (made.id, made.slot) == (node.account().partitions[0].uuids[0], 6)
    assert made.resource == "nvidia.com/mig-1g.10gb.me"
    division = node.cutter.division(node.chips[0])
    assert {shape.name: shape.slots for shape in division.shapes} == {
        "1g.10gb": (0, 1, 2, 3, 4, 5),
        "1g.10gb+me": (),
        "1g.20gb": (0, 2, 4),
        "2g.20gb": (0, 2, 4),
        "3g.40gb": (0,),
        "4g.40gb": (0,),
        "7g.80gb": (),
    }
    assert division.free == Capacity(cores=6, memory_mib=70784)


@pytest.mark.parametrize(
    ("memory_mib", "total_mib", "gb"),
    [
        (4864, 40960, 5),
        (19968, 40536, 20),
        (5952, 24576, 6),
        (11008, 95830, 12),
        (71424, 143771, 71),
    ],
)
def test_sizes_are_named_as_nvidia_names_them(memory_mib, total_mib, gb):
    assert nominal_gb(memory_mib, total_mib) == gb


@isolated
def test_empty_and_divided_gpu_instances_are_listed_and_not_offered(tmp_path):
    node = Node(tmp_path, "a100")
    node.cut()
    node.output("nvidia-smi", "mig", "-cgi", "3g.40gb:4,2g.20gb:0")
    node.output("nvidia-smi", "mig", "-gi", "1", "-cci", "0,1")
    found = node.cutter.division(node.chips[0]).partitions
    assert [each.template for each in found] == ["2g.20gb", "1c.3g.40gb", "2c.3g.40gb"]
    assert {each.resource for each in found} == {None}
    for partition in found:
        node.cutter.destroy(partition)
    assert node.account().partitions == []


@isolated
def test_cap_nodes_need_neither_the_hosts_nodes_nor_its_list(tmp_path):
    node = Node(tmp_path, "a100")
    made = node.cut("1g.10gb")
    listed = node.cutter.device_files(made[0])
    (node.root / "proc/driver/nvidia-caps/mig-minors").unlink()
    assert node.cutter.device_files(made[0]) == listed
    for path in listed:
        path.unlink()
    (node.root / "proc/devices").write_text("195 nvidia\n237 nvidia-caps\n")
    assert node.cutter.edits(made).devices[1:3] == (
        DeviceNode("/dev/nvidia-caps/nvidia-cap336", 237, 336),
        DeviceNode("/dev/nvidia-caps/nvidia-cap337", 237, 337),
    )


@isolated
def test_mig_labels_follow_the_strategy(tmp_path):
    node = Node(tmp_path, "a100")
    assert node.cutter.labels("single", node.chips) == {"nvidia.com/mig.strategy": "single"}
    node.cut("3g.40gb", "3g.40gb")
    assert node.cutter.labels("none", node.chips) == {}
    invalid = node.cutter.labels("single", node.chips)
    assert invalid["nvidia.com/gpu.product"] == "NVIDIA-A100-SXM4-80GB-MIG-INVALID"
    for chip in range(1, 8):
        node.cut("3g.40gb", chip=chip)
    assert node.cutter.labels("single", node.chips).items() >= {
        ("nvidia.com/gpu.product", "NVIDIA-A100-SXM4-80GB-MIG-3g.40gb"),
        ("nvidia.com/gpu.count", "9"),
        ("nvidia.com/gpu.memory", "40192"),
        ("nvidia.com/gpu.multiprocessors", "42"),
    }
    node.cut("1g.10gb+me", chip=1)
    cards.inject_fault(node.state, 0, "lost")
    assert node.cutter.labels("mixed", node.chips).items() >= {
        ("nvidia.com/mig-3g.40gb.count", "7"),
        ("nvidia.com/mig-3g.40gb.slices.gi", "3"),
        ("nvidia.com/mig-1g.10gb.me.engines.jpeg", "1"),
    }
