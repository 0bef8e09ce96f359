"""The rules that a dialect sets for the amounts of one container."""

import math
from collections.abc import Iterator

from kubexpu.model.dialects.containers import Amounts
from kubexpu.model.dialects.table import Dialect
from kubexpu.model.request import WHOLE

Breach = tuple[str, str, str]
"""The resource name, the cause and the fix."""

# The API server respells quantities, so only its size gives away an amount of bytes. No card has
# this many MiB, and no useful slice has so few bytes.
_SURELY_BYTES = 2**24


def breaches(dialect: Dialect, amounts: Amounts) -> Iterator[Breach]:
    yield from _count_breaches(dialect, amounts)
    for name, amount in amounts.items():
        if name == dialect.memory:
            yield from _memory_breaches(dialect, name, amount)
        elif name == dialect.cores:
            yield from _core_breaches(dialect, name, amount)
        elif name == dialect.memory_percent and amount > WHOLE:
            yield name, f"{name} is {amount}, but it is a percentage of one card", "write 1 to 100"


def _count_breaches(dialect: Dialect, amounts: Amounts) -> Iterator[Breach]:
    counts = {name: amount for name, amount in amounts.items() if name in dialect.counts}
    if len(set(counts.values())) > 1:
        cause = " but ".join(f"{name} is {amount}" for name, amount in counts.items())
        yield next(iter(counts)), f"{cause}, and all count the same cards", "keep one of them"
    if not counts and not any(amounts.get(name) for name in dialect.implies_one_card):
        name = next(iter(amounts))
        yield name, f"{name} is set, but not the number of cards", f"add {dialect.count}: 1"


def _memory_breaches(dialect: Dialect, name: str, amount: int) -> Iterator[Breach]:
    if amount == 0 and not dialect.zero_memory_is_absent:
        yield name, f"{name} is 0", "write 1 or more, or leave it out for all of the card's memory"
    if amount >= _SURELY_BYTES:
        unit = "MiB" if dialect.memory_unit_mib == 1 else "GiB"
        meant = math.ceil(amount / (dialect.memory_unit_mib * 2**20))
        yield (
            name,
            f"{name} counts {unit}, so with its unit it asks for {amount} {unit}",
            f"write {meant}, with no unit",
        )


def _core_breaches(dialect: Dialect, name: str, amount: int) -> Iterator[Breach]:
    step = dialect.core_step
    if amount > WHOLE and not dialect.clamps_cores:
        yield name, f"{name} is {amount}, but it is a percentage of one card", "write 0 to 100"
    elif amount % step:
        below = amount - amount % step
        # 0 is no rounding down: it lifts the cap.
        nearest = f"{below} or {below + step}" if below else str(step)
        yield name, f"{name} is {amount}, which is not a multiple of {step}", f"write {nearest}"
