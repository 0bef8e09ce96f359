"""What a resource name measures when it stands in a limit. Dialects' synonyms share a meter."""

import enum
from collections.abc import Iterator, Sequence
from fractions import Fraction

from msgspec import Struct
from msgspec.structs import replace

from kubexpu.model.chips import Vendor
from kubexpu.model.dialects.table import DIALECTS, WHOLE_RESOURCES
from kubexpu.model.request import SLICE_RESOURCES
from kubexpu.model.units import format_amount

Amount = int | Fraction


class Measure(enum.Enum):
    CARDS = enum.auto()
    """A slice counts as its share of each card."""
    SLOTS = enum.auto()
    """Each card that a container gets counts one, however little of it that is."""
    MEMORY_MIB = enum.auto()
    MEMORY_PERCENT = enum.auto()
    CORE_PERCENT = enum.auto()


class CardMeter(Struct, frozen=True, cache_hash=True):
    measure: Measure
    vendor: Vendor
    kind: str | None = None
    """Only chips that answer to this name count."""
    paired: bool = False
    """Cards and slots are limited side by side, so whole cards count only as cards, and time
    slices only as slots."""

    def covers(self, other: "CardMeter") -> bool:
        return self.vendor is other.vendor and self.kind in (None, other.kind)


Meter = CardMeter | str
"""Any other resource is its own meter, and is counted as pods request it."""


def _card_meters() -> Iterator[tuple[str, tuple[CardMeter, int]]]:
    for dialect in DIALECTS:
        counts_slices = dialect.count in SLICE_RESOURCES.values() or (
            dialect.in_slots and not dialect.whole
        )
        counts = dialect.whole if dialect.count in WHOLE_RESOURCES else (dialect.count,)
        for name, measure, unit in (
            *((name, Measure.SLOTS if counts_slices else Measure.CARDS, 1) for name in counts),
            (dialect.memory, Measure.MEMORY_MIB, dialect.memory_unit_mib),
            (dialect.memory_percent, Measure.MEMORY_PERCENT, 1),
            (dialect.cores, Measure.CORE_PERCENT, 1),
        ):
            if name:
                yield name, (CardMeter(measure, dialect.vendor, dialect.kind), unit)


# Reversed, so that the first dialect to use a name says what it means.
_CARD_METERS = dict(reversed([*_card_meters()]))


def meter_of(resource: str) -> tuple[Meter, int]:
    """And how many of the meter's units make one of the name's."""
    return _CARD_METERS.get(resource, (resource, 1))


class Limit(Struct, frozen=True):
    """One line of a quota, or of a queue's capability, guarantee or deserved share."""

    name: str
    """As it was written."""
    meter: Meter
    amount: Amount
    """In the meter's units."""
    unit: int = 1

    def figure(self, amount: Amount | float) -> str:
        """Some of the meter's units, in the name's."""
        if isinstance(self.meter, str):
            return format_amount(self.meter, round(amount))
        return f"{float(amount / self.unit):.4f}".rstrip("0").rstrip(".")


def limit_on(resource: str, amount: Amount = 0, name: str = "") -> Limit:
    meter, unit = meter_of(resource)
    return Limit(name or resource, meter, amount * unit, unit)


def with_pairs(limits: Sequence[Limit]) -> tuple[Limit, ...]:
    """Marks the limits on cards and on slots that stand side by side."""
    meters = [each.meter for each in limits if isinstance(each.meter, CardMeter)]

    def marked(limit: Limit) -> Limit:
        meter = limit.meter
        if isinstance(meter, CardMeter) and any(
            {meter.measure, other.measure} == {Measure.CARDS, Measure.SLOTS}
            and (meter.covers(other) or other.covers(meter))
            for other in meters
        ):
            return replace(limit, meter=replace(meter, paired=True))
        return limit

    return tuple(map(marked, limits))
