"""What the vendors' sources and headers say that their drivers do, and the answer to each."""

import ctypes
import os
from types import SimpleNamespace

import pynvml
import pytest
from simcard.rig import MIB, Host, background, isolated, needs_root
from simcard.runtimes import Cuda, allocate

from kubexpu.model.edits import DeviceNode
from kubexpu.sandbox import cards
from kubexpu.vendors.ascend.dcmi import Address, Dcmi
from kubexpu.vendors.ascend.health import AscendHealth
from kubexpu.vendors.ascend.installation import manager_node
from kubexpu.vendors.ascend.resets import plan_reset
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.faults import NO_CONTACT, Reading
from kubexpu.vendors.nvidia.nodes import common_nodes

NPU = SimpleNamespace(address=Address(0, 0), memory_mib={"hbm": 65536})
INNER_ERROR = -8005


def dcmi_with(**calls):
    """For states that no simulated chip gets into. A number is a call that returns it."""
    functions = {
        f"dcmi_{name}": call if callable(call) else lambda *_, code=call: code
        for name, call in {"init": 0, **calls}.items()
    }
    return Dcmi(SimpleNamespace(**functions))


def examine(healths, codes_return):
    def health(_card, _chip, output):
        ctypes.cast(output, ctypes.POINTER(ctypes.c_uint))[0] = healths.pop(0)
        return 0

    dcmi = dcmi_with(get_device_health=health, get_device_errorcode_v2=codes_return)
    return AscendHealth(dcmi).examine(NPU)


@pytest.mark.parametrize(
    ("healths", "codes_return", "reading"),
    [
        ([3, 3], 0, NO_CONTACT),
        ([3, 3], INNER_ERROR, NO_CONTACT),
        ([0, 0xFFFFFFFF], INNER_ERROR, NO_CONTACT),
        ([3, 0], 0, Reading()),  # It recovered between the questions.
    ],
)
def test_a_critical_chip_without_codes_is_lost(healths, codes_return, reading):
    assert examine(healths, codes_return) == reading


def test_a_sound_chip_is_not_blamed_for_codes_that_cannot_be_read():
    with pytest.raises(DriverError, match="dcmi_get_device_errorcode_v2 returned -8005"):
        examine([0, 0], INNER_ERROR)


def test_a_container_that_may_not_reset_out_of_band_says_what_to_do():
    dcmi = dcmi_with(set_device_reset=-8015, pre_reset_soc=-8002)
    chip = SimpleNamespace(index=0)
    plan = plan_reset(dcmi, {0: NPU}, [chip], chip, paired_dies=False)
    with pytest.raises(DriverError, match=r"the reset failed, and .* on the physical host"):
        plan.perform()


@isolated
def test_a_duo_card_is_reset_only_through_its_first_chip(tmp_path):
    host = Host(tmp_path, "310p")
    (driver,) = find_drivers(host.root)
    dcmi = host.library("libdcmi.so")
    assert dcmi.dcmi_init() == 0
    assert dcmi.dcmi_set_device_reset(0, 1, 1) == dcmi.dcmi_pre_reset_soc(0, 1) == -8255
    cards.inject_fault(host.state, 1, "lost")
    count, codes = ctypes.c_int(), (ctypes.c_uint * 1)()
    assert dcmi.dcmi_get_device_errorcode_v2(0, 1, ctypes.byref(count), codes, 1) == INNER_ERROR
    driver.plan_reset(second := driver.inventory.chips[1]).perform()
    assert driver.examine(second).answered


@needs_root
def test_a_310b_gives_containers_its_second_manager_node(host, tmp_path):
    (tmp_path / "dev").mkdir()
    for minor, name in enumerate(("davinci_manager", "davinci_manager_docker")):
        os.mknod(tmp_path / "dev" / name, 0o020600, os.makedev(120, minor))
        assert manager_node(host) == DeviceNode("/dev/davinci_manager", 120, minor)


@pytest.mark.parametrize("main", ["nvidia", "nvidia-frontend"])
@isolated
def test_gpus_are_given_though_nothing_on_the_host_has_made_their_nodes(tmp_path, main):
    host = Host(tmp_path, "a100")
    (driver,) = find_drivers(host.root)
    chip = driver.inventory.chips[0]
    path = driver.edits([chip]).devices[0].path
    for node in filter(lambda each: each.is_file(), (host.root / "dev").glob("nvidia*")):
        node.unlink()
    (host.root / "proc").mkdir(exist_ok=True)
    (host.root / "proc/devices").write_text(f"Character devices:\n195 {main}\n511 nvidia-uvm\n")
    assert set(driver.edits([chip]).devices) == {
        DeviceNode(path, 195, int(path.removeprefix("/dev/nvidia"))),
        DeviceNode("/dev/nvidiactl", 195, 255),
        DeviceNode("/dev/nvidia-uvm", 511, 0),
        DeviceNode("/dev/nvidia-uvm-tools", 511, 1),
    }


def test_without_the_kernel_module_no_node_is_made_up(host):
    with pytest.raises(DriverError, match=r"/dev/nvidiactl: .* kernel modules"):
        common_nodes(host)


@isolated
def test_a_mig_instance_is_read_while_another_gpu_is_lost(tmp_path):
    host = Host(tmp_path, "a100")
    (driver,) = find_drivers(host.root)
    cutter, chip = driver.partitioner, driver.inventory.chips[0]
    cutter.prepare(chip)
    instance = cutter.create(chip, "1g.10gb")
    before = cutter.usage(instance)
    cards.inject_fault(host.state, 5, "lost")
    assert before.memory_used_mib is not None
    assert cutter.usage(instance) == before


@isolated
def test_processes_are_listed_by_a_driver_from_before_510(tmp_path, monkeypatch):
    def absent(_handle):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)

    for kind in ("Compute", "Graphics"):
        monkeypatch.setattr(pynvml, f"nvmlDeviceGet{kind}RunningProcesses_v3", absent)
    host = Host(tmp_path, "v100")
    with background(lambda: allocate(Cuda(host), 100 * MIB)) as (pid, _):
        (driver,) = find_drivers(host.root)
        assert driver.process_memory(driver.inventory.chips[0]) == {pid: (100 + 306) * MIB}
