"""What an operator wants done about sick chips: the agent's options, and a node's labels."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

MOST_OUTAGES = 100
MOST_HOURS = 8760


@dataclass(frozen=True, kw_only=True)
class HealthPolicy:
    quarantine_after: int = 3
    """Outages within `quarantine_hours`. 0 means never."""
    quarantine_hours: int = 24
    evicts: bool = False
    resets: bool = False
    tolerated: tuple[str, ...] = ("Xorg", "X", "Xwayland", "gnome-shell")
    """Patterns for the names of processes that may use a chip without an assignment."""


def _number(least: int, most: int) -> tuple[Callable[[str], int | None], str]:
    def read(text: str) -> int | None:
        is_valid = re.fullmatch(r"[0-9]+", text) and least <= int(text) <= most
        return int(text) if is_valid else None

    return read, f"a whole number from {least} to {most}"


_SWITCH = {"true": True, "false": False}.get, "true or false"
_LABELS: dict[str, tuple[str, Callable[[str], Any], str]] = {
    "kubexpu.io/quarantine-after": ("quarantine_after", *_number(0, MOST_OUTAGES)),
    "kubexpu.io/quarantine-hours": ("quarantine_hours", *_number(1, MOST_HOURS)),
    "kubexpu.io/evict-on-fault": ("evicts", *_SWITCH),
    "kubexpu.io/reset-idle-chips": ("resets", *_SWITCH),
}


def read_policy(usual: HealthPolicy, labels: Mapping[str, str]) -> tuple[HealthPolicy, list[str]]:
    """The policy on a node with these labels, and what is wrong with them."""
    changes, problems = {}, []
    for key, (field, read, expected) in _LABELS.items():
        if key not in labels:
            continue
        if (value := read(labels[key].lower())) is None:
            problems.append(f"The label {key}={labels[key]} is ignored; write {expected}")
        else:
            changes[field] = value
    return replace(usual, **changes), problems
