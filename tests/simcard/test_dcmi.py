import ctypes
import queue
import struct
import threading
from ctypes import byref, c_int

import pytest
from simcard.rig import isolated, scratch

from kubexpu.sandbox import cards

NOT_SUPPORTED = -8255


def start(host):
    dcmi = host.library("libdcmi.so")
    assert dcmi.dcmi_init() == 0
    return dcmi


def card_list(dcmi):
    ids = (c_int * 64)()
    count = dcmi.get("dcmi_get_card_list", ..., ids, 64)
    return ids[:count]


@pytest.mark.parametrize(
    ("model", "card_ids", "chips_per_card", "name", "pci_device"),
    [
        ("310", [2, 5], 4, "310", 0xD100),
        ("310p", [0, 96, 32768, 32896], 2, "310P3", 0xD500),
        ("910", list(range(8)), 1, "910A", 0xD801),
        ("910b", list(range(8)), 1, "910B3", 0xD802),
        ("910b-box16", list(range(16)), 1, "910B2C", 0xD802),
        ("910c", list(range(8)), 2, "Ascend910", 0xD803),
    ],
)
@isolated
def test_each_model_enumerates(make_host, model, card_ids, chips_per_card, name, pci_device):
    dcmi = start(make_host(model))
    assert card_list(dcmi) == card_ids
    card, info = card_ids[-1], scratch()
    assert dcmi.get("dcmi_get_device_num_in_card", card, ...) == chips_per_card
    assert dcmi.dcmi_get_device_chip_info(card, 0, info) == 0
    assert info[32:64].rstrip(b"\0") == name.encode()
    assert dcmi.dcmi_get_device_pcie_info_v2(card, 0, info) == 0
    assert struct.unpack_from("I4xI", info) == (0x19E5, pci_device)
    assert dcmi.get("dcmi_get_device_share_enable", card, 0, ...) == 0
    assert dcmi.dcmi_set_device_share_enable(card, 0, 1) == 0
    assert dcmi.get("dcmi_get_device_share_enable", card, 0, ...) == 1


@isolated
def test_calls_fail_before_init_and_without_a_state(make_host):
    host = make_host("910b")
    (host.root / "usr/local/Ascend/driver/lib64/driver/.simcard").unlink()
    dcmi = host.library("libdcmi.so")
    assert dcmi.dcmi_get_card_list(scratch(), scratch(), 64) == -8005
    assert dcmi.dcmi_init() == -8005


@isolated
def test_logic_ids_renumber_over_visible_chips(make_host):
    host = make_host("310p")
    host.keep_nodes("davinci3", "davinci6")
    dcmi = start(host)
    assert card_list(dcmi) == [96, 32896]
    assert dcmi.get("dcmi_get_device_logic_id", ..., 32896, 0) == 1
    assert dcmi.get("dcmi_get_device_phyid_from_logicid", 0, ...) == 3
    assert dcmi.dcmi_get_device_health(96, 0, scratch()) == -8007
    assert dcmi.dcmi_get_card_list(scratch(), scratch(), 1) == -8001


@isolated
def test_a_910b_has_hbm_with_a_reserve_and_no_ddr(make_host):
    dcmi = start(make_host("910b"))
    info = scratch()
    assert dcmi.dcmi_get_device_hbm_info(0, 0, info) == 0
    total, used = struct.unpack_from("Q8xQ", info)
    assert total == 65536
    assert 3000 < used < 4096
    assert dcmi.dcmi_get_device_memory_info_v3(0, 0, info) == NOT_SUPPORTED


@isolated
def test_sharing_is_set_for_both_chips_of_a_910c_card(make_host):
    host = make_host("910c")
    assert start(host).dcmi_set_device_share_enable(1, 0, 1) == 0
    assert [chip.index for chip in cards.accounts(host.state) if chip.share_enabled] == [2, 3]


@isolated
def test_a_fault_is_polled_and_announced_and_heals(make_host):
    class Filter(ctypes.Structure):
        _fields_ = (("words", ctypes.c_uint64 * 6),)

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def record(event):
        events.put(struct.unpack_from("8xIH4xBB", ctypes.string_at(event, 360)))

    host, events = make_host("910b"), queue.Queue()
    dcmi = start(host)
    assert dcmi.dcmi_subscribe_fault_event(-1, -1, Filter(), record) == 0

    cards.inject_fault(host.state, 5, "80E01801")
    assert events.get() == (0x80E01801, 5, 2, 1)
    codes = (ctypes.c_uint * 128)()
    assert codes[: dcmi.get("dcmi_get_device_errorcode_v2", 5, 0, ..., codes, 128)] == [0x80E01801]
    assert [dcmi.get("dcmi_get_device_health", card, 0, ...) for card in (4, 5)] == [0, 2]

    cards.inject_fault(host.state, 5, "clear")
    assert events.get() == (0x80E01801, 5, 2, 0)
    assert dcmi.get("dcmi_get_device_health", 5, 0, ...) == 0
    assert dcmi.dcmi_get_fault_event(5, 0, 0, Filter(), scratch()) == -8006


@isolated
def test_a_lost_or_hanging_chip_leaves_the_others_answering(make_host):
    host, health = make_host("910b"), c_int()
    dcmi = start(host)
    cards.inject_fault(host.state, 1, "lost")
    assert (dcmi.dcmi_get_device_health(1, 0, byref(health)), health.value) == (-8012, 4)

    # The call returns 0 only if it waits for the healing, since the chip is also lost.
    cards.inject_fault(host.state, 1, "hang")
    statuses = queue.Queue()
    threading.Thread(
        target=lambda: statuses.put(dcmi.dcmi_get_device_health(1, 0, scratch()))
    ).start()
    assert dcmi.get("dcmi_get_device_health", 2, 0, ...) == 0
    cards.inject_fault(host.state, 1, "clear")
    assert statuses.get() == 0
