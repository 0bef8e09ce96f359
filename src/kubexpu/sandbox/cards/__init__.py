"""Simulated NVIDIA and Ascend servers, behind the vendors' real interfaces."""

from kubexpu.sandbox.cards.control import (
    ChipAccount,
    ProcessAccount,
    accounts,
    find_chip,
    inject_fault,
    spell_fault,
)
from kubexpu.sandbox.cards.driver import install, install_cann, library_dirs
from kubexpu.sandbox.cards.servers import Server, server, server_names

__all__ = [
    "ChipAccount",
    "ProcessAccount",
    "Server",
    "accounts",
    "find_chip",
    "inject_fault",
    "install",
    "install_cann",
    "library_dirs",
    "server",
    "server_names",
    "spell_fault",
]
