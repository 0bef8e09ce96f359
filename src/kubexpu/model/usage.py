"""What is booked on a chip."""

from collections.abc import Iterable, Mapping
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from kubexpu.model.chips import Chip
from kubexpu.model.cuts import cut_for
from kubexpu.model.regimes import Cut, Cutter, PrivilegedSharing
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
    ai_cores: int = 0
    """This and the next two are what vNPUs take."""
    ai_cpus: int = 0
    media_percent: int = 0

    @classmethod
    def of(cls, request: Request, chip: Chip) -> Self:
        in_slots, alone = request.in_slots, request.core_percent == WHOLE
        if regime := chip.regime:
            if isinstance(regime, Cutter) and (cut := cut_for(request, regime)):
                return cls.of_cut(cut, regime)
            if not isinstance(regime, PrivilegedSharing):
                return cls._all_of(chip, by_id=request.holds_by_id(chip))
            alone = alone or not request.privileged
        return cls(
            memory_mib=0 if request.time_sliced else request.memory_on(chip),
            core_percent=request.core_percent,
            slices=int(in_slots),
            whole=int(not in_slots),
            exclusive=int(alone or not in_slots),
            time_sliced=int(request.time_sliced),
        )

    @classmethod
    def of_cut(cls, cut: Cut, cutter: Cutter) -> Self:
        percent = WHOLE * cut.takes.cores // cutter.total.cores
        return cls(
            memory_mib=cut.takes.memory_mib,
            core_percent=percent,
            slices=1,
            ai_cores=cut.takes.cores,
            ai_cpus=cut.takes.cpus,
            media_percent=percent if cut.media is None else WHOLE * cut.media,
        )

    @classmethod
    def _all_of(cls, chip: Chip, *, by_id: bool) -> Self:
        return cls(
            memory_mib=chip.memory_mib,
            core_percent=WHOLE,
            slices=int(not by_id),
            whole=int(by_id),
            exclusive=1,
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
            ai_cores=self.ai_cores + other.ai_cores,
            ai_cpus=self.ai_cpus + other.ai_cpus,
            media_percent=self.media_percent + other.media_percent,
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
