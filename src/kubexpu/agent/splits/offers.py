"""The node's chips and partitions as they are handed out, given how each chip is divided."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.ledger import ContainerGrant, Ledger
from kubexpu.agent.settings import Settings
from kubexpu.agent.splits.intents import Intents
from kubexpu.agent.splits.naming import name_partitions
from kubexpu.agent.splits.notes import read_notes
from kubexpu.agent.splits.workshop import Survey, Workshop
from kubexpu.agent.stored import write_stored
from kubexpu.model.assignment import chips_by_id
from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.cluster import Fault
from kubexpu.model.dialects.partitions import NPU_CORE
from kubexpu.model.partitions import Partition
from kubexpu.model.regimes import Cutter, Divided, MigStrategy, PrivilegedSharing, Regime
from kubexpu.model.request import SLICE_RESOURCES
from kubexpu.model.usage import Usage, total


class Offers:
    """It calls no driver. What is known is put into its fields, by chip UUID."""

    def __init__(self, settings: Settings, cards: NodeCards, ledger: Ledger) -> None:
        self._cards = cards
        self._ledger = ledger
        self._notes_path = settings.state_dir / "splits.json"
        self.notes = read_notes(self._notes_path)
        self.intents = {each: Intents(settings.state_dir / "made" / each) for each in Vendor}
        self.surveys: dict[str, Survey] = {}
        self.closed: set[str] = set()
        """They take no new slice, as they wait to change between soft and hard mode."""
        self.vacating: set[str] = set()
        """The scheduler is kept off them, so that no pod is on its way when kubelet is."""
        self.vacated: set[str] = set()
        """They take nothing, as they are being cut."""
        self.claims: set[str] | None = None
        """Those of live pods, once these are known."""
        self.refresh()

    def note(self, **changes: Any) -> None:
        if (notes := replace(self.notes, **changes)) != self.notes:
            self.notes = notes
            write_stored(self._notes_path, notes)

    def refresh(self) -> None:
        self.inventories = tuple(
            replace(each, chips=tuple(self._as_divided(chip, each) for chip in each.chips))
            for each in self._cards.inventories
        )
        self.static: dict[str, Partition] = {
            each.id: each
            for chip in self._cards.chips.values()
            if chip.uuid not in self.vacated
            for each in self.survey(chip).static
        }
        self.partitions = tuple(self._partitions()) if self.static else ()
        self.all = self.inventories + self.partitions
        self.chips = chips_by_id(self.all)
        self._cards.split = frozenset(
            each.uuid
            for inventory in self.inventories
            for chip in inventory.chips
            if isinstance(chip.regime, Cutter | Divided)
            for each in card_of(chip, inventory)
        )

    def workshop(self, chip: Chip) -> Workshop:
        driver = self._cards.driver_of(chip.id)
        return Workshop(chip, driver.partitioner, self.intents[driver.inventory.vendor])

    def survey(self, chip: Chip) -> Survey:
        return self.surveys.get(chip.uuid, Survey())

    def vnpu_of(self, claim: str) -> Partition | None:
        return next(
            (each.made[claim] for each in self.surveys.values() if claim in each.made), None
        )

    def is_wanted(self, claim: str) -> bool:
        return (
            self.claims is None
            or claim in self.claims
            or any(claim in grant.references for grant in self._ledger.grants.values())
        )

    def leftovers(self) -> dict[str, Usage]:
        """What vNPUs take whose pods have ended."""
        return total(
            {chip.id: _taken_by(intent.template, chip)}
            for inventory in self.inventories
            for intent in self.intents[inventory.vendor]
            if not self.is_wanted(intent.claim)
            for chip in inventory.chips
            if chip.index == intent.chip
        )

    def barred(self) -> frozenset[str]:
        """What no pod is newly given. An operator may have cut a chip under a pod that has it."""
        barred = self._cards.barred
        if not self.static:
            return barred
        taken = barred | self.held_uncut()
        return barred.union(key for key, each in self.static.items() if each.chip in taken)

    def held_uncut(self) -> set[str]:
        """The chips that containers have whole or in soft slices."""
        uncut = (each for each in self._granted() if not (each.partitions or each.cut))
        return {chip_id for each in uncut for chip_id in each.chips}

    def withheld(self) -> set[str]:
        """Chips that are not given whole. A name that stands for partitions means nothing else."""
        taken = {inventory.resource for inventory in self.partitions}
        return {
            chip.id
            for inventory in self.inventories
            for chip in inventory.chips
            if inventory.resource in taken
            or isinstance(chip.regime, Divided)
            or self.survey(chip).divided
        }

    def leaving(self) -> set[str]:
        """The ids of the `vacating` chips and of their partitions."""
        return {key for key, chip in self.chips.items() if chip.uuid in self.vacating}

    def with_partitions(self, faults: Mapping[str, Fault]) -> dict[str, Fault]:
        parts = {key: faults[each.chip] for key, each in self.static.items() if each.chip in faults}
        return {**faults, **parts}

    def reported(self) -> tuple[Inventory, ...]:
        """On a closed chip the agent honours what was promised, and the scheduler adds nothing."""
        closed = self.closed | self.vacating

        def as_reported(chip: Chip) -> Chip:
            if chip.uuid not in closed or isinstance(chip.regime, Divided):
                return chip
            return replace(chip, max_slices=0, regime=chip.cutter and replace(chip.cutter, most=0))

        return tuple(
            replace(each, chips=tuple(map(as_reported, each.chips))) for each in self.inventories
        )

    def slots(self) -> dict[str, int]:
        """How many kubelet is offered. It fails a pod whose slot is gone when it restarts, so the
        numbers do not follow single chips."""
        slots, cards = {}, self._cards
        for inventory in cards.inventories:
            chips = inventory.chips
            cutter = next((self.cutter_of(each) for each in chips if self.is_hard(each)), None)
            slots[SLICE_RESOURCES[inventory.vendor]] = (
                cards.slices_per_card * len(chips)
                if cutter or self.notes.privileged_slices or self._is_overfull(inventory)
                else sum(chip.max_slices for chip in chips)
            )
            if cutter:
                cores = cutter.total.cores
                slots[NPU_CORE] = cores * len(chips)
                slots |= {
                    cut.resource: cores // cut.takes.cores * len(chips) for cut in cutter.cuts
                }
        static = {inventory.resource for inventory in self.partitions}
        return {name: count for name, count in slots.items() if name not in static}

    def is_hard(self, chip: Chip) -> bool:
        return chip.uuid in self.notes.hard

    def make_of(self, chip: Chip) -> str:
        """Chips of one make have templates of the same sizes. A profile may bring others."""
        templates = (each.name for found in self._cards.inventories for each in found.templates)
        return " ".join((chip.model, str(chip.memory_mib), *templates))

    def cutter_of(self, chip: Chip) -> Cutter | None:
        return self.notes.cutters.get(self.make_of(chip))

    def set_cutter(self, chip: Chip, cutter: Cutter) -> None:
        self.note(cutters=self.notes.cutters | {self.make_of(chip): cutter})

    def mig_profiles(self) -> set[str]:
        cards = self._cards
        return {
            each.template
            for inventory in cards.inventories
            for chip in (inventory.chips if inventory.vendor is Vendor.NVIDIA else ())
            for each in self.survey(chip).static
            if each.resource
        }

    def _granted(self) -> list[ContainerGrant]:
        return [
            each for grant in self._ledger.grants.values() for each in grant.containers.values()
        ]

    def _is_overfull(self, inventory: Inventory) -> bool:
        limited = {chip.id: chip.max_slices for chip in inventory.chips if chip.max_slices == 1}
        usage = self._ledger.usage() if limited else {}
        return any(used.slices > 1 for chip_id, used in usage.items() if chip_id in limited)

    def _as_divided(self, chip: Chip, inventory: Inventory) -> Chip:
        survey, regime = self.survey(chip), self._regime(chip, inventory)
        if regime is None:
            return chip
        if survey.divided and survey.made and (cutter := self.cutter_of(chip)):
            regime = replace(cutter, most=0)  # An operator has added to the agent's own.
        is_soft = isinstance(regime, PrivilegedSharing)
        return replace(chip, regime=regime, max_slices=chip.max_slices if is_soft else 0)

    def _regime(self, chip: Chip, inventory: Inventory) -> Regime | None:
        if chip.uuid in self.vacated or self.survey(chip).divided:
            return Divided()
        if self.is_hard(chip) or self.intents[inventory.vendor].on(chip.index):
            return self.cutter_of(chip) or Divided()
        if self.notes.privileged_slices and chip.max_slices < self._cards.slices_per_card:
            return PrivilegedSharing(self._cards.slices_per_card)
        return None

    def _partitions(self) -> Iterator[Inventory]:
        surveys = {key: each for key, each in self.surveys.items() if key not in self.vacated}
        strategy = self.notes.strategy
        if strategy is MigStrategy.SINGLE and len(self.mig_profiles()) != 1:
            strategy = MigStrategy.MIXED
        for inventory in self._cards.inventories:
            yield from name_partitions(inventory, surveys, self._granted(), strategy)


def card_of(chip: Chip, inventory: Inventory) -> list[Chip]:
    """The chips whose sharing the driver may set together with this one's."""
    if inventory.vendor is not Vendor.ASCEND or inventory.topology.group_size != 2:
        return [chip]
    return [each for each in inventory.chips if each.index // 2 == chip.index // 2]


def _taken_by(template: str | None, chip: Chip) -> Usage:
    if cutter := chip.cutter:
        for cut in cutter.cuts:
            if cut.name == template:
                return Usage.of_cut(cut, cutter)
    return Usage(slices=1, exclusive=1)
