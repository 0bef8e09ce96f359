"""Finding other plugins, and the chips that they gave away."""

import base64
import json
import socket
import subprocess
import sys
import uuid
from types import SimpleNamespace

import pytest

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.coexistence.inheritance import Inheritance
from kubexpu.agent.coexistence.rivals import GRACE_SECONDS, Rivals
from kubexpu.agent.coexistence.spellings import Spellings
from kubexpu.agent.kubelet import messages_pb2 as pb
from kubexpu.agent.kubelet.records import Checkpoint, Entry, KubeletRecords
from kubexpu.agent.kubelet.root import find_root
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.settings import Settings
from kubexpu.agent.splits.offers import Offers
from kubexpu.agent.splits.workshop import Survey
from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.cluster import Fault
from kubexpu.model.partitions import Capacity, Partition

GPU, NPU, MIG = "nvidia.com/gpu", "huawei.com/Ascend910", "nvidia.com/mig-1g.10gb"
A, B, C, LOST = (f"GPU-{uuid.UUID(int=n * 7**40)}" for n in range(1, 5))
DIE = "37E96E64-20C10A5A-8C747124-6E78030A-BF00301"
VNPU = "Ascend910-5c.1cpu.16g-116-1"


def server(vendor, resource, ids, uuids):
    chips = (
        Chip(id=each, index=n, uuid=uuids[n], model="M", memory_mib=1024)
        for n, each in enumerate(ids)
    )
    return Inventory(vendor=vendor, server="s", resource=resource, chips=tuple(chips))


def part(name, chip, resource, slot):
    return Partition(
        id=name, chip=chip, template="t", resource=resource, slot=slot, takes=Capacity()
    )


NPU_IDS = [f"Ascend910-{n}" for n in range(3)]
GPUS = server(Vendor.NVIDIA, GPU, [A, B, C], [A, B, C])
NPUS = server(Vendor.ASCEND, NPU, NPU_IDS, [f"{DIE}{n}" for n in range(3)])
PARTS = [part("MIG-a", C, MIG, 0), part("MIG-b", C, MIG, 1), part(VNPU, NPU_IDS[1], "v", 116)]


def entry(resource, *ids, uid="old", **env):
    variables = {f"{vendor.upper()}_VISIBLE_DEVICES": named for vendor, named in env.items()}
    return Entry(uid, "main", resource, frozenset(ids), pb.Allocation(env=variables))


HAMI = {"hami.io/vgpu-devices-allocated": f"{B},NVIDIA,2,0:;"}
CASES = {
    "by uuid": ([entry(GPU, A, B, nvidia=f"{A},{B}")], {}, {A, B}),
    "by index": ([entry(GPU, B, nvidia="1")], {}, {B}),
    "by CDI": ([entry(GPU, B, nvidia="void")], {}, {B}),
    "by mounts": ([entry(GPU, B, nvidia="/var/run/nvidia-container-devices")], {}, {B}),
    "replicas": ([entry(f"{GPU}.shared", f"{A}::0", f"{A}::13")], {}, {A}),
    "a renamed resource": ([entry("nvidia.com/a100", B, nvidia=B)], {}, {B}),
    "MIG": ([entry(MIG, "MIG-b", nvidia="MIG-b")], {}, {"MIG-b"}),
    "replicas of MIG": ([entry(GPU, "MIG-a::2")], {}, {"MIG-a"}),
    "MIG by index": ([entry(MIG, "MIG-b", nvidia="2:1")], {}, {C}),
    "MIG on an old driver": ([entry(MIG, f"MIG-{C}/7/0")], {}, {C}),
    "HAMi": ([entry(GPU, f"{A}-7", nvidia=B)], {}, {B}),
    "HAMi by CDI": ([entry(GPU, f"{A}-7")], HAMI, {A, B}),
    "a forged annotation": ([entry(GPU, A, nvidia=A)], HAMI, {A}),
    "Volcano's three resources": (
        [
            entry("volcano.sh/vgpu-number", f"{A}-0", nvidia=C),
            entry("volcano.sh/vgpu-memory", f"{B}-memory-1"),
        ],
        {},
        {C},
    ),
    "a GPU that is gone": ([entry(GPU, A, LOST, nvidia=f"{A},{LOST}")], {}, {A}),
    "all": ([entry(GPU, A, nvidia="all")], {}, {A, B, C}),
    "unknown ids": ([entry(GPU, "nvidia0")], {}, {A, B, C}),
    "no card": ([entry("nvidia.com/hostdev", "0"), entry("rdma/hca", "1")], HAMI, set()),
    "MindCluster": ([entry(NPU, NPU_IDS[0], ascend="2")], {}, {NPU_IDS[2]}),
    "MindCluster without its runtime": (
        [entry(NPU, NPU_IDS[0])],
        {"huawei.com/AscendReal": NPU_IDS[2]},
        {NPU_IDS[0], NPU_IDS[2]},
    ),
    "a range": ([entry(NPU, NPU_IDS[0], ascend="0-1")], {}, set(NPU_IDS)),
    "a static vNPU": ([entry(f"{NPU}-5c.1cpu.16g", VNPU, ascend="116")], {}, {VNPU}),
    "a vNPU on demand": (
        [entry("huawei.com/npu-core", "npu-core-9", ascend="1")],
        {},
        {NPU_IDS[1]},
    ),
    "vNPU's slots": ([entry("huawei.com/vnpu-number", f"{DIE}2-5")], {}, {NPU_IDS[2]}),
}


