"""Simulated NVIDIA and Ascend servers, behind the vendors' real interfaces."""

from kubexpu.sandbox.cards.control import (
    ChipAccount,
    PartitionAccount,
    ProcessAccount,
    accounts,
    find_chip,
    inject_fault,
    load_driver,
    reboot,
    set_present,
    spell_fault,
)
from kubexpu.sandbox.cards.driver import install, install_cann, library_dirs, upgrade_driver
from kubexpu.sandbox.cards.servers import Server, server, server_names

__all__ = [
    "ChipAccount",
    "PartitionAccount",
    "ProcessAccount",
    "Server",
    "accounts",
    "find_chip",
    "inject_fault",
    "install",
    "install_cann",
    "library_dirs",
    "load_driver",
    "reboot",
    "server",
    "server_names",
    "set_present",
    "spell_fault",
    "upgrade_driver",
]
