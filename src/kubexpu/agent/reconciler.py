"""Tells kubelet and the API server what follows from the node's cards and its pods."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from kubexpu.agent.bookkeeper import Bookkeeper, allocations_in
from kubexpu.agent.cards import NodeCards
from kubexpu.agent.coexistence.inheritance import Inheritance
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.kubelet.records import Checkpoint, KubeletRecords
from kubexpu.agent.publisher import NodePublisher
from kubexpu.agent.resources import DeviceLists
from kubexpu.agent.splits.keeper import SplitKeeper
from kubexpu.agent.splits.offers import Offers
from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.events import Events
from kubexpu.kube.mirror import Mirror
from kubexpu.kube.pods import pod_path
from kubexpu.model.cluster import NodeReport
from kubexpu.model.usage import Booking, Usage
from kubexpu.waiting import at_most

UNSETTLED_SECONDS = 0.25
SETTLED_SECONDS = 30
REST_SECONDS_A_POD = 0.005

log = logging.getLogger(__name__)


class Reconciler:
    def __init__(
        self,
        api: Api,
        events: Events,
        cards: NodeCards,
        offers: Offers,
        pods: Mirror[LocalPod],
        kubelet: KubeletRecords,
        books: Bookkeeper,
        inheritance: Inheritance,
        publisher: NodePublisher,
        warn: Callable[[str, str], None],
    ) -> None:
        self._api = api
        self._events = events
        self._cards = cards
        self._offers = offers
        self._pods = pods
        self._kubelet = kubelet
        self._books = books
        self._inheritance = inheritance
        self._publisher = publisher
        self._withheld: frozenset[str] = frozenset()
        self._stirred = asyncio.Event()
        self.devices = DeviceLists()
        self.splits = SplitKeeper(
            cards, offers, self._booked, publisher.published, self._on_cards, warn
        )
        cards.follow(self._on_cards)

    def stir(self) -> None:
        """Asks for a round."""
        self._stirred.set()

    async def run(self) -> NoReturn:
        await self._pods.synced.wait()
        while True:
            self._stirred.clear()
            pause: float = 1
            try:
                pause = SETTLED_SECONDS if await self._go_round() else UNSETTLED_SECONDS
            except (KubexpuError, OSError) as error:
                log.warning("reconciling: %s", error)
            # A round costs as much as the node has pods, and in a burst each changes many times.
            rest = min(len(self._pods.items) * REST_SECONDS_A_POD, UNSETTLED_SECONDS)
            await asyncio.sleep(rest)
            with suppress(TimeoutError):
                await at_most(pause - rest, self._stirred.wait())

    async def _go_round(self) -> bool:
        """Says whether nothing is left that must be polled for."""
        checkpoint = self._kubelet.checkpoint()
        allocations = allocations_in(checkpoint)
        self._inheritance.read(checkpoint)
        self._books.settle(allocations)
        self.splits.follow_labels()
        self._update_devices()
        unoffered = self._unoffered(checkpoint)
        withheld = tuple(sorted(self._withheld | unoffered | self._offers.leaving()))
        self._publisher.report(
            NodeReport(
                inventories=self._offers.reported(),
                partitions=self._offers.partitions,
                withheld=withheld,
                departing=self._books.departing(),
                faults=self._offers.with_partitions(self._cards.faults),
                holds=self._offers.with_partitions(self._cards.holds),
            )
        )
        for pod, marks in (*self._books.corrections(allocations), *self._inheritance.corrections()):
            metadata = {"uid": pod.uid, "annotations": marks}
            try:
                await self._api.patch(pod_path(pod), {"metadata": metadata})
            except ApiError as error:
                log.warning("writing back what %s holds: %s", pod, error)
        while self._books.roundings:
            pod, news = self._books.roundings.pop(0)
            await self._events.on_pod(pod, "TemplateChosen", news, warning=False)
        return unoffered <= self._withheld and not self._books.departing()

    def _unoffered(self, checkpoint: Checkpoint) -> set[str]:
        return {
            chip.id
            for inventory in self._offers.all
            for chip in inventory.chips
            if chip.id not in checkpoint.offered.get(inventory.resource, ())
        }

    def _booked(self) -> Booking:
        """With what kubelet has only just given away. Until the pods are known, all is taken."""
        if not self._pods.synced.is_set():
            return dict.fromkeys(self._offers.chips, Usage(whole=1))
        allocations = allocations_in(self._kubelet.checkpoint())
        self._books.settle(allocations)
        pods = {uid: each.pod for uid, each in self._pods.items.items() if not each.pod.finished}
        given = (each.ids for uid in pods for each in allocations.get(uid, {}).values())
        named = (ids for pod in pods.values() for ids in (pod.assignment or {}).values())
        in_use = (*given, *named, self._cards.foreign)
        taken = {each: Usage(whole=1) for ids in in_use for each in ids}
        return taken | self._books.booked(pods.values())

    def _on_cards(self) -> None:
        self._update_devices()  # Kubelet is told even while the API server is away.
        self.stir()

    def _update_devices(self) -> None:
        self._offers.refresh()
        self._withheld = self._books.withheld() - self._inheritance.left_to_kubelet()
        self.devices.update(self._offers.all, self._withheld, self._offers.slots())