@pytest.mark.parametrize(("entries", "annotations", "expected"), CASES.values(), ids=CASES)
def test_the_chips_of_another_plugins_container(entries, annotations, expected):
    spellings = [Spellings.of(each, PARTS) for each in (GPUS, NPUS)]
    assert {chip for each in spellings for chip in each.given(entries, annotations)} == expected


def test_a_mig_instance_stays_its_pods_until_kubelet_has_removed_that(tmp_path):
    cards = NodeCards([SimpleNamespace(inventory=GPUS)], 20)
    offers = Offers(SimpleNamespace(state_dir=tmp_path), cards, Ledger(tmp_path / "ledger"))
    offers.surveys[C] = Survey(divided=True, static=tuple(PARTS[:2]))
    cards.follow(offers.refresh)
    inheritance = Inheritance(cards, offers, {}, KubeletRecords(tmp_path))
    (directory := tmp_path / "pods/old").mkdir(parents=True)

    inheritance.read(Checkpoint([entry(MIG, "MIG-a"), entry(GPU, A, uid="ended")], {}))
    assert offers.barred() == inheritance.left_to_kubelet() == {"MIG-a"}
    assert inheritance.pods_on(GPUS.chips[2]) == {"old"}
    assert inheritance.has_container_with(MIG, frozenset(["MIG-a"]))
    assert not inheritance.has_container_with(GPU, frozenset([A]))
    cards.set_fault(GPUS.chips[2], Fault(code="lost", meaning="it is gone"))
    assert not inheritance.left_to_kubelet()
    cards.set_fault(GPUS.chips[2], None)

    inheritance.read(Checkpoint([], {}))  # It was deleted by force.
    assert (offers.barred(), inheritance.left_to_kubelet()) == ({"MIG-a"}, set())
    directory.rmdir()
    inheritance.review()
    assert not offers.barred()


def test_no_reply_of_another_plugin_hides_the_checkpoint(tmp_path):
    replies = (None, "", base64.b64encode(b"\n\x06\n\x01A\x12\x01\xff").decode())
    stored = {"PodUID": "u", "ContainerName": "c", "ResourceName": GPU, "DeviceIDs": {"-1": [A]}}
    data = {"Data": {"PodDeviceEntries": [stored | {"AllocResp": each} for each in replies]}}
    (tmp_path / "kubelet_internal_checkpoint").write_text(json.dumps(data))
    entries = KubeletRecords(tmp_path, tmp_path).checkpoint().entries
    assert [each.ids for each in entries] == [{A}] * 3


