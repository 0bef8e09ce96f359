"""What the agent must know of its splits before it has heard from the API server."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from kubexpu.agent.stored import read_stored
from kubexpu.model.regimes import Cutter, MigStrategy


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
    return read_stored(path, Notes)
