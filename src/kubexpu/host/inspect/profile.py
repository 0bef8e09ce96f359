"""A server profile that says what a pasted topology shows."""

import re
from pathlib import Path

import msgspec
import tomlkit

from kubexpu.errors import KubexpuError
from kubexpu.host.inspect.capture import Capture
from kubexpu.host.inspect.matrix import Device, Matrix
from kubexpu.host.inspect.wiring import FABRIC, UNKNOWN, kind_of, levels
from kubexpu.model.chips import Vendor
from kubexpu.model.topology import NVLINK_STRENGTH, Links, Topology
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.profile_file import ProfileFile
from kubexpu.vendors.profiles import Hardware, Profile, Row, Server, first_match, load_profile

_NO_HOST = HostFiles(Path("/dev/null"))
"""Only the built-in rows count: the server that was pasted is seldom this one."""


def write_profile(capture: Capture, name: str, chip_name: str | None) -> str:
    """The row takes the place of a built-in one, so it repeats that one's labels."""
    matrix = _whole(capture.topology)
    chip_name = chip_name or _chip_name(capture, matrix)
    count = len(matrix.devices)
    built_in = _built_in(matrix.vendor, Hardware(chip_name=chip_name or "", chips=count))

    # A lower bound, so that the server keeps its rules when it loses a chip.
    when: dict[str, object] = {"min_chips": count // 2 + 1}
    if chip_name:
        when["chip_name"] = re.escape(chip_name)
    server: dict[str, object] = {"name": name, "when": [when]}
    if built_in.labels:
        server["labels"] = built_in.labels
    server["topology"] = _table(_topology(matrix, built_in.topology))

    title = f"# A server of {count} chips. It belongs in {matrix.vendor}.toml.\n"
    if not chip_name:
        title += "# It matches chips of any name. Add a chip_name if your servers differ.\n"
    if built_in.labels:
        title += f"# The labels are those of the built-in server {built_in.name}; check them.\n"
    text = title + tomlkit.dumps({"format": 1, "server": [server]})
    load_profile(_NO_HOST, matrix.vendor, Profile[Row], ProfileFile("the result", text.encode()))
    return text


def _whole(matrix: Matrix | None) -> Matrix:
    if matrix is None:
        raise KubexpuError(
            "a profile needs the topology; add the output of `npu-smi info -t topo` or "
            "`nvidia-smi topo -m`"
        )
    if [device.index for device in matrix.devices] != list(range(len(matrix.devices))):
        raise KubexpuError(
            "a profile needs every chip, numbered from 0; run the tool on the host, outside any "
            "container"
        )
    for device in matrix.devices:
        for other, link in device.links.items():
            if kind_of(link) is UNKNOWN:
                raise KubexpuError(
                    f"a profile needs every link, and that of {device.name} to {other} is "
                    + (f"{link}, a kind that is not known" if link else "not in the paste")
                )
    return matrix


def _chip_name(capture: Capture, matrix: Matrix) -> str | None:
    """As the driver spells it: the mapping's `Ascend 910A` is `910A`."""
    names = [chip.name for chip in capture.chips] or [row.name for row in capture.mapping]
    found = next((name for name in names if name and name != "Mcu"), None)
    return found.removeprefix("Ascend ") if found and matrix.vendor is Vendor.ASCEND else None


def _built_in(vendor: Vendor, hardware: Hardware) -> Server:
    profile = load_profile(_NO_HOST, vendor, Profile[Row])
    family = first_match(profile.family, hardware).name
    return first_match(profile.server, msgspec.structs.replace(hardware, family=family))


def _topology(matrix: Matrix, built_in: Topology) -> Topology:
    """Ascend's groups are rules that the hardware enforces. Other links are preferences."""
    devices = matrix.devices
    strength, groups = next(iter(levels(devices).items()), (0, []))
    size = len(groups[0].devices) if groups else 0
    runs = [devices[start : start + size] for start in range(0, len(devices), size or 1)]
    regular = [group.devices for group in groups] == runs and len(devices) % (size or 1) == 0
    if matrix.vendor is Vendor.NVIDIA or strength < FABRIC or len(groups) < 2 or not regular:
        return Topology(links=_links(devices))
    if built_in.group_size == size:
        return built_in
    if strength == kind_of("SIO").strength:
        counts = (1, *range(size, len(devices) + 1, size))
        return Topology(group_size=size, group_name="card", counts=counts)
    return Topology(group_size=size, group_name="HCCS group")


def _links(devices: list[Device]) -> Links:
    """Empty where all pairs are alike."""
    links = tuple(
        tuple(_strength(device, lower) for lower in devices[: device.index]) for device in devices
    )
    return links if len({each for row in links for each in row}) > 1 else ()


def _strength(one: Device, other: Device) -> int:
    link = one.links[other.name] or ""
    if not link.startswith("NV"):
        return kind_of(link).strength
    # The table hides the PCIe path behind an NVLink, but shows whether it leaves the NUMA node.
    together = (one.numa, one.cpus) == (other.numa, other.cpus)
    return NVLINK_STRENGTH * int(link[2:]) + kind_of("NODE" if together else "SYS").strength


def _table(topology: Topology) -> dict[str, object]:
    table: dict[str, object] = msgspec.json.decode(msgspec.json.encode(topology))
    if topology.links:
        rows = tomlkit.array()
        rows.extend(map(list, topology.links))
        table["links"] = rows.multiline(True)
    return table
