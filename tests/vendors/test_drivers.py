"""The drivers, on simulated servers."""

import platform
import subprocess
import sys
import textwrap
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace
from servers import HYBRID_MESH, topology_of

from kubexpu.model.chips import Inventory, Vendor
from kubexpu.model.edits import ContainerEdits
from kubexpu.sandbox import cards
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.survey import Survey

LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu"


class Report(msgspec.Struct):
    """Edits and visibility are for the first two chips, device files for the first."""

    inventory: Inventory
    labels: dict[str, str]
    edits: ContainerEdits
    device_files: list[str]
    visibility: dict[str, str]


class Host:
    def __init__(self, directory):
        self.directory = directory
        self.root = directory / "root"

    def install(self, model):
        state = self.directory / model
        cards.install(cards.server(model), self.root, state, seed=model, plain=True)
        return state

    def discover(self, *options):
        script = Path(__file__).with_name("describe_host.py")
        result = subprocess.run([sys.executable, script, self.root, *options], capture_output=True)
        self.log = result.stderr.decode()
        assert result.returncode == 0, self.log
        return msgspec.json.decode(result.stdout, type=list[Report])

    def describe(self, model, *options):
        self.state = self.install(model)
        (report,) = self.discover(*options)
        return report


@pytest.fixture
def server(tmp_path):
    return Host(tmp_path)


def test_a_host_with_no_driver_has_no_vendors_and_no_complaints(tmp_path, caplog):
    assert find_drivers(tmp_path) == []
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("model", "count", "name", "kinds", "memory_mib", "profile", "labels"),
    [
        (
            *("310", 8, "Ascend310", ("Ascend310",), 5120, "310"),
            {"accelerator": "huawei-Ascend310", "accelerator/huawei-npu": "ascend-310"},
        ),
        (
            *("310p", 8, "Ascend310P", ("Ascend310P",), 42230, "310p-duo"),
            {"servertype": "Ascend310P-8", "infer-card-type": "card-300i-duo"},
        ),
        (
            *("910", 8, "Ascend910", ("Ascend910", "Ascend910A"), 29696),
            "910",
            {"servertype": "Ascend910-32", "accelerator-type": "module"},
        ),
        (
            *("910b", 8, "Ascend910", ("Ascend910", "Ascend910B", "Ascend910B3"), 20 * 3072),
            "910b",
            {
                "accelerator": "huawei-Ascend910",
                "accelerator-type": "module-910b-8",
                "servertype": "Ascend910B-20",
                "node.kubernetes.io/npu.chip.name": "910B3",
                "mind-cluster/npu-chip-memory": "64G",
                "huawei.com/driver.version": "25.5.0",
                "huawei.com/vnpu": "ready",
                "workerselector": "dls-worker-node",
            },
        ),
        (
            *("910b-box16", 16, "Ascend910", ("Ascend910", "Ascend910B", "Ascend910B2C"), 61440),
            "910b-box16",
            {"accelerator-type": "module-910b-16"},
        ),
        (
            *("910c", 16, "Ascend910", ("Ascend910", "Ascend910C"), 61440),
            "910c-super-pod",
            {"accelerator": "huawei-Ascend910", "accelerator-type": "module-a3-16-super-pod"},
        ),
    ],
)
def test_ascend_servers(server, model, count, name, kinds, memory_mib, profile, labels):
    report = server.describe(model)
    chips = report.inventory.chips
    assert [chip.id for chip in chips] == [f"{name}-{index}" for index in range(count)]
    assert (chips[0].kinds, chips[0].memory_mib) == (kinds, memory_mib)
    assert len({chip.uuid for chip in chips}) == count
    assert report.inventory.resource == f"huawei.com/{name}"
    assert (report.inventory.server, report.inventory.topology) == (profile, topology_of(profile))
    assert labels.items() <= report.labels.items()
    assert server.log == ""


@pytest.mark.parametrize("model", ["910b", "v100"])
def test_uuids_and_numa_nodes_are_the_servers_own(server, model):
    chips = server.describe(model).inventory.chips
    assert [chip.uuid for chip in chips] == [chip.uuid for chip in cards.accounts(server.state)]
    assert [chip.numa for chip in chips] == [chip.numa for chip in cards.server(model).chips]


@pytest.mark.parametrize(
    ("model", "first_rows"),
    [
        ("v100", HYBRID_MESH.links),
        ("a100", ((), (1250,), (1220, 1220), (1220, 1220, 1250), (1210, 1210, 1210, 1210))),
        ("2080ti", ((), (20,), (10, 10), (10, 10, 20))),
    ],
)
def test_links_between_gpus(server, model, first_rows):
    inventory = server.describe(model).inventory
    assert len(inventory.topology.links) == len(inventory.chips)
    assert inventory.topology.links[: len(first_rows)] == first_rows
    assert server.log == ""


@pytest.mark.parametrize(("model", "name"), [("310", "ascend-310"), ("910b", "ascend-1980")])
def test_cce_names(server, model, name):
    assert server.describe(model, "cce").inventory.resource == f"huawei.com/{name}"


def test_the_labels_of_gpu_feature_discovery(server):
    report = server.describe("2080ti")
    expected = {
        "gpu.compute.major": "7",
        "gpu.compute.minor": "5",
        "gpu.count": "4",
        "gpu.family": "turing",
        "gpu.machine": "SYS-7049GP-TRT",
        "gpu.memory": "11019",
        "gpu.present": "true",
        "gpu.product": "NVIDIA-GeForce-RTX-2080-Ti",
        "gpu.mode": "graphics",
        "cuda.driver-version.revision": "01",
        "cuda.runtime-version.full": "12.2",
        "mig.capable": "false",
    }
    assert {key: report.labels[f"nvidia.com/{key}"] for key in expected} == expected
    assert report.labels["accelerator"] == "nvidia-geforce-rtx-2080-ti"


