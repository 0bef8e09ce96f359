import json
import subprocess
import sys

import pytest

from inspection.tables import BRIDGED_PAIRS, MAPPING, PAIRED_DIES, matrix
from kubexpu.errors import KubexpuError, UsageError
from kubexpu.model.chips import Vendor
from kubexpu.model.topology import Topology
from kubexpu.sandbox import cards
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.profile_file import ProfileFile
from kubexpu.vendors.profiles import Profile, Row, load_profile

DESCRIBE = """
import msgspec, pathlib, sys
from kubexpu.vendors.discovery import find_drivers
(driver,) = find_drivers(pathlib.Path(sys.argv[1]))
print(msgspec.json.encode([driver.inventory, driver.labels()]).decode())
"""


@pytest.fixture
def server_from(inspect, tmp_path):
    def server_from(pasted, vendor, *options):
        path = tmp_path / "written.toml"
        path.unlink(missing_ok=True)
        inspect(pasted, "--profile", str(path), *options)
        own = ProfileFile("written", path.read_bytes())
        return load_profile(HostFiles(tmp_path), Vendor(vendor), Profile[Row], own).server[0]

    return server_from


def test_nearer_chips_part_later_in_the_drawing(inspect):
    assert inspect(BRIDGED_PAIRS).stdout.splitlines() == [
        "SYS (across NUMA nodes)",
        "├─ NV12 (NVLink)",
        "│  ├─ GPU0  NUMA 0  CPUs 0-7,16-23  near NIC0",
        "│  └─ GPU1  NUMA 0  CPUs 0-7,16-23",
        "└─ NV12 (NVLink)",
        "   ├─ GPU2  NUMA 1  CPUs 8-15",
        "   └─ GPU3  NUMA 1  CPUs 8-15",
    ]


def test_in_a_mesh_each_chip_lists_its_links(inspect):
    chain = matrix("GPU", 3, lambda one, other: {1: "NV2", 2: "SYS", 3: "NV1"}[one + other])
    assert "├─ GPU1  NV2 to GPU0  NV1 to GPU2" in inspect(chain).stdout


def test_nvlinks_become_scores(server_from):
    server = server_from(BRIDGED_PAIRS, "nvidia", "--name", 'a "b"', "--chip-name", "NVIDIA A100")
    assert server.topology == Topology(links=((), (1220,), (10, 10), (10, 10, 1220)))
    assert (server.name, server.labels) == ('a "b"', {"accelerator": "nvidia-tesla-a100"})


@pytest.mark.parametrize(
    ("link", "topology"),
    [
        (lambda a, b: "HCCS", Topology()),
        (
            lambda a, b: "HCCS" if a // 2 == b // 2 else "SYS",
            Topology(group_size=2, group_name="HCCS group"),
        ),
        (
            lambda a, b: "SIO" if a // 2 == b // 2 else "HCCS_SW",
            Topology(group_size=2, group_name="card", counts=(1, 2, 4)),
        ),
        (
            lambda a, b: "HCCS" if a % 2 == b % 2 else "PHB",
            Topology(links=((), (30,), (200, 30), (30, 200, 30))),
        ),
    ],
)
def test_ascend_groups_become_rules_where_they_are_runs(server_from, link, topology):
    assert server_from(matrix("NPU", 4, link), "ascend").topology == topology


def test_the_chips_name_comes_from_the_same_paste(server_from):
    (when,) = server_from(MAPPING + matrix("NPU", 2, lambda *_: "PIX"), "ascend").when
    assert when.chip_name == "310P3"


@pytest.mark.parametrize(
    ("pasted", "message"),
    [
        (PAIRED_DIES, "needs the topology"),
        ("NPU4 NPU5\nNPU4 X HCCS\nNPU5 HCCS X\n", "numbered from 0"),
        (matrix("NPU", 2, lambda *_: "NA"), "NPU0 to NPU1 is not in the paste"),
        (matrix("NPU", 2, lambda *_: "WARP"), "WARP, a kind that is not known"),
    ],
    ids=range(4),
)
def test_a_profile_is_never_guessed(server_from, tmp_path, pasted, message):
    with pytest.raises(KubexpuError, match=message):
        server_from(pasted, "ascend")
    assert not [*tmp_path.iterdir()]


def test_an_existing_file_is_kept(inspect, tmp_path):
    (path := tmp_path / "mine.toml").write_text("mine")
    with pytest.raises(UsageError, match="exists"):
        inspect(BRIDGED_PAIRS, "--profile", str(path))
    assert path.read_text() == "mine"


@pytest.mark.parametrize("model", ["910", "910b-box16", "910c", "2080ti"])
def test_a_servers_own_output_gives_the_profile_that_it_has(inspect, tmp_path, model):
    server, root = cards.server(model), tmp_path / "root"
    cards.install(server, root, tmp_path / "state", seed=model, plain=True)
    libraries = {"LD_LIBRARY_PATH": ":".join(map(str, cards.library_dirs(server, root)))}
    commands = [[root / "usr/bin/nvidia-smi", "topo", "-m"]]
    if server.vendor is Vendor.ASCEND:
        tool = root / "usr/local/bin/npu-smi"
        commands = [[tool, "info"], [tool, "info", "-t", "topo"]]
    pasted = b"".join(subprocess.check_output(each, env=libraries) for each in commands)

    def describe():
        return json.loads(subprocess.check_output([sys.executable, "-c", DESCRIBE, root]))

    inventory, labels = describe()
    (profiles := root / "etc/kubexpu/profiles").mkdir(parents=True)
    if model == "910c":  # Only the board tells of a super pod, and no table shows the board.
        labels["accelerator-type"] = "module-a3-16"
    inspect(pasted, "--profile", str(profiles / f"{server.vendor}.toml"))
    assert describe() == [inventory | {"server": "inspected"}, labels]


def test_outside_samples_give_profiles(server_from, shared):
    groups = {
        sample.name: server_from(sample.read_bytes(), "ascend").topology.group_size
        for sample in sorted(shared.glob("samples/npu-smi/topo-*.txt"))
    }
    assert list(groups.values()) == [0, 8, 2]
    mesh = (shared / "samples/nvidia-topo/dgx1-hybrid-mesh-8-v100.txt").read_bytes()
    assert server_from(mesh, "nvidia").topology.links[4] == (210, 10, 10, 10)
