import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from kubexpu.model.chips import Vendor
from kubexpu.vendors.ascend.families import Family
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.labels import label_value, valid_labels
from kubexpu.vendors.profiles import Hardware, Profile, Row, first_match, load_profile, row_labels


def identify(host, vendor, **facts):
    profile = load_profile(host, vendor, Profile[Family if vendor == Vendor.ASCEND else Row])
    hardware = Hardware(**facts)
    family = first_match(profile.family, hardware)
    server = first_match(profile.server, structs.replace(hardware, family=family.name))
    return family.name, server.name


@pytest.mark.parametrize(
    ("chip_name", "board_id", "mainboard_id", "chips", "family", "server"),
    [
        ("310", 0x01, None, 4, "310", "310"),
        ("310B4", None, None, 1, "310b", "310b"),
        ("310P3", 0x64, None, 2, "310p", "310p"),
        ("310P3", 0x97, None, 8, "310p", "310p-duo"),
        ("910ProB", 0x28, None, 8, "910", "910"),
        ("910B", 0x02, None, 8, "910", "910"),
        ("910A", 0x02, None, 7, "910", "910"),
        ("910A", 0x02, None, 4, "910", "910-half"),
        ("910A", 0x01, None, 2, "910", "910-cards"),
        ("910B3", 0x30, None, 8, "910b", "910b"),
        ("910B4-1", 0x28, None, 4, "910b", "910b-inference-cards"),
        ("910B2C", 0x51, None, 8, "910b", "910b-box16"),
        ("910B2C", None, None, 15, "910b", "910b-box16"),
        ("Ascend910", 0xB1, 0x18, 16, "910c", "910c-super-pod"),
        ("Ascend910", None, None, 14, "910c", "910c"),
        ("Ascend910", 0xD1, 0x1C, 8, "910c", "910c-8-super-pod"),
        ("9392", 0xB0, None, 8, "910c", "910c-8"),
        ("Ascend990X", 0x28, None, 8, "generic", "generic"),
    ],
)
def test_ascend_hardware(host, chip_name, board_id, mainboard_id, chips, family, server):
    facts = {"board_id": board_id, "mainboard_id": mainboard_id, "chips": chips}
    assert identify(host, Vendor.ASCEND, chip_name=chip_name, **facts) == (family, server)


@pytest.mark.parametrize(
    ("chip_name", "capability", "family", "server"),
    [
        ("NVIDIA A100-SXM4-80GB", "8.0", "ampere", "a100"),
        ("A100-PCIE-40GB", "8.0", "ampere", "a100"),
        ("NVIDIA A100 80GB PCIe", "8.0", "ampere", "a100"),
        ("NVIDIA RTX A1000", "8.6", "ampere", "generic"),
        ("Tesla V100S-PCIE-32GB", "7.0", "volta", "v100"),
        ("Tesla T4", "7.5", "turing", "generic"),
        ("NVIDIA L4", "8.9", "ada-lovelace", "generic"),
        ("NVIDIA B200", "10.0", "blackwell", "generic"),
        ("NVIDIA Z1", "", "undefined", "generic"),
    ],
)
def test_nvidia_hardware(host, chip_name, capability, family, server):
    found = identify(host, Vendor.NVIDIA, chip_name=chip_name, capability=capability)
    assert found == (family, server)


def test_an_operators_rows_come_before_the_built_in_ones(host, put):
    put(
        "/etc/kubexpu/profiles/ascend.toml",
        '\ufeffformat = 1\r\n[[server]]\r\nname = "ours"\r\nwhen = [{ family = "910b" }]\r\n',
    )
    assert identify(host, Vendor.ASCEND, chip_name="910B3") == ("910b", "ours")
    assert identify(host, Vendor.ASCEND, chip_name="310") == ("310", "310")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format = 2", "format"),
        ("format = 1\n[[server]", "line 2"),
        ('format = 1\nserver = [{ name = "x", lables = {} }]', "lables"),
        ('format = 1\nserver = [{ name = "x", when = [{ chip_name = "(" }] }]', "regular expr"),
        ('format = 1\nfamily = [{ name = "x", resource = "a/b" }]', "reserve_mib"),
    ],
)
def test_a_faulty_profile_is_refused_with_its_name_and_fault(host, put, text, cause):
    put("/etc/kubexpu/profiles/ascend.toml", text)
    with pytest.raises(DriverError, match=rf"/etc/kubexpu/profiles/ascend\.toml .*{cause}"):
        identify(host, Vendor.ASCEND, chip_name="310")


def test_a_label_is_left_out_when_the_driver_does_not_report_its_value():
    row = Row(name="x", labels={"cores": "c-$ai_cores", "name": "n-$chip_name"})
    labels = row_labels([row], {"ai_cores": 0, "chip_name": "310"})
    assert valid_labels(labels) == {"name": "n-310"}


def test_labels_are_cleaned_as_gpu_feature_discovery_does():
    assert label_value("Standard PC  (i440FX + PIIX, 1996)") == "Standard-PC-i440FX-PIIX-1996"


@given(st.text() | st.text("a-_. ", min_size=60))
def test_any_text_becomes_a_valid_label_value(text):
    assert re.fullmatch(r"([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?", label_value(text))
