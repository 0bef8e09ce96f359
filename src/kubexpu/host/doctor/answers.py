"""What a vendor's driver says. It is asked in a process of its own, which may hang or crash."""

import signal
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from kubexpu.host.doctor.programs import run_briefly
from kubexpu.model.chips import Vendor


class ChipAnswer(Struct, frozen=True, kw_only=True):
    index: int
    model: str
    uuid: str = ""
    address: str | None = None
    silent: bool = False
    faults: tuple[str, ...] = ()
    """Those that stop its work."""
    link_down: bool = False


class Answer(Struct, frozen=True, kw_only=True):
    chips: tuple[ChipAnswer, ...] = ()
    error: str | None = None
    code: int | None = None
    """NVML's or DCMI's."""
    blames: str = "driver"
    """Or `library`, if that could not be loaded, or `profile`."""
    remarks: tuple[str, ...] = ()
    """Why chips were left out."""


def ask_driver(root: Path, vendor: Vendor, seconds: float) -> Answer:
    command = [sys.executable, "-P", "-m", "kubexpu.host.doctor.probe", str(root), vendor]
    outcome = run_briefly([*command, f"{seconds}"], seconds)
    try:
        # A vendor's library may print too.
        return msgspec.json.decode(outcome.output.rpartition("\0")[2], type=Answer)
    except msgspec.DecodeError:
        if outcome.status is None:
            return Answer(error=f"it did not answer within {seconds:g} s")
        ending = signal.strsignal(-outcome.status) if outcome.status < 0 else outcome.status
        return Answer(error=f"the process that asked it ended with: {ending}")
