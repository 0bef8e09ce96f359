"""Resets, reboots, upgrades of the driver, and chips that come late."""

from ctypes import byref, c_int

import pytest
from simcard.rig import isolated, scratch, wait_until
from simcard.runtimes import Cann

from kubexpu.errors import UsageError
from kubexpu.sandbox import cards

OUT_OF_BAND, IN_BAND = 0, 1


def open_dcmi(host):
    dcmi = host.library("libdcmi.so")
    assert dcmi.dcmi_init() == 0
    return dcmi


def wait_for_boot(dcmi):
    wait_until(lambda: dcmi.get("dcmi_get_device_boot_status", 0, 0, ...) == 16)


@pytest.mark.parametrize(
    ("model", "card", "taken"),
    [
        ("310", 5, [4]),
        ("310p", 96, [2, 3]),
        ("910", 5, [4, 5, 6, 7]),
        ("910b", 5, list(range(8))),
        ("910c", 3, [4, 5, 6, 7]),
    ],
)
def test_a_reset_takes_other_chips_with_it(make_host, model, card, taken):
    host = make_host(model)
    result = host.run("npu-smi", "set", "-t", "reset", "-i", str(card), "-c", "0", input="Y")
    assert result.returncode == 0
    assert [chip.index for chip in cards.accounts(host.state) if chip.resets] == taken


@isolated
def test_a_reset_spares_only_the_tenants_of_the_chip_that_is_named(make_host):
    host = make_host("910b")
    dcmi = open_dcmi(host)
    assert dcmi.dcmi_set_device_share_enable(0, 0, 1) == 0
    runtime = Cann(host)
    assert dcmi.dcmi_set_device_reset(0, 0, IN_BAND) == -8020
    assert dcmi.dcmi_set_device_reset(1, 0, IN_BAND) == 0
    wait_for_boot(dcmi)
    assert runtime.try_allocate(1)[0] == 507010
    assert not cards.accounts(host.state)[0].share_enabled


@isolated
def test_a_lost_chip_needs_a_reset_out_of_band_which_mends_no_broken_hardware(make_host):
    host = make_host("910b")
    dcmi = open_dcmi(host)
    for code in ("80E18005", "80E3A201", "lost"):
        cards.inject_fault(host.state, 0, code)
    assert [dcmi.dcmi_set_device_reset(0, 0, way) for way in (IN_BAND, OUT_OF_BAND)] == [-8015] * 2
    assert dcmi.dcmi_pre_reset_soc(0, 0) == dcmi.dcmi_set_device_reset(0, 0, OUT_OF_BAND) == 0
    assert dcmi.dcmi_get_device_health(0, 0, scratch()) == -8012
    assert dcmi.dcmi_rescan_soc(0, 0) == 0
    wait_for_boot(dcmi)
    count = c_int()
    code = dcmi.get("dcmi_get_device_errorcode_v2", 0, 0, byref(count), ..., 2)
    assert (count.value, code) == (1, 0x80E3A201)


@pytest.mark.parametrize("kept", [False, True])
@isolated
def test_a_reboot_heals_and_turns_sharing_off_unless_it_is_kept(make_host, kept):
    host = make_host("910b")
    dcmi = open_dcmi(host)
    assert dcmi.dcmi_set_device_share_enable(0, 0, 1) == 0
    assert dcmi.dcmi_set_device_share_config_recover_mode(int(kept)) == 0
    cards.inject_fault(host.state, 0, "lost")
    cards.reboot(host.state)
    assert dcmi.get("dcmi_get_device_health", 0, 0, ...) == 0
    assert cards.accounts(host.state)[0].share_enabled == kept


def test_a_910b_shares_once_it_runs_driver_25_5(make_host):
    host = make_host("910b@25.3.rc1")
    share = ("npu-smi", "set", "-t", "device-share", "-i", "0", "-d", "1")
    cards.upgrade_driver(host.server, host.root, host.state, "25.5.0")
    assert "25.5.0" in (host.root / "usr/local/Ascend/driver/version.info").read_text()
    assert "not support" in host.run(*share, input="Y").stdout
    cards.reboot(host.state)
    assert host.run(*share, input="Y").returncode == 0
    with pytest.raises(UsageError, match="'new' is not a driver's version"):
        cards.server("910b@new")


@isolated
def test_nvml_fails_while_library_and_kernel_differ(make_host):
    host = make_host("a100")
    old = host.library("libnvidia-ml.so.1")
    assert old.nvmlInit_v2() == 0
    cards.upgrade_driver(host.server, host.root, host.state, "590.44.01")
    assert not list(host.root.rglob("*.580.*"))
    assert "Driver/library version mismatch" in host.run("nvidia-smi").stdout
    assert old.nvmlDeviceGetCount_v2(scratch()) == 0
    cards.load_driver(host.state)
    assert "Driver Version: 590.44.01" in host.output("nvidia-smi")
    assert old.nvmlDeviceGetCount_v2(scratch()) == 18


@isolated
def test_a_late_chip_is_listed_only_by_a_new_start(make_host):
    host = make_host("910b")
    cards.set_present(host.state, 3, present=False)
    dcmi = open_dcmi(host)
    cards.set_present(host.state, 3, present=True)
    assert dcmi.get("dcmi_get_card_list", ..., scratch(), 64) == 7
    assert open_dcmi(host).get("dcmi_get_card_list", ..., scratch(), 64) == 8
