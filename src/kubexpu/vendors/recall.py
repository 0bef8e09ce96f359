"""Keeps what a driver will not tell a second time, for as long as the host stays up."""

import logging
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec

from kubexpu.files import write_atomically
from kubexpu.inputs import decode_json, read_state
from kubexpu.vendors.patience import PATIENCE_SECONDS

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
PATIENCE_WITH_NOTES_SECONDS = 3

log = logging.getLogger(__name__)
T = TypeVar("T")


class _Note(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    boot: str
    content: msgspec.Raw


class BootNote(Generic[T]):
    """A file that is void after a reboot, which resets every chip and may change them."""

    def __init__(self, path: Path, shape: type[T]) -> None:
        self._path = path
        self._shape = shape
        self._boot = BOOT_ID.read_text().strip()

    def read(self) -> T | None:
        try:
            note = read_state(self._path, _Note)
            if note.boot == self._boot:
                return decode_json(note.content, self._shape)
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.error("%s is damaged, and is ignored: %s", self._path, error)
        return None

    def write(self, content: T) -> None:
        """A full disk must not keep a fault from being acted on, so failure is only logged."""
        note = _Note(boot=self._boot, content=msgspec.Raw(msgspec.json.encode(content)))
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, msgspec.json.encode(note))
        except OSError as error:
            log.error("%s was not written, so a restart will forget it: %s", self._path, error)


def find_chips(
    read: Callable[[float], list[T]], note: BootNote[list[T]] | None, key: Callable[[T], Hashable]
) -> list[T]:
    """The chips that `read` finds, given the seconds to wait for each, and those that were found
    earlier in this boot."""
    known = (note.read() if note else None) or []
    found = read(PATIENCE_WITH_NOTES_SECONDS if known else PATIENCE_SECONDS)
    chips = list({key(chip): chip for chip in (*known, *found)}.values())
    if len(chips) > len(found):
        log.warning("%d silent chips are listed as they were last seen", len(chips) - len(found))
    if note:
        note.write(chips)
    return chips
