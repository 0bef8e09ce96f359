"""What is booked on a chip."""

from collections.abc import Iterable, Mapping
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from kubexpu.model.chips import Chip
from kubexpu.model.request import WHOLE, Request


class Usage(Struct, frozen=True, kw_only=True):
    memory_mib: int = 0
    core_percent: int = 0
    slices: int = 0
    """Tenants that kubelet counts in anonymous slots."""
    whole: int = 0
    """Tenants that hold the chip under its real id."""
    exclusive: int = 0
    """Tenants of either kind that keep the chip to themselves."""
    time_sliced: int = 0

    @classmethod
    def of(cls, request: Request, chip: Chip) -> Self:
        return cls(
            memory_mib=0 if request.time_sliced else request.memory_on(chip),
            core_percent=request.core_percent,
            slices=int(request.in_slots),
            whole=int(not request.in_slots),
            exclusive=int(not request.in_slots or request.core_percent == WHOLE),
            time_sliced=int(request.time_sliced),
        )

    @property
    def tenants(self) -> int:
        return self.slices + self.whole

    def __add__(self, other: Self) -> Self:
        return type(self)(
            memory_mib=self.memory_mib + other.memory_mib,
            core_percent=self.core_percent + other.core_percent,
            slices=self.slices + other.slices,
            whole=self.whole + other.whole,
            exclusive=self.exclusive + other.exclusive,
            time_sliced=self.time_sliced + other.time_sliced,
        )

    def __sub__(self, other: Self) -> Self:
        return self._with(map(int.__sub__, astuple(self), astuple(other)))

    def peak(self, other: Self) -> Self:
        """What must be booked for two uses that follow each other."""
        return self._with(map(max, astuple(self), astuple(other)))

    def _with(self, values: Iterable[int]) -> Self:
        return type(self)(**dict(zip(self.__struct_fields__, values, strict=True)))


IDLE = Usage()

Booking = Mapping[str, Usage]
"""Usage by chip id."""


def total(bookings: Iterable[Booking]) -> dict[str, Usage]:
    result: dict[str, Usage] = {}
    for booking in bookings:
        for chip_id, usage in booking.items():
            result[chip_id] = result[chip_id] + usage if chip_id in result else usage
    return result
