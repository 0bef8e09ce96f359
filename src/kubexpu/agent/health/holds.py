"""The reasons, besides a fault, for which a chip takes no new pod."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.health.policy import HealthPolicy
from kubexpu.agent.stored import read_stored, write_stored
from kubexpu.kube.cordons import Cordons
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Fault
from kubexpu.model.units import counted
from kubexpu.vendors.faults import HUNG, LOST

QUARANTINED = "quarantined"
OCCUPIED = "occupied"
RESERVED = "reserved"


class _Stored(msgspec.Struct, kw_only=True):
    """By UUID, so a card that replaces another starts with a clean record."""

    version: Literal[1] = 1
    outages: dict[str, list[float]] = {}
    """When each of the recent ones began, in seconds since the epoch."""
    quarantines: dict[str, str] = {}
    cordons: dict[str, str] = {}
    """A copy of the node's, for an agent that starts while the API server is away."""


class Holds:
    def __init__(self, cards: NodeCards, path: Path) -> None:
        self._cards = cards
        self._path = path
        self._stored = read_stored(path, _Stored, "no chip is in quarantine")
        self._occupied: dict[str, Fault] = {}
        self._reserved: dict[str, Fault] = {}
        self._show()

    @property
    def cordons(self) -> dict[str, str]:
        return self._stored.cordons

    def is_set_aside(self, chip: Chip) -> bool:
        """Until a person returns it."""
        return chip.uuid in self._stored.cordons or chip.uuid in self._stored.quarantines

    def count_outage(
        self, chip: Chip, fault: Fault, policy: HealthPolicy, now: float
    ) -> str | None:
        """If that puts the chip in quarantine, it says why."""
        stored, hours = self._stored, policy.quarantine_hours
        if not policy.quarantine_after or chip.uuid in stored.quarantines:
            return None
        recent = [each for each in stored.outages.get(chip.uuid, ()) if now - each < hours * 3600]
        stored.outages[chip.uuid] = recent = [*recent, now]
        if len(recent) >= policy.quarantine_after:
            outages, period = counted(len(recent), "outage"), counted(hours, "hour")
            stored.quarantines[chip.uuid] = f"{outages} in {period}, the last for {fault.code}"
        self._store()
        return stored.quarantines.get(chip.uuid)

    def obey(self, cordons: Cordons) -> None:
        if cordons.pardons or cordons.reasons != self._stored.cordons:
            self._stored.cordons = dict(cordons.reasons)
            for uuid in cordons.pardons:
                self._stored.outages.pop(uuid, None)
                self._stored.quarantines.pop(uuid, None)
            self._store()

    def set_occupant(self, chip: Chip, who: str | None) -> None:
        if who:
            self._occupied[chip.uuid] = Fault(code=OCCUPIED, meaning=f"by {who}")
        else:
            self._occupied.pop(chip.uuid, None)
        self._show()

    @contextmanager
    def reserving(self, chips: Iterable[Chip], purpose: str) -> Iterator[None]:
        """One at a time."""
        self._reserved = {chip.uuid: Fault(code=RESERVED, meaning=purpose) for chip in chips}
        self._show()
        try:
            yield
        finally:
            self._reserved = {}
            self._show()

    def _store(self) -> None:
        self._show()
        write_stored(self._path, self._stored)

    def _show(self) -> None:
        """Of several holds on a chip, the report names the one that lasts longest."""
        cordons = Cordons(reasons=self._stored.cordons)
        cordoned = {uuid: hold for uuid in cordons.reasons if (hold := cordons.hold_on(uuid))}
        quarantined = {
            uuid: Fault(code=QUARANTINED, meaning=reason)
            for uuid, reason in self._stored.quarantines.items()
        }
        self._cards.set_holds(self._reserved | self._occupied | quarantined | cordoned)


def all_fell_silent(cards: NodeCards, chip: Chip) -> bool:
    """As at a reload of their driver or a reset by hand, which says nothing against this chip."""
    silent = {key for key, fault in cards.outages.items() if fault.code in (LOST, HUNG)}
    return any(
        len(each.chips) > 1
        and any(peer.uuid == chip.uuid for peer in each.chips)
        and all(peer.id in silent for peer in each.chips)
        for each in cards.inventories
    )
