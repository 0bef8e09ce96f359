"""What rank tables need to know of chips."""

import os
import subprocess

import pytest
from vendors.test_drivers import Host

from kubexpu.sandbox import cards
from kubexpu.sandbox.layout import MOST_NODES


def inventory_of(directory, model, serial=0):
    host = Host(directory)
    server = cards.server(model)
    cards.install(server, host.root, directory / "state", seed="", serial=serial, plain=True)
    return host, host.discover()[0].inventory


def test_910c_nodes_share_a_super_pod_and_no_address_or_id(tmp_path):
    found = [inventory_of(tmp_path / str(n), "910c", n)[1] for n in (0, 1, MOST_NODES - 1)]
    chips = [chip for inventory in found for chip in inventory.chips]
    assert {inventory.super_pod for inventory in found} == {0}
    assert len({chip.address for chip in chips} - {None}) == 48
    assert len({chip.super_device_id for chip in chips} - {None}) == 48


def test_a_910b_has_the_addresses_of_hccn_conf_and_no_super_pod(tmp_path):
    host, inventory = inventory_of(tmp_path, "910b", 3)
    configured = (host.root / "etc/hccn.conf").read_text()
    assert all(f"address_{chip.index}={chip.address}\n" in configured for chip in inventory.chips)
    assert {inventory.super_pod, *(chip.super_device_id for chip in inventory.chips)} == {None}


@pytest.mark.parametrize("model", ["310p", "2080ti"])
def test_chips_without_a_port_have_no_address(tmp_path, model):
    assert {chip.address for chip in inventory_of(tmp_path, model)[1].chips} == {None}


def test_the_address_is_the_one_that_the_operator_set_or_none(tmp_path):
    host, _ = inventory_of(tmp_path, "910")
    libraries = os.pathsep.join(map(str, cards.library_dirs(cards.server("910"), host.root)))
    (tool,) = host.root.rglob("hccn_tool")
    for chip, address in (("0", "192.0.2.7"), ("1", "0.0.0.0")):
        command = [tool, "-i", chip, "-ip", "-s", "address", address, "netmask", "255.255.255.0"]
        subprocess.run(command, env={"LD_LIBRARY_PATH": libraries}, check=True)
    chips = host.discover()[0].inventory.chips
    assert [chip.address for chip in chips[:3]] == ["192.0.2.7", None, "198.18.0.3"]
