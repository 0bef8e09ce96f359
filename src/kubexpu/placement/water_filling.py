"""Divides an amount among claims, by weight, between each claim's floor and ceiling."""

from collections.abc import Sequence
from typing import NamedTuple


class Claim(NamedTuple):
    floor: float
    ceiling: float
    weight: float


def fill(amount: float, claims: Sequence[Claim]) -> list[float]:
    """Each gets its weight times one level, which rises until the amount or the claims run out.

    Floors are met even when together they exceed the amount.
    """
    bends = sorted(
        bend
        for floor, ceiling, weight in claims
        if ceiling > floor and weight > 0
        for bend in ((floor / weight, weight), (ceiling / weight, -weight))
    )
    left = amount - sum(claim.floor for claim in claims)
    level = slope = 0.0
    for height, change in bends if left > 0 else ():
        step = slope * (height - level)
        if step >= left:
            level += left / slope
            break
        left, level, slope = left - step, height, slope + change
    return [max(floor, min(level * weight, ceiling)) for floor, ceiling, weight in claims]
