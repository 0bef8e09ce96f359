"""The state directory, which stands for a server's kernel.

`server` describes the hardware and the driver that is loaded, and `installed` has the version on
disk after an upgrade. `chips` is the memory that the libraries share; they size it, and all zeroes
is an idle, healthy server.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import asdict

from kubexpu.errors import UsageError
from kubexpu.files import write_atomically
from kubexpu.model.chips import Vendor
from kubexpu.sandbox.cards.nodes import MAJORS
from kubexpu.sandbox.cards.servers import Server, SimulatedChip


@contextlib.contextmanager
def locked(state: Path) -> Iterator[None]:
    """Makes the directory if need be, and keeps other installs out of it."""
    state.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(state, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def create_state(server: Server, state: Path, *, seed: str, serial: int, plain: bool) -> int:
    """Returns the server's serial number. An existing state keeps its own, and its tenants."""
    description = state / "server"
    if not description.exists():
        state.chmod(0o755)
        write_atomically(state / "chips", b"", mode=0o666)
        write_atomically(description, _describe(server, seed, serial, plain).encode())

    lines = description.read_text().splitlines()
    found = dict(line.split("=", 1) for line in lines if "=" in line)
    if found.get("model") != server.name:
        raise UsageError(
            f"{state} holds a simulated {found.get('model', 'server of no known model')}, "
            f"not a {server.name}; give each server a directory of its own"
        )
    return int(found["serial"])


def installed_version(state: Path) -> str | None:
    """None until the driver has been upgraded."""
    note = state / "installed"
    return note.read_text() if note.exists() else None


def note_installed(state: Path, version: str) -> None:
    write_atomically(state / "installed", version.encode())


def describe_installed_as_loaded(state: Path) -> bool:
    """Whether that is a change."""
    if not (version := installed_version(state)):
        return False
    before = (state / "server").read_text()
    after = re.sub(r"(?m)^driver_version=.*", f"driver_version={version}", before)
    write_atomically(state / "server", after.encode())
    return after != before


def roce_address(serial: int, chip: SimulatedChip) -> str:
    # From the range that is set aside for benchmarks, which is routed nowhere.
    host = serial % 2048 * 32 + chip.index + 1
    return f"198.18.{host // 256}.{host % 256}"


def _describe(server: Server, seed: str, serial: int, plain: bool) -> str:
    header = {
        "model": server.name,
        "vendor": server.vendor,
        "driver_version": server.driver_version,
        "pci_vendor": server.pci_vendor,
        "major": MAJORS[server.vendor],
        "plain": int(plain),
        "serial": serial,
    }
    sections = [_lines(header | asdict(server.silicon))]
    for chip in server.chips:
        identity = {"uuid": _uuid(server, chip, seed), "address": roce_address(serial, chip)}
        sections.append(_lines(asdict(chip) | identity))
    return "[chip]\n".join(sections)


def _lines(fields: Mapping[str, object]) -> str:
    return "".join(
        f"{name}={' '.join(map(str, value)) if isinstance(value, tuple) else value}\n"
        for name, value in fields.items()
    )


def _uuid(server: Server, chip: SimulatedChip, seed: str) -> str:
    digest = _digest(f"{seed}/{server.name}/{chip.index}")
    if server.vendor is Vendor.NVIDIA:
        return f"GPU-{uuid.UUID(bytes=digest[:16])}"
    return digest[:20].hex("-", 4).upper()


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
