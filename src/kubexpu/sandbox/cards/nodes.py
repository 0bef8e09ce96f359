"""Device nodes that stand for no driver of the host."""

import os
import stat
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.model.chips import Vendor
from kubexpu.sandbox.cards.servers import Server

# Linux sets 120 to 127 aside for local use, and never hands them out by itself.
MAJORS = {Vendor.ASCEND: 120, Vendor.NVIDIA: 121}

_MODES = {Vendor.ASCEND: 0o660, Vendor.NVIDIA: 0o666}
_CHIP_PREFIXES = {Vendor.ASCEND: "davinci", Vendor.NVIDIA: "nvidia"}
# The libraries know these by minor: see `enum control_node`.
_CONTROL_NODES = {
    Vendor.ASCEND: {"davinci_manager": 255, "devmm_svm": 254, "hisi_hdc": 253},
    Vendor.NVIDIA: {
        "nvidiactl": 255,
        "nvidia-modeset": 254,
        "nvidia-uvm": 253,
        "nvidia-uvm-tools": 252,
    },
}


def make_nodes(server: Server, directory: Path, *, plain: bool) -> None:
    major = MAJORS[server.vendor]
    if not plain:
        require_unused_major(major, Path("/proc/devices").read_text())
    prefix = _CHIP_PREFIXES[server.vendor]
    minors = {f"{prefix}{chip.minor}": chip.minor for chip in server.chips}
    for name, minor in (minors | _CONTROL_NODES[server.vendor]).items():
        path = directory / name
        if path.exists():
            continue
        if plain:
            path.write_text(f"{major}:{minor}\n")
        else:
            _make_character_node(path, major, minor)
        path.chmod(_MODES[server.vendor])


def require_unused_major(major: int, proc_devices: str) -> None:
    for line in proc_devices.partition("Block devices:")[0].splitlines():
        number, _, driver = line.strip().partition(" ")
        if number == str(major):
            raise KubexpuError(
                f"simulated cards need the character device major {major}, "
                f"but this host's driver '{driver}' has it"
            )


def _make_character_node(path: Path, major: int, minor: int) -> None:
    try:
        os.mknod(path, stat.S_IFCHR, os.makedev(major, minor))
    except PermissionError:
        raise KubexpuError(f"making the device node {path} needs root with CAP_MKNOD") from None
