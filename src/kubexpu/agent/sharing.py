"""The labels by which an operator says how a node's chips are shared."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from kubexpu.model.chips import Inventory
from kubexpu.model.dialects.hard_split import VNPU_MODE
from kubexpu.model.dialects.service import POLICY
from kubexpu.model.regimes import MigStrategy, SplitMode
from kubexpu.model.request import Policy

LARGEST_RATIO = 10


class Sharing(Struct, frozen=True, kw_only=True):
    memory_ratio: float = 1
    core_ratio: float = 1
    policy: Policy | None = None
    """Overrides what pods ask for."""
    evicts: bool = False
    """A tenant found past its memory limit is evicted, and not only reported."""
    mode: SplitMode = SplitMode.SOFT
    mig_strategy: MigStrategy = MigStrategy.MIXED
    privileged_slices: bool = False
    """Privileged containers may share a chip whose driver cannot share it."""
    clears_rejected: bool = False
    """A pod that kubelet has rejected for good is deleted, and not only explained."""
    problems: tuple[str, ...] = ()

    def apply(self, inventories: Sequence[Inventory]) -> tuple[Inventory, ...]:
        ratios = {"memory_ratio": self.memory_ratio, "core_ratio": self.core_ratio}
        return tuple(
            replace(inventory, chips=tuple(replace(chip, **ratios) for chip in inventory.chips))
            for inventory in inventories
        )


def _ratio(text: str) -> float:
    if not (math.isfinite(ratio := float(text)) and 1 <= ratio <= LARGEST_RATIO):
        raise ValueError(text)
    return ratio


_A_RATIO = f"a number from 1 to {LARGEST_RATIO}"
_LABELS: dict[str, tuple[str, Callable[[str], Any], str]] = {
    "kubexpu.io/memory-ratio": ("memory_ratio", _ratio, _A_RATIO),
    "kubexpu.io/core-ratio": ("core_ratio", _ratio, _A_RATIO),
    POLICY: ("policy", Policy, f"one of {', '.join(Policy)}"),
    "kubexpu.io/over-limit": (
        "evicts",
        {"report": False, "evict": True}.__getitem__,
        "report or evict",
    ),
    VNPU_MODE: ("mode", SplitMode, "soft or hard"),
    "kubexpu.io/split-mode": ("mode", SplitMode, "soft or hard"),
    "kubexpu.io/mig-strategy": ("mig_strategy", MigStrategy, "mixed, single or none"),
    "kubexpu.io/privileged-slices": (
        "privileged_slices",
        {"deny": False, "allow": True}.__getitem__,
        "allow or deny",
    ),
    "kubexpu.io/rejected-pods": (
        "clears_rejected",
        {"explain": False, "delete": True}.__getitem__,
        "explain or delete",
    ),
}


def read_sharing(labels: Mapping[str, str]) -> Sharing:
    """A bad value leaves the default, which is always the cautious choice."""
    settings, problems = {}, []
    for key, (field, read, expected) in _LABELS.items():
        if key in labels:
            try:
                settings[field] = read(labels[key])
            except (ValueError, KeyError):
                problems.append(f"The label {key}={labels[key]} is ignored; write {expected}")
    return Sharing(**settings, problems=tuple(problems))