def test_kubelets_sockets_do_not_follow_its_root_dir(tmp_path):
    (tmp_path / "data/pods").mkdir(parents=True)
    places = {"host_root": tmp_path, "kubelet_dir": tmp_path / "data"}
    settings = Settings(
        node="n", kubeconfig=None, cce_names=False, slices_per_card=1, driver_files=(), **places
    )
    assert settings.plugins_dir == tmp_path / "var/lib/kubelet/device-plugins"
    (mounted := tmp_path / "data/device-plugins").mkdir()
    assert settings.plugins_dir == mounted


@pytest.mark.parametrize("flag", [b"--root-dir=/data", b"--root-dir\0/data/"])
def test_kubelets_root_dir_is_found_without_being_told(tmp_path, flag):
    places = {"host_root": tmp_path, "kubelet_dir": tmp_path / "var/lib/kubelet"}
    settings = Settings(
        node="n", kubeconfig=None, cce_names=False, slices_per_card=1, driver_files=(), **places
    )
    (tmp_path / "data/pods").mkdir(parents=True)
    (process := tmp_path / "proc/7").mkdir(parents=True)
    (process / "cmdline").write_bytes(b"kubelet\0" + flag + b"\0--v=2\0")
    (process / "comm").write_text("another\n")
    assert find_root(settings) == settings.kubelet_dir
    (process / "comm").write_text("kubelet\n")
    assert find_root(settings) == tmp_path / "data"


class Host:
    def __init__(self, directory):
        self.directory, self.now = directory, 0
        self.plugins = directory / "device-plugins"
        self.plugins.mkdir()
        self.start_agent()

    def start_agent(self):
        kubelet, notes = KubeletRecords(self.directory), self.directory / "rivals.json"
        self.rivals = Rivals(kubelet, [Vendor.NVIDIA], notes, lambda: self.now)

    def rivals_after(self, seconds):
        self.now += seconds
        return set(self.rivals.look())


@pytest.fixture
def host(tmp_path_factory):
    return Host(tmp_path_factory.mktemp("k"))  # A socket's path is short.


LISTENER = """
import socket, sys
(server := socket.socket(socket.AF_UNIX)).bind(sys.argv[1])
server.listen()
print(flush=True)
input()
"""


def plugin(path):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    process = subprocess.Popen([sys.executable, "-IS", "-c", LISTENER, path], **pipes)
    process.stdout.readline()
    return process


@pytest.mark.parametrize(
    "name", ["rdma.sock", "nvidia.com_hostdev.sock", "kubexpu-gpu.sock", "Ascend910.sock"]
)
def test_a_plugin_for_something_else_is_no_rival(host, name):
    with plugin(host.plugins / name) as process:
        assert not host.rivals_after(0)
        process.kill()


def test_a_socket_whose_plugin_has_died_is_no_rival(host):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(host.plugins / "nvidia-gpu.sock"))
    assert not host.rivals_after(0)


def test_a_plugin_counts_while_kubelet_has_deleted_its_socket(host):
    with plugin(path := host.plugins / "nvidia-gpu.sock") as process:
        assert host.rivals_after(0) == {path.name}
        path.unlink()
        assert host.rivals_after(3600) == {path.name}
        process.kill()
    assert host.rivals_after(GRACE_SECONDS - 1) == {path.name}
    assert not host.rivals_after(1)


def test_after_a_reboot_the_agent_waits_for_a_plugin_whose_pod_is_there(host):
    stored = '{"version":1,"sockets":{"nvidia-gpu.sock":{"vendor":"nvidia","pod_uid":"u"}}}'
    (host.directory / "rivals.json").write_text(stored)
    (directory := host.directory / "pods/u").mkdir(parents=True)
    host.start_agent()
    assert host.rivals_after(3600) == {"nvidia-gpu.sock"}
    directory.rmdir()
    assert not host.rivals_after(GRACE_SECONDS)
    host.start_agent()
    assert not host.rivals_after(0)
