"""Which vNPUs are the agent's own. Each is noted before it is made, and forgotten only once it is
gone, so any other is an operator's."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from kubexpu.files import remove_drafts, write_atomically
from kubexpu.inputs import read_state
from kubexpu.model.partitions import Partition

_NAME = re.compile(r"(?P<chip>\d+)-(?P<slot>\d+)-(?P<claim>\w+)\.json")

log = logging.getLogger(__name__)


class Intent(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    chip: int
    """Its physical id, which a profile cannot change."""
    slot: int
    claim: str
    template: str | None = None
    """None if the file was damaged. Its name tells the rest."""

    def among(self, partitions: Iterable[Partition]) -> Partition | None:
        """After a reboot, the slot may hold an operator's vNPU of another template."""
        own = (each for each in partitions if each.slot == self.slot)
        return next((each for each in own if self.template in (None, each.template)), None)


class Intents:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        remove_drafts(directory)
        self._intents = set(filter(None, map(_read, directory.glob("*.json"))))

    def __iter__(self) -> Iterator[Intent]:
        return iter(self._intents)

    def on(self, chip: int) -> list[Intent]:
        return [intent for intent in self._intents if intent.chip == chip]

    def add(self, intent: Intent) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path(intent), msgspec.json.encode(intent))
        self._intents.add(intent)
        # A driver can be set to keep its vNPUs over a power cut, so the name must last as well.
        descriptor = os.open(self._directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def remove(self, intent: Intent) -> None:
        self._path(intent).unlink(missing_ok=True)
        self._intents.discard(intent)

    def _path(self, intent: Intent) -> Path:
        return self._directory / f"{intent.chip}-{intent.slot}-{intent.claim}.json"


def _read(path: Path) -> Intent | None:
    if not (name := _NAME.fullmatch(path.name)):
        return None
    template = None
    try:
        template = read_state(path, Intent).template
    except (OSError, ValueError) as error:
        log.error("%s is damaged, and only its name is used: %s", path, error)
    chip, slot = int(name["chip"]), int(name["slot"])
    return Intent(chip=chip, slot=slot, claim=name["claim"], template=template)
