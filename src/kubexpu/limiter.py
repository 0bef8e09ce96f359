"""Prepares the directory from which libkubexpu.so holds one tenant to its slice."""

import contextlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct

from kubexpu.errors import KubexpuError
from kubexpu.files import write_atomically
from kubexpu.model.chips import Vendor
from kubexpu.model.request import WHOLE, Policy, Priority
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


class SliceMount(Struct, frozen=True):
    """Something to bind over the entry `name` of the read-only slice directory."""

    host_path: Path
    name: str
    writable: bool


def write_slice(
    directory: Path,
    vendor: Vendor,
    cards: Sequence[CardLimit],
    *,
    policy: Policy = Policy.FIXED_SHARE,
    priority: Priority = Priority.LOW,
    commons: Path | None = None,
) -> list[SliceMount]:
    """Fills an existing directory. Safe to repeat while the tenant runs.

    Tenants of one chip find each other in `commons`, under their directories' names. Without it
    a cap still holds, but the tenant is charged for the time that it waits for its neighbours.
    """
    limits = _format_limits(directory.name, vendor, cards, policy, priority)
    _create_once(directory / USAGE_NAME, b"", mode=0o666)
    mounts = [SliceMount(directory / USAGE_NAME, USAGE_NAME, writable=True)]
    for position, card in enumerate(cards):
        if card.core_percent == WHOLE:
            continue
        turns, neighbours = directory / f"turns-{position}", directory / f"chip-{position}"
        _create_once(turns, b"", mode=0o666)
        if commons is None:
            mounts.append(SliceMount(turns, turns.name, writable=True))
            continue
        chip = commons / _chip_name(vendor, card)
        _make_public_directory(neighbours)
        _make_public_directory(chip)
        terms = _format_terms(card.core_percent, policy, priority)
        _create_once(chip / f"{directory.name}.turns", b"", mode=0o666)
        write_atomically(chip / f"{directory.name}.terms", terms, mode=0o444)
        mounts.append(SliceMount(chip / f"{directory.name}.turns", turns.name, writable=True))
        mounts.append(SliceMount(chip, neighbours.name, writable=False))
    write_atomically(directory / LIMITS_NAME, limits, mode=0o444)
    # A tenant keeps the release that it started with, so its processes agree on `usage`.
    _create_once(directory / LIBRARY_NAME, native_path(LIBRARY_NAME).read_bytes(), mode=0o555)
    return mounts


def link_slice(directory: Path, mounts: Sequence[SliceMount]) -> None:
    """Stands symbolic links in for the mounts, for a tenant that sees the host's own files."""
    for mount in mounts:
        point = directory / mount.name
        if point == mount.host_path or point.is_symlink():
            continue
        if point.is_dir():
            point.rmdir()
        else:
            point.unlink()
        point.symlink_to(mount.host_path.absolute())


def remove_slice(directory: Path, commons: Path | None) -> None:
    """Removes the directory and the tenant's files in `commons`, or what is left of them."""
    # A chip's directory stays, since its other tenants have it mounted.
    for chip in commons.glob("*/") if commons else ():
        (chip / f"{directory.name}.terms").unlink(missing_ok=True)
        (chip / f"{directory.name}.turns").unlink(missing_ok=True)
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(directory)


def _chip_name(vendor: Vendor, card: CardLimit) -> str:
    # NVML's indexes shift when a GPU drops out; Ascend's physical ids stay.
    return f"{vendor}-{card.index if vendor is Vendor.ASCEND else quote(card.uuid, safe='')}"


def _make_public_directory(path: Path) -> None:
    path.mkdir(parents=True, exist_ok=True)
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & 0o555 != 0o555:
        path.chmod(mode | 0o555)


def _format_terms(core_percent: int, policy: Policy, priority: Priority) -> bytes:
    lines = [f"core_percent {core_percent}", f"policy {policy}", f"priority {priority}"]
    return "\n".join(["kubexpu-terms 1", *lines, "end", ""]).encode()


def _format_limits(
    name: str, vendor: Vendor, cards: Sequence[CardLimit], policy: Policy, priority: Priority
) -> bytes:
    if not name.isprintable():
        raise KubexpuError(f"a tenant cannot be named {name!r}")
    if not 1 <= len(cards) <= _MAX_CARDS:
        raise KubexpuError(f"a slice has 1 to {_MAX_CARDS} cards, not {len(cards)}")
    if len({card.index for card in cards}) < len(cards):
        raise KubexpuError(f"a slice names a card twice: {[card.index for card in cards]}")
    tenant = [f"vendor {vendor}", f"tenant {name}", f"policy {policy}", f"priority {priority}"]
    return "\n".join(["kubexpu-limits 1", *tenant, *map(_format_card, cards), "end", ""]).encode()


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
