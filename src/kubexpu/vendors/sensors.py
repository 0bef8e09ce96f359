"""The part of the seam that measures chips: `Driver.sensors`."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol

from msgspec import Struct

from kubexpu.model.chips import Chip

MEGA = 10**6

Probe = tuple[tuple[str, ...], Callable[[], Iterable[float | None]]]
"""The names of some figures, and a question to the driver that gives them in that order."""


class Nameplate(Struct, frozen=True, kw_only=True):
    """Empty where the driver does not say."""

    pci_address: str = ""
    driver_version: str = ""
    model: str = ""
    """As the vendor's own exporter spells it."""
    card: int | None = None
    """The board that it sits on, where one may carry several chips."""


class Measurement(Struct, frozen=True, kw_only=True):
    figures: dict[str, float]
    """In base units, by the fields of `Telemetry`, and by other names what one vendor has alone."""
    supported: frozenset[str]
    """The names of those, and of the figures that could not be read this time."""
    process_compute: dict[int, float] | None = None
    """Each busy process's part of the chip's time, by host pid. None if the driver cannot tell."""


class Sensors(Protocol):
    """Each call may raise DriverError, and on a sick chip may never return."""

    def nameplate(self, chip: Chip) -> Nameplate: ...

    def measure(self, chip: Chip) -> Measurement: ...


class Unsupported(Exception):
    """The chip or its driver has no such figure."""


class Unreadable(Exception):
    """The figure could not be had this time, but the chip is there."""


def take(probes: Iterable[Probe]) -> tuple[dict[str, float], frozenset[str]]:
    """The figures, and the names of all that are supported."""
    figures: dict[str, float] = {}
    supported: set[str] = set()
    for names, ask in probes:
        with suppress(Unsupported):
            with suppress(Unreadable):
                answers = zip(names, ask(), strict=True)
                figures.update((name, value) for name, value in answers if value is not None)
            supported.update(names)
    return figures, frozenset(supported)


def ratio(percent: int) -> float | None:
    """Drivers give numbers past 100 for "unknown"."""
    return percent / 100 if 0 <= percent <= 100 else None
