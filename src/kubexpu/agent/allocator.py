"""Answers kubelet's calls."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from kubexpu.agent.advice import advise, next_in_line
from kubexpu.agent.bookkeeper import Bookkeeper, allocations_in
from kubexpu.agent.cards import NodeCards
from kubexpu.agent.claims import Claims
from kubexpu.agent.coexistence.inheritance import Inheritance
from kubexpu.agent.grants import Allocated, GrantRefused, LocalPod
from kubexpu.agent.kubelet import messages_pb2 as pb
from kubexpu.agent.kubelet.records import KubeletRecords
from kubexpu.agent.reconciler import UNSETTLED_SECONDS, Reconciler
from kubexpu.agent.splits.offers import Offers
from kubexpu.agent.tables import TableKeeper
from kubexpu.kube.api import ApiError
from kubexpu.kube.mirror import Mirror
from kubexpu.model.cluster import Pod
from kubexpu.waiting import at_most, wait_until

PRE_START_SECONDS = 20
"""Kubelet gives up at 30."""
FRESH_LIST_SECONDS = 2


@dataclass(frozen=True)
class Allocator:
    cards: NodeCards
    offers: Offers
    pods: Mirror[LocalPod]
    kubelet: KubeletRecords
    claims: Claims
    books: Bookkeeper
    inheritance: Inheritance
    tables: TableKeeper
    reconciler: Reconciler

    def watch_devices(self, resource: str) -> AsyncIterator[Sequence[pb.Device]]:
        return self.reconciler.devices.watch(resource)

    async def prefer(self, resource: str, request: pb.PreferenceRequest.Container) -> Sequence[str]:
        """`GetPreferredAllocation`: the chips that the scheduler chose for the next pod."""
        named = (each for each in reversed(self.offers.all) if each.resource == resource)
        inventory = next(named, None)
        if inventory is None:
            return ()  # One slot is as good as another.
        pods = await self._fresh_pods()
        entries = self.kubelet.checkpoint().entries
        allocated = {(entry.pod_uid, entry.container) for entry in entries}
        candidates = next_in_line(pods, allocated, resource, request.size)
        if len(candidates) > 1 and (reached := await self.kubelet.reached_pods()):
            candidates.sort(key=lambda each: (each[0].namespace, each[0].name) not in reached)
        if not candidates:
            return ()
        pod, asked = candidates[0]
        booked = self.books.booked(pods, without=pod.uid)
        # Kubelet may not have heard of a fault yet.
        available = set(request.available) - self.offers.barred()
        return advise(pod, asked, inventory, available, request.must_include, booked)

    def allocate(self) -> pb.Allocation:
        """`Allocate`: a new claim, with nothing behind it yet."""
        # Kubelet writes its checkpoint only after this reply.
        asyncio.get_running_loop().call_later(UNSETTLED_SECONDS, self.reconciler.stir)
        return self.claims.new()

    async def prepare(self, resource: str, ids: frozenset[str]) -> None:
        """`PreStartContainer`: finds whose the ids are, and fills their claims."""
        try:
            await wait_until(
                lambda: self._obstacle(resource, ids), seconds=PRE_START_SECONDS, interval=0.1
            )
        finally:
            self.reconciler.stir()

    async def _obstacle(self, resource: str, ids: frozenset[str]) -> str | None:
        checkpoint = self.kubelet.checkpoint()
        allocations = allocations_in(checkpoint)
        self.inheritance.read(checkpoint)
        if self.pods.synced.is_set():
            self.books.settle(allocations)
        # An init container and its successor can hold the same ids, so open every such claim.
        owners = [
            entry
            for entry in checkpoint.entries
            if (entry.resource, entry.ids) == (resource, ids)
            and entry.container in allocations.get(entry.pod_uid, ())
        ]
        # Another plugin's container restarts on the reply that kubelet has kept for it.
        if not (owners or self.inheritance.has_container_with(resource, ids)):
            raise GrantRefused(f"kubelet's checkpoint has no claim of ours for these {resource}")
        for owner in owners:
            try:
                await self._open(owner.pod_uid, owner.container, allocations[owner.pod_uid])
            except GrantRefused as refusal:
                # Our watch may trail kubelet's, or the last tenant may still be stopping.
                if owner.pod_uid in self.pods.items and not self.books.departing():
                    raise
                return str(refusal)
            await self.tables.before_start(owner.pod_uid)
        return None

    async def _open(self, uid: str, container: str, allocated: Mapping[str, Allocated]) -> None:
        grant = self.books.grant_to(uid, container, allocated)
        if grant.cut:
            if (chip := self.cards.chips.get(grant.chips[0])) is None:
                raise GrantRefused(f"the driver no longer finds {grant.chips[0]}")
            await self.reconciler.splits.make(chip, grant.reference, grant.cut)
        self.books.open_claim(uid, container)

    async def _fresh_pods(self) -> list[Pod]:
        pods = self.pods.items
        with suppress(ApiError, TimeoutError):
            pods, _ = await at_most(FRESH_LIST_SECONDS, self.pods.fetch())
        return [local.pod for local in pods.values()]
