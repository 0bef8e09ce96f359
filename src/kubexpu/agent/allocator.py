"""Answers kubelet's calls, and publishes what follows from them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from kubexpu.agent.advice import advise, next_in_line
from kubexpu.agent.bookkeeper import Bookkeeper, allocations_in
from kubexpu.agent.cards import NodeCards
from kubexpu.agent.claims import Claims
from kubexpu.agent.grants import Allocated, GrantRefused, LocalPod, read_local_pod
from kubexpu.agent.kubelet import messages_pb2 as pb
from kubexpu.agent.kubelet.records import Checkpoint, KubeletRecords
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.publisher import NodePublisher
from kubexpu.agent.resources import advertised_devices
from kubexpu.agent.settings import Settings
from kubexpu.agent.splits.keeper import SplitKeeper
from kubexpu.agent.splits.offers import Offers
from kubexpu.agent.tables import TableKeeper
from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.events import Events
from kubexpu.kube.mirror import Mirror
from kubexpu.kube.nodes import read_node
from kubexpu.kube.pods import pod_path
from kubexpu.model.chips import Vendor
from kubexpu.model.cluster import NodeReport, Pod
from kubexpu.model.usage import Booking, Usage
from kubexpu.waiting import wait_until

PRE_START_SECONDS = 20
"""Kubelet gives up at 30."""
FRESH_LIST_SECONDS = 2
UNSETTLED_SECONDS = 0.25
SETTLED_SECONDS = 30
REST_SECONDS_A_POD = 0.005

log = logging.getLogger(__name__)


class Allocator:
    def __init__(
        self,
        api: Api,
        settings: Settings,
        cards: NodeCards,
        ledger: Ledger,
        publisher: NodePublisher,
        warn: Callable[[str, str], None] = lambda _, problem: log.warning("%s", problem),
    ) -> None:
        self._api = api
        self._cards = cards
        self._claims = Claims(settings, cards.drivers)
        self._publisher = publisher
        self._kubelet = KubeletRecords(settings.kubelet_dir)
        here = f"spec.nodeName={settings.node}"
        self.pods = Mirror(api, "/api/v1/pods", read_local_pod, self._on_pod, field_selector=here)
        self._events = Events(api, "kubexpu-agent")
        self._offers = offers = Offers(settings, cards, ledger)
        self._books = Bookkeeper(
            cards, self.pods.items, ledger, self._claims, self._kubelet, offers
        )
        self.splits = SplitKeeper(
            cards, offers, self._booked, self._published, self._on_cards, warn
        )
        self.vacated, self.vacating = self.splits.vacated, offers.vacating
        self.tables = TableKeeper(api, settings, self.pods.items, ledger, self._claims)
        self.pod_followers: list[Callable[[], None]] = []
        """Each is called after any change to a pod."""
        self._withheld: frozenset[str] = frozenset()
        self._offer: object = None
        """What `_devices` was made from."""
        self._devices: dict[str, list[pb.Device]] = {}
        self._devices_changed = asyncio.Event()
        self._resource_followers: list[Callable[[Collection[str]], None]] = []
        self._stirred = asyncio.Event()
        cards.follow(self._on_cards)

    def follow_resources(self, follower: Callable[[Collection[str]], None]) -> None:
        """Calls it with the names that kubelet is offered, now and after every change."""
        self._resource_followers.append(follower)
        follower(self._devices)

    async def watch_devices(self, resource: str) -> AsyncIterator[Sequence[pb.Device]]:
        sent = None
        while True:
            changed = self._devices_changed
            devices = self._devices.get(resource, [])
            if devices != sent:
                yield (sent := devices)
            await changed.wait()

    async def prefer(self, resource: str, request: pb.PreferenceRequest.Container) -> Sequence[str]:
        named = (each for each in reversed(self._offers.all) if each.resource == resource)
        inventory = next(named, None)
        if inventory is None:
            return ()  # One slot is as good as another.
        pods = await self._fresh_pods()
        entries = self._kubelet.checkpoint().entries
        allocated = {(entry.pod_uid, entry.container) for entry in entries}
        candidates = next_in_line(pods, allocated, resource, request.size)
        if len(candidates) > 1 and (reached := await self._kubelet.reached_pods()):
            candidates.sort(key=lambda each: (each[0].namespace, each[0].name) not in reached)
        if not candidates:
            return ()
        pod, asked = candidates[0]
        booked = self._books.booked(pods, without=pod.uid)
        # Kubelet may not have heard of a fault yet.
        available = set(request.available) - self._offers.barred()
        return advise(pod, asked, inventory, available, request.must_include, booked)

    def allocate(self) -> pb.Allocation:
        # Kubelet writes its checkpoint only after this reply.
        asyncio.get_running_loop().call_later(UNSETTLED_SECONDS, self.stir)
        return self._claims.new()

    async def prepare(self, resource: str, ids: frozenset[str]) -> None:
        async def obstacle() -> str | None:
            checkpoint = self._kubelet.checkpoint()
            allocations = allocations_in(checkpoint)
            if self.pods.synced.is_set():
                self._books.settle(allocations)
            # An init container and its successor can hold the same ids, so open every such claim.
            owners = [
                entry
                for entry in checkpoint.entries
                if (entry.resource, entry.ids) == (resource, ids)
                and entry.container in allocations.get(entry.pod_uid, ())
            ]
            if not owners:
                raise GrantRefused(
                    f"kubelet's checkpoint has no claim of ours for these {resource}"
                )
            for owner in owners:
                try:
                    await self._open(owner.pod_uid, owner.container, allocations[owner.pod_uid])
                except GrantRefused as refusal:
                    # Our watch may trail kubelet's, or the last tenant may still be stopping.
                    if owner.pod_uid in self.pods.items and not self._books.departing():
                        raise
                    return str(refusal)
                await self.tables.before_start(owner.pod_uid)
            return None

        try:
            await wait_until(obstacle, seconds=PRE_START_SECONDS, interval=0.1)
        finally:
            self.stir()

    def in_use(self, vendor: Vendor) -> bool:
        return self._books.in_use(vendor)

    def stir(self) -> None:
        """Asks for a round of reconciling."""
        self._stirred.set()

    async def reconcile(self) -> NoReturn:
        await self.pods.synced.wait()
        while True:
            self._stirred.clear()
            pause: float = 1
            try:
                pause = SETTLED_SECONDS if await self._reconcile_once() else UNSETTLED_SECONDS
            except (KubexpuError, OSError) as error:
                log.warning("reconciling: %s", error)
            # A round costs as much as the node has pods, and in a burst each changes many times.
            rest = min(len(self.pods.items) * REST_SECONDS_A_POD, UNSETTLED_SECONDS)
            await asyncio.sleep(rest)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), pause - rest)

    async def _open(self, uid: str, container: str, allocated: Mapping[str, Allocated]) -> None:
        grant = self._books.grant_to(uid, container, allocated)
        if grant.cut:
            if (chip := self._cards.chips.get(grant.chips[0])) is None:
                raise GrantRefused(f"the driver no longer finds {grant.chips[0]}")
            await self.splits.make(chip, grant.reference, grant.cut)
        self._books.open_claim(uid, container, allocated)

    def _published(self) -> NodeReport:
        nodes = (read_node({"metadata": each}) for each in self._publisher.node.items.values())
        return next((node.report for node in nodes), NodeReport())

    def _booked(self) -> Booking:
        """With what kubelet has only just given away. Until the pods are known, all is taken."""
        if not self.pods.synced.is_set():
            return dict.fromkeys(self._offers.chips, Usage(whole=1))
        allocations = allocations_in(self._kubelet.checkpoint())
        self._books.settle(allocations)
        pods = {uid: local.pod for uid, local in self.pods.items.items() if not local.pod.finished}
        given = (each.ids for uid in pods for each in allocations.get(uid, {}).values())
        named = (ids for pod in pods.values() for ids in (pod.assignment or {}).values())
        taken = {each: Usage(whole=1) for ids in (*given, *named) for each in ids}
        return taken | self._books.booked(pods.values())

    async def _reconcile_once(self) -> bool:
        """Says whether nothing is left that must be polled for."""
        checkpoint = self._kubelet.checkpoint()
        allocations = allocations_in(checkpoint)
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
        for pod, annotations in self._books.corrections(allocations):
            metadata = {"uid": pod.uid, "annotations": annotations}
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

    async def _fresh_pods(self) -> list[Pod]:
        pods = self.pods.items
        with suppress(ApiError, TimeoutError):
            pods, _ = await asyncio.wait_for(self.pods.fetch(), FRESH_LIST_SECONDS)
        return [local.pod for local in pods.values()]

    def _on_pod(self, _: LocalPod | None, new: LocalPod | None) -> None:
        # Its deletion may come before the next round, and would look like a forced one.
        if new is not None and new.pod.finished and not new.rejection:
            self._books.release(new.pod.uid)
        self.tables.stir()
        for follower in self.pod_followers:
            follower()
        self.stir()

    def _on_cards(self) -> None:
        self._update_devices()  # Kubelet is told even while the API server is away.
        self.stir()

    def _update_devices(self) -> None:
        self._offers.refresh()
        self._withheld = self._books.withheld()
        if (offer := (self._offers.all, self._withheld, self._offers.slots())) == self._offer:
            return
        self._offer = offer
        if (devices := advertised_devices(*offer)) != self._devices:
            self._devices = devices
            self._devices_changed.set()
            self._devices_changed = asyncio.Event()
            for follower in self._resource_followers:
                follower(devices)
