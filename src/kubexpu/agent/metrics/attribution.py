"""Divides a chip's busy time among its tenants, where the driver knows only the sum."""

from collections.abc import Mapping
from typing import NamedTuple

NOISE = 0.02


class Evidence(NamedTuple):
    has_processes: bool
    timed: float = 0
    """The part of the chip's time that its limiter measured."""
    estimated: float | None = None
    """The part for which it had work on the chip, by spot checks. None if it makes none."""
    is_always_timed: bool = False


def divide(
    busy: float | None, tenants: Mapping[str, Evidence], *, has_strangers: bool
) -> dict[str, float]:
    """A tenant is left out if its part cannot be told."""
    parts = {
        name: each.timed
        for name, each in tenants.items()
        if each.is_always_timed or not each.has_processes or (each.timed and not each.estimated)
    }
    rest = {name: each for name, each in tenants.items() if name not in parts}
    timed = sum(parts.values())
    waits = {
        name: min(each.estimated + each.timed, 1)
        for name, each in rest.items()
        if each.estimated is not None
    }
    crowd = sum(waits.values())
    # While several have work on the chip, each gets an equal part of it.
    guesses = {name: wait / (1 + crowd - wait) for name, wait in waits.items()}
    if busy is None or has_strangers or (len(rest) > 1 and len(waits) < len(rest)):
        return parts | {name: guess for name, guess in guesses.items() if guess}
    spare = max(busy - timed, 0)
    if len(rest) == 1 and not (waits and timed):
        return parts | dict.fromkeys(rest, spare)
    if crowd:
        scale = spare / sum(guesses.values())
        return parts | {name: guess * scale for name, guess in guesses.items()}
    # Beside a timed tenant the rest are timed too, so their silence means that they are idle.
    return parts | guesses if timed or spare < NOISE else parts
