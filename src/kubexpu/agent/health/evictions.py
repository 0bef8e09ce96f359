"""Evicts the pods on chips that are out of service."""

import asyncio
from collections.abc import Mapping

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.health.notices import Notices
from kubexpu.agent.health.watch import RESETTING
from kubexpu.agent.ledger import Ledger
from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.pod_writes import evict_pod
from kubexpu.model.cluster import Pod

HEAD_START_SECONDS = 3
"""For the scheduler, which recovers a job only if it finds a member on the faulty chip."""


class Evictions:
    def __init__(
        self,
        api: Api,
        cards: NodeCards,
        ledger: Ledger,
        pods: Mapping[str, LocalPod],
        notices: Notices,
    ) -> None:
        self._api = api
        self._cards = cards
        self._ledger = ledger
        self._pods = pods
        self._notices = notices
        self._refused: set[str] = set()

    async def sweep(self) -> None:
        """A refusal, such as a disruption budget's, is told once and tried again next time."""
        due = self._stricken().keys()
        self._refused &= due
        if due:
            await asyncio.sleep(HEAD_START_SECONDS)
            stricken = self._stricken()
            await asyncio.gather(*(self._evict(*stricken[uid]) for uid in due & stricken.keys()))

    def _stricken(self) -> dict[str, tuple[Pod, str]]:
        return {
            uid: (local.pod, f"{chip_id} is out of service: {fault}")
            for chip_id, fault in self._cards.outages.items()
            if fault != RESETTING
            for uid, grant in self._ledger.grants.items()
            if chip_id in grant.booking
            and (local := self._pods.get(uid))
            and not (local.pod.terminating or local.pod.finished)
        }

    async def _evict(self, pod: Pod, why: str) -> None:
        try:
            await evict_pod(self._api, pod)
        except ApiError as error:
            if pod.uid not in self._refused:
                self._refused.add(pod.uid)
                message = f"{why}, but this pod cannot be evicted yet: {error}"
                self._notices.warn_pod(pod, "EvictionRefused", message)
        else:
            self._notices.warn_pod(pod, "Evicted", f"Evicted because {why}.")
