"""What the agent must know of its splits before it has heard from the API server."""

import logging
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from kubexpu.files import write_atomically
from kubexpu.model.regimes import Cutter, MigStrategy

log = logging.getLogger(__name__)


class Notes(Struct, frozen=True, kw_only=True):
    """All of it can be found out again, so a file that is lost costs only time."""

    version: Literal[1] = 1
    hard: frozenset[str] = frozenset()
    """The UUIDs of the chips that are in hard mode."""
    cutters: dict[str, Cutter] = {}
    """By make of chip, what its templates were found to take."""
    strategy: MigStrategy = MigStrategy.MIXED
    privileged_slices: bool = False


def read_notes(path: Path) -> Notes:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Notes)
    except FileNotFoundError:
        pass
    except (OSError, ValueError) as error:
        log.error("%s is damaged, and will be made anew: %s", path, error)
    return Notes()


def write_notes(path: Path, notes: Notes) -> None:
    try:
        write_atomically(path, msgspec.json.encode(notes, order="deterministic"))
    except OSError as error:
        log.error("%s was not written, so a restart will forget it: %s", path, error)
