"""What a pod costs on a meter, exactly, whichever dialect it was written in."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from kubexpu.model.assignment import tenancies
from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.cluster import Pod
from kubexpu.model.cuts import can_cut, cut_for
from kubexpu.model.meters import Amount, CardMeter, Measure, Meter, meter_of
from kubexpu.model.regimes import Cutter, Divided, Part
from kubexpu.model.request import WHOLE, ChipModel, Request

COUNTS = (Measure.CARDS, Measure.SLOTS)


class ChipType(Struct, frozen=True, cache_hash=True):
    """All of a chip that bears on a charge."""

    model: ChipModel
    memory_mib: int
    cutter: Cutter | None = None
    part: Part | None = None

    @classmethod
    def of(cls, chip: Chip, inventory: Inventory) -> "ChipType":
        model = ChipModel.of(chip, inventory)
        if not chip.regime:
            return cls(model, chip.memory_mib)
        return cls(
            model, chip.memory_mib, chip.cutter, chip.part_of and replace(chip.part_of, chip="")
        )

    def serves(self, request: Request) -> bool:
        if not self.model.serves(request):
            return False
        if self.cutter:
            return can_cut(request, self.cutter, self.memory_mib)
        return self.part is not None or (request.memory_mib or 0) <= self.memory_mib

    def counts_on(self, meter: CardMeter) -> bool:
        advertised, _ = meter_of(self.model.resource)
        return self.model.vendor is meter.vendor and (
            meter.kind in (None, *self.model.kinds)
            or (isinstance(advertised, CardMeter) and advertised.kind == meter.kind)
        )


ChipTypes = frozenset[ChipType]


def chip_types(inventories: Iterable[Inventory]) -> ChipTypes:
    return frozenset(
        ChipType.of(chip, each)
        for each in inventories
        for chip in each.chips
        if not isinstance(chip.regime, Divided)
    )


class Bill(Struct, frozen=True):
    """A pod, and the chips that it has or may get."""

    pod: Pod
    inventories: tuple[Inventory, ...] = ()
    """Of its node, once it has one."""
    choice: ChipTypes = frozenset()
    """Until then."""
    cheapest: bool = False
    """Which chips to assume where it has none yet. The dearest never let a limit be passed."""

    def charge(self, meter: Meter) -> Amount:
        if isinstance(meter, str):
            return self.pod.demand.get(meter, 0)
        requests = self.pod.requests
        if len(requests) == 1:
            return self._of(requests[0], meter)
        cuts = [chip.cutter is not None for chip in self.choice or chip_types(self.inventories)]
        together = tenancies(requests, hard=any(cuts) and (all(cuts) or not self.cheapest))
        return max(sum(self._of(each, meter) for each in phase) for phase in together)

    def _of(self, request: Request, meter: CardMeter) -> Amount:
        if request.vendor is not meter.vendor:
            return 0
        ids = (self.pod.assignment or {}).get(request.container, ())
        given = [
            _per_card(meter, request, ChipType.of(chip, inventory))
            for inventory in self.inventories
            for chip in inventory.chips
            if chip.id in ids
        ]
        if len(given) == request.cards:
            return sum(given[1:], given[0])
        least, most = _range(meter, request, self.choice or chip_types(self.inventories))
        return least if self.cheapest else most


@lru_cache(maxsize=4096)
def _range(meter: CardMeter, request: Request, choice: ChipTypes) -> tuple[Amount, Amount]:
    able = [chip for chip in choice if chip.serves(request)]
    if request.partition and not able:
        return 0, 0
    prices = [_per_card(meter, request, chip) for chip in able or [_unseen_chip(request)]]
    return request.cards * min(prices), request.cards * max(prices)


def _unseen_chip(request: Request) -> ChipType:
    """Of no known size, so only what the request itself says is charged."""
    kinds = (request.chips.kind,) if request.chips.kind else ()
    return ChipType(ChipModel(request.vendor, min(request.resources, default=""), "", kinds), 0)


@lru_cache(maxsize=4096)
def _per_card(meter: CardMeter, request: Request, chip: ChipType) -> Amount:
    # The size of what another plugin serves is not known.
    if not chip.counts_on(meter) or (chip.part and not chip.part.chip_cores):
        return 0
    mib, memory, cores = _taken(request, chip)
    share = max(memory, cores) / WHOLE
    price: Amount = {
        Measure.CARDS: 0 if meter.paired and request.time_sliced else share,
        Measure.SLOTS: 0 if meter.paired and not request.in_slots else 1,
        Measure.MEMORY_MIB: mib,
        Measure.MEMORY_PERCENT: memory,
        Measure.CORE_PERCENT: cores,
    }[meter.measure]
    return price.numerator if price.denominator == 1 else price  # Whole numbers add up faster.


def _taken(request: Request, chip: ChipType) -> tuple[int, Fraction, Fraction]:
    """Memory in MiB and in percent of the physical chip's, and cores in percent."""

    def percent(part: int, total: int) -> Fraction:
        return Fraction(WHOLE * part, total) if total else Fraction(0)

    if part := chip.part:
        mib = chip.memory_mib
        return mib, percent(mib, part.chip_mib), percent(part.cores, part.chip_cores)
    if chip.cutter:
        if not (cut := cut_for(request, chip.cutter)):
            return chip.memory_mib, Fraction(WHOLE), Fraction(WHOLE)
        takes, total = cut.takes, chip.cutter.total
        mib = takes.memory_mib
        return mib, percent(mib, total.memory_mib), percent(takes.cores, total.cores)
    # Nothing holds a time slice to less than the whole card.
    cores = Fraction(WHOLE if request.time_sliced else request.core_percent)
    if request.memory_mib is None:
        mib = chip.memory_mib * request.memory_percent // WHOLE
        return mib, Fraction(request.memory_percent), cores
    return request.memory_mib, percent(request.memory_mib, chip.memory_mib), cores


def supply(meter: CardMeter, chip: Chip, inventory: Inventory) -> float:
    """What pods can be charged for the chip before it is full."""
    if not ChipType.of(chip, inventory).counts_on(meter):
        return 0
    return {
        Measure.CARDS: 1,
        Measure.SLOTS: chip.most_slices,
        Measure.MEMORY_MIB: chip.bookable_mib,
        Measure.MEMORY_PERCENT: WHOLE * chip.memory_ratio,
        Measure.CORE_PERCENT: chip.bookable_cores,
    }[meter.measure]


def least_charge(meter: Meter, totals: Mapping[str, int]) -> Amount:
    """For pods of which only the sums are known, such as a PodGroup's `minResources`."""
    if isinstance(meter, str):
        return totals.get(meter, 0)
    named = [
        (other, amount * unit)
        for name, amount in totals.items()
        for other, unit in [meter_of(name)]
        if amount and isinstance(other, CardMeter) and other.vendor is meter.vendor
    ]
    sliced = any(other.measure not in COUNTS for other, _ in named)
    bounds: list[Amount] = [0]
    for other, amount in named:
        if not meter.covers(other):
            continue
        if other.measure is meter.measure and not (meter.measure is Measure.CARDS and sliced):
            bounds.append(amount)
        elif (meter.measure, other.measure) == (Measure.CARDS, Measure.CORE_PERCENT):
            bounds.append(Fraction(amount, WHOLE))
        elif {meter.measure, other.measure} == set(COUNTS) and not (meter.paired or sliced):
            bounds.append(amount)
    return max(bounds)
