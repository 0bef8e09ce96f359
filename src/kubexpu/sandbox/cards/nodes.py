"""Device nodes that stand for no driver of the host."""

import itertools
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.model.chips import Vendor
from kubexpu.sandbox.cards.servers import Server

# Linux sets 120 to 127 aside for local use, and never hands them out by itself.
MAJORS = {Vendor.ASCEND: 120, Vendor.NVIDIA: 121}
PARTITION_MAJORS = {Vendor.ASCEND: 122, Vendor.NVIDIA: 123}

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


def make_nodes(server: Server, directory: Path, *, plain: bool, vnpus: Iterable[int] = ()) -> None:
    """`vnpus` are the ids of those that have lasted through a reboot."""
    major, partition_major = MAJORS[server.vendor], PARTITION_MAJORS[server.vendor]
    if not plain:
        for each in (major, partition_major):
            require_unused_major(each, Path("/proc/devices").read_text())
    prefix = _CHIP_PREFIXES[server.vendor]
    minors = {f"{prefix}{chip.minor}": chip.minor for chip in server.chips}
    nodes = {name: (major, n) for name, n in (minors | _CONTROL_NODES[server.vendor]).items()}
    nodes |= {f"vdavinci{vnpu}": (partition_major, vnpu) for vnpu in vnpus}
    for name, numbers in nodes.items():
        path = directory / name
        if path.exists():
            continue
        if plain:
            path.write_text("{}:{}\n".format(*numbers))
        else:
            _make_character_node(path, *numbers)
        path.chmod(_MODES[server.vendor])


def mig_minors(server: Server) -> str:
    """The text of /proc/driver/nvidia-caps/mig-minors."""
    names = ["config", "monitor"]
    for gpu, instance in itertools.product(range(len(server.chips)), range(15)):
        names.append(f"gpu{gpu}/gi{instance}/access")
        names += [f"gpu{gpu}/gi{instance}/ci{compute}/access" for compute in range(8)]
    return "".join(f"{name} {minor}\n" for minor, name in enumerate(names, 1))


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
