"""Prepares the directory from which libkubexpu.so holds one tenant to its slice."""

import contextlib
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from kubexpu.errors import KubexpuError
from kubexpu.files import write_atomically
from kubexpu.model.chips import Vendor
from kubexpu.native import native_path

LIBRARY_NAME = "libkubexpu.so"
LIMITS_NAME = "limits"
USAGE_NAME = "usage"

# native/limiter/core/slice.h holds the reader's side of these two.
_MAX_CARDS = 64
_UUID = re.compile(r"[ -~]{1,95}")


class CardLimit(Struct, frozen=True, kw_only=True):
    uuid: str
    """`GPU-...`, or an Ascend chip's VDie id."""
    index: int
    """NVML's index, or Ascend's physical id."""
    memory_mib: int
    core_percent: int


def write_slice(directory: Path, vendor: Vendor, cards: Sequence[CardLimit]) -> None:
    """Fills an existing directory. Safe to repeat while the tenant runs."""
    limits = _format_limits(vendor, cards)
    _create_once(directory / USAGE_NAME, b"", mode=0o666)
    write_atomically(directory / LIMITS_NAME, limits, mode=0o444)
    # A tenant keeps the release that it started with, so its processes agree on `usage`.
    _create_once(directory / LIBRARY_NAME, native_path(LIBRARY_NAME).read_bytes(), mode=0o555)


def _format_limits(vendor: Vendor, cards: Sequence[CardLimit]) -> bytes:
    if not 1 <= len(cards) <= _MAX_CARDS:
        raise KubexpuError(f"a slice has 1 to {_MAX_CARDS} cards, not {len(cards)}")
    if len({card.index for card in cards}) < len(cards):
        raise KubexpuError(f"a slice names a card twice: {[card.index for card in cards]}")
    lines = ["kubexpu-limits 1", f"vendor {vendor}", *map(_format_card, cards), "end", ""]
    return "\n".join(lines).encode()


def _format_card(card: CardLimit) -> str:
    if card.index < 0:
        raise KubexpuError(f"a card's index cannot be {card.index}")
    if card.memory_mib < 1:
        raise KubexpuError(f"card {card.index}: a slice needs memory, not {card.memory_mib} MiB")
    if not 0 <= card.core_percent <= 100:
        raise KubexpuError(f"card {card.index}: cores are 0 to 100%, not {card.core_percent}")
    if not _UUID.fullmatch(card.uuid):
        raise KubexpuError(f"card {card.index}: {card.uuid!r} is not a card's id")
    # The id comes last because a VDie id may hold spaces.
    return (
        f"card index={card.index} memory_mib={card.memory_mib} "
        f"core_percent={card.core_percent} uuid={card.uuid}"
    )


def _create_once(path: Path, content: bytes, *, mode: int) -> None:
    """The file appears whole, and one that is already there wins, also in a race."""
    if path.exists():
        return
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", suffix=".tmp") as draft:
        draft.write(content)
        draft.flush()
        os.fchmod(draft.fileno(), mode)
        os.fsync(draft.fileno())
        with contextlib.suppress(FileExistsError):
            path.hardlink_to(draft.name)