def test_a_gpu_offers_its_memory_less_the_drivers_reserve(server):
    report = server.describe("a100")
    chip = report.inventory.chips[0]
    assert chip.memory_mib == 81920 - cards.server("a100").chips[0].reserved_mib
    assert chip.id == chip.uuid
    assert report.labels["accelerator"] == "nvidia-tesla-a100"


def test_gpus_are_given_by_minor_with_the_libraries_under_their_sonames(server):
    report = server.describe("v100")
    assert [device.path.removeprefix("/dev/") for device in report.edits.devices] == [
        *("nvidia4", "nvidia5", "nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset")
    ]
    files = {file.container_path: file.host_path for file in report.edits.files}
    assert files[f"{LIBRARIES}/libnvidia-ml.so.1"] == f"{LIBRARIES}/libnvidia-ml.so.550.107.02"
    assert report.edits.library_dirs == (LIBRARIES,)
    assert report.edits.env == {"NVIDIA_VISIBLE_DEVICES": "void"}
    assert report.device_files == [str(server.root / "dev/nvidia4")]


def test_ascend_chips_are_given_with_the_drivers_files(server):
    report = server.describe("910c")
    assert [device.path.removeprefix("/dev/") for device in report.edits.devices] == [
        *("davinci0", "davinci1", "davinci_manager", "devmm_svm", "hisi_hdc")
    ]
    files = {file.host_path for file in report.edits.files}
    assert {"/usr/local/dcmi", "/etc/hccn.conf", "/usr/local/Ascend/driver/version.info"} < files
    assert "/usr/local/Ascend/driver/lib64/driver" in report.edits.library_dirs
    assert report.edits.env == {"ASCEND_VISIBLE_DEVICES": "0,1"}
    assert report.visibility == {"ASCEND_RT_VISIBLE_DEVICES": "0,1"}


def test_physical_ids_name_chips_and_logic_ids_narrow_a_process(server):
    server.install("910b")
    (server.root / "dev/davinci0").unlink()
    (report,) = server.discover()
    assert report.inventory.chips[0].id == "Ascend910-1"
    assert report.edits.env == {"ASCEND_VISIBLE_DEVICES": "1,2"}
    assert report.visibility == {"ASCEND_RT_VISIBLE_DEVICES": "0,1"}


@pytest.mark.parametrize(("model", "shared"), [("910b", [0]), ("910c", [0, 1])])
def test_sharing_is_turned_on_for_the_chip_and_no_further_than_its_card(server, model, shared):
    server.describe(model, "share")
    assert [chip.index for chip in cards.accounts(server.state) if chip.share_enabled] == shared


@pytest.mark.parametrize("model", ["910", "a100"])
def test_a_lost_chip_is_logged_and_hides_no_other(server, model):
    cards.inject_fault(server.install(model), 2, "lost")
    (report,) = server.discover()
    assert [chip.index for chip in report.inventory.chips] == [0, 1, 3, 4, 5, 6, 7]
    assert report.inventory.server == model
    assert "left out" in server.log


def test_both_vendors_are_found_and_a_broken_one_does_not_hide_the_other(server):
    server.install("a100")
    server.install("310")
    assert [report.inventory.vendor for report in server.discover()] == ["nvidia", "ascend"]
    library = (server.root / LIBRARIES[1:] / "libnvidia-ml.so.1").resolve()
    library.unlink()
    library.write_text("")
    assert [report.inventory.vendor for report in server.discover()] == ["ascend"]
    assert "NVIDIA driver is installed but unusable" in server.log
    assert "file too short" in server.log


def test_a_driver_that_cannot_open_its_devices_says_what_to_check(server):
    server.install("910b")
    (server.root / "dev/davinci_manager").unlink()
    assert server.discover() == []
    assert "-8005" in server.log
    assert "HwHiAiUser" in server.log


def test_a_refusal_to_share_names_the_chip_and_the_cause(server):
    state = server.install("910b")
    script = textwrap.dedent(f"""
        from pathlib import Path
        from kubexpu.sandbox import cards
        from kubexpu.vendors.discovery import find_drivers
        (driver,) = find_drivers(Path({str(server.root)!r}))
        cards.inject_fault(Path({str(state)!r}), 3, "lost")
        driver.enable_sharing(driver.inventory.chips[3])
    """)
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    message = "DriverError: cannot turn on device sharing for Ascend910-3: dcmi_"
    assert message in result.stderr
    assert "returned -8012: the chip is not ready yet" in result.stderr


def test_a_driver_in_gpu_operators_container_is_found_and_mounted_in_the_usual_places(server):
    usual = server.describe("a100")
    contained = server.root / "run/nvidia/driver"
    contained.mkdir(parents=True)
    (server.root / "usr").rename(contained / "usr")
    (found,) = server.discover()
    assert Survey(server.root).editions().keys() == {Vendor.NVIDIA}
    assert (found.inventory, found.labels) == (usual.inventory, usual.labels)
    assert replace(found.edits, files=usual.edits.files) == usual.edits
    sources = {file.container_path: file.host_path for file in found.edits.files}
    assert sources.keys() == {file.container_path for file in usual.edits.files}
    assert sources["/usr/bin/nvidia-smi"] == "/run/nvidia/driver/usr/bin/nvidia-smi"
    assert all((server.root / path[1:]).exists() for path in sources.values())
