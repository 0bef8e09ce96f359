"""The models of server that can be simulated, read from servers.toml."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kubexpu.errors import UsageError
from kubexpu.model.chips import Vendor

_PROCESSING_ACCELERATOR = 0x120000


class Silicon(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What all chips of a server have in common."""

    chip_name: str
    features: tuple[str, ...]
    pci_device: int
    pci_class: int = _PROCESSING_ACCELERATOR
    cores: int = 0
    """AI cores or multiprocessors. The 310's driver does not say."""
    ai_cpus: int = 0
    templates: tuple[str, ...] = ()
    """Of vNPUs, each as name/AI cores/AI CPUs."""
    core_mhz: int
    memory_mhz: int
    idle_watts: int
    peak_watts: int
    context_mib: int
    """What a process pays for a context before it allocates anything."""
    npu_name: str = ""
    soc_name: str = ""
    board_name: str = ""
    board_id: int = 0
    mainboard_id: int = 0
    cuda_version: int = 0
    compute_major: int = 0
    compute_minor: int = 0


class SimulatedChip(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    index: int
    """Ascend's physical id; NVML's index on the host."""
    card: int
    position: int
    """Within the card."""
    minor: int
    bus: int
    numa: int
    """-1 where the firmware does not say."""
    cpus: str = ""
    pcie_switch: int
    fabric: int = 0
    nvlinks: tuple[int, ...] = ()
    """For each link, the index of the GPU at its far end, or -1 for a switch."""
    memory_mib: int
    reserved_mib: int
    """The part of `memory_mib` that the driver keeps."""


class Server(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    vendor: Vendor
    product_name: str
    """As DMI has it."""
    cpus: int
    memory_gib: int
    chip_count: int
    driver_version: str
    silicon: Silicon
    chips: tuple[SimulatedChip, ...]

    @property
    def pci_vendor(self) -> int:
        return 0x19E5 if self.vendor is Vendor.ASCEND else 0x10DE


def server_names() -> list[str]:
    return list(_servers())


def server(name: str) -> Server:
    """A model, or a model with another driver than its usual one: `910b@24.1.0`."""
    model, at, version = name.partition("@")
    if model not in _servers():
        models = ", ".join(server_names())
        raise UsageError(f"there is no simulated server '{model}'; the models are {models}")
    found = _servers()[model]
    return replace(with_driver(found, version), name=name) if at else found


def with_driver(model: Server, version: str) -> Server:
    if not re.fullmatch(r"\d{1,4}(\.\w{1,5}){1,4}", version, re.ASCII):
        raise UsageError(f"'{version}' is not a driver's version, such as {model.driver_version}")
    return replace(model, driver_version=version)


@functools.cache
def _servers() -> dict[str, Server]:
    tables = tomllib.loads(Path(__file__).with_name("servers.toml").read_text())
    return {
        name: msgspec.convert({**table, "name": name, "chips": _chip_rows(table)}, Server)
        for name, table in tables.items()
    }


def _chip_rows(table: dict[str, Any]) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for index in range(table["chip_count"]):
        row = dict.fromkeys(("index", "card", "minor", "pcie_switch"), index)
        row |= {key: column[index % len(column)] for key, column in table["chips"].items()}
        row["position"] = sum(earlier["card"] == row["card"] for earlier in rows)
        rows.append(row)
    return rows
