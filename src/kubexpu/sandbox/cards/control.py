"""Reading the chips' own accounts, and what befalls them, from outside the vendors' interfaces."""

import re
import subprocess
from pathlib import Path

import msgspec
from msgspec import Struct

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.native import native_path
from kubexpu.sandbox.cards.servers import Server
from kubexpu.sandbox.cards.state import describe_installed_as_loaded, locked
from kubexpu.vendors.codes import read_code

_WRONG_USE = 2


class ProcessAccount(Struct, frozen=True, kw_only=True):
    pid: int
    """As the caller's PID namespace knows the process; 0 if it does not."""
    container: int
    """Equal for processes of one mount namespace."""
    memory_bytes: int
    """With the context's overhead and the driver's rounding."""
    peak_memory_bytes: int
    busy_ns: int


class PartitionAccount(Struct, frozen=True, kw_only=True):
    """A vNPU or a GPU instance."""

    slot: int
    """A vNPU's vdev id; the first memory slice of a GPU instance."""
    serial: int
    """Higher for each that the server makes, so one that was made again shows."""
    template: str
    memory_bytes: int
    """Its size."""
    uuids: list[str]
    """One for each compute instance."""
    processes: list[ProcessAccount]


class ChipAccount(Struct, frozen=True, kw_only=True):
    index: int
    """Ascend's physical id; NVML's index on the host."""
    uuid: str
    share_enabled: bool
    sampled_ns: int
    """When the account was true, on the clock of `time.monotonic_ns`."""
    processes: list[ProcessAccount]
    """Those that are alive and have a context or memory on the chip, or on its partitions."""
    partitions: list[PartitionAccount] = []
    mig_mode: bool = False
    resets: int = 0
    """With those of other chips that took it along."""


def accounts(state: Path) -> list[ChipAccount]:
    return msgspec.json.Decoder(ChipAccount).decode_lines(_control(state, "accounts"))


def inject_fault(state: Path, chip: int, code: str) -> None:
    """Raises an Ascend fault code, in hexadecimal, or an Xid.

    `lost` drops the chip off the bus, `hang` blocks every call to it, and `clear` heals it.
    """
    _control(state, "fault", str(chip), code)


def set_present(state: Path, chip: int, *, present: bool) -> None:
    """The driver does not list a chip that is not present, as when one comes up late after a boot.

    A library lists the chips when it is initialised, and not again by itself.
    """
    _control(state, "fault", str(chip), "present" if present else "absent")


def load_driver(state: Path) -> None:
    """Has the kernel run the version on disk. Libraries that met another fail from then on."""
    with locked(state):
        if describe_installed_as_loaded(state):
            _control(state, "new-driver")


def reboot(state: Path) -> None:
    """What a reboot does to the cards. Ending the server's processes is for the caller."""
    _control(state, "reboot")
    load_driver(state)


def find_chip(server: Server, state: Path, name: str) -> int:
    """The index of the chip that has this index, id or UUID."""
    chips = accounts(state)
    wanted = name.strip().lower()
    for chip in chips:
        if wanted in (str(chip.index), chip.uuid.lower(), _chip_id(server, chip).lower()):
            return chip.index
    raise UsageError(
        f"there is no chip '{name}'; give an index from 0 to {len(chips) - 1}, "
        f"or an id such as {_chip_id(server, chips[0])}"
    )


def spell_fault(server: Server, written: str) -> str:
    """A code as the agent reports it, or one of the words that `inject_fault` takes."""
    if (word := written.strip().lower()) in ("clear", "hang", "hung"):
        return word.replace("hung", "hang")
    try:
        return read_code(server.vendor, written)
    except ValueError as error:
        raise UsageError(f"{error}, or lost, hang or clear") from None


def _chip_id(server: Server, chip: ChipAccount) -> str:
    generation = re.match(r"Ascend(910|310P?)", server.silicon.soc_name)
    return f"{generation[0]}-{chip.index}" if generation else chip.uuid


def _control(state: Path, *arguments: str) -> bytes:
    program = native_path("simcard/simcard-control")
    result = subprocess.run([program, state, *arguments], capture_output=True, check=False)
    if result.returncode != 0:
        error = UsageError if result.returncode == _WRONG_USE else KubexpuError
        reason = result.stderr.decode(errors="replace").strip()
        raise error(reason or f"{program.name} ended with status {result.returncode}")
    return result.stdout
