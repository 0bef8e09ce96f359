"""Knows what a reset would disturb."""

import asyncio
from collections.abc import Sequence

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.health.processes import Census
from kubexpu.agent.ledger import Ledger
from kubexpu.kube.mirror import Mirror
from kubexpu.model.chips import Chip

FRESH_LOOK_SECONDS = 10


class Idleness:
    def __init__(
        self, cards: NodeCards, ledger: Ledger, pods: Mirror[LocalPod], census: Census
    ) -> None:
        self._cards = cards
        self._ledger = ledger
        self._pods = pods
        self._census = census

    def obstacle(self, chips: Sequence[Chip]) -> str | None:
        grants = self._ledger.grants
        taken = {chip_id: grant.pod for grant in grants.values() for chip_id in grant.booking}
        for local in self._pods.items.values():
            pod = local.pod
            if pod.requests and not pod.finished:
                if not (pod.assignment or pod.uid in grants):
                    return f"the chips of {pod} are not known yet"
                taken |= {each: str(pod) for ids in (pod.assignment or {}).values() for each in ids}
        for chip in chips:
            processes = self._census.latest.get(chip.uuid)
            if chip.id in taken:
                return f"{taken[chip.id]} holds chip {chip.index}"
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
