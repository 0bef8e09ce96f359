"""Knows what a reset would disturb."""

import asyncio
from collections.abc import Callable, Collection, Sequence

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.health.processes import Census
from kubexpu.agent.ledger import Ledger
from kubexpu.kube.mirror import Mirror
from kubexpu.model.chips import Chip, Inventory

FRESH_LOOK_SECONDS = 10


class Idleness:
    def __init__(
        self,
        cards: NodeCards,
        ledger: Ledger,
        pods: Mirror[LocalPod],
        census: Census,
        partitions: Callable[[], Sequence[Inventory]] = tuple,
        being_cut: Collection[str] = (),
    ) -> None:
        """`being_cut` has, at any time, the UUIDs of the chips that are measured or cut anew."""
        self._partitions = partitions
        self._being_cut = being_cut
        self._cards = cards
        self._ledger = ledger
        self._pods = pods
        self._census = census

    def obstacle(self, chips: Sequence[Chip]) -> str | None:
        grants = self._ledger.grants
        taken = {chip_id: grant.pod for grant in grants.values() for chip_id in grant.booking}
        taken |= dict.fromkeys(self._cards.foreign, "another device plugin")
        for local in self._pods.items.values():
            pod = local.pod
            if pod.requests and not pod.finished:
                if not (pod.assignment or pod.uid in grants):
                    return f"the chips of {pod} are not known yet"
                taken |= {each: str(pod) for ids in (pod.assignment or {}).values() for each in ids}
        for part in (part for inventory in self._partitions() for part in inventory.chips):
            if part.part_of and part.id in taken:
                taken[part.part_of.chip] = taken[part.id]
        for chip in chips:
            processes = self._census.latest.get(chip.uuid)
            if chip.id in taken:
                return f"{taken[chip.id]} holds chip {chip.index}"
            if chip.uuid in self._being_cut:
                return f"chip {chip.index} is being divided"
            if processes:
                return f"process {processes[0].pid} uses chip {chip.index}"
            if processes is None and chip.id not in self._cards.outages:
                return f"the processes on chip {chip.index} cannot be listed"
        return None

    async def look_again(self, chips: Sequence[Chip]) -> bool:
        """Says whether the API server and the chips that answer have been heard afresh."""
        listed = [chip for chip in chips if chip.uuid in self._census.latest]
        try:
            async with asyncio.timeout(FRESH_LOOK_SECONDS):
                await self._pods.catch_up()
                await asyncio.gather(*map(self._census.next, listed))
        except TimeoutError:
            return False
        return True
