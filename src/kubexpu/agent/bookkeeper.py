"""Keeps the ledger in step with the node's pods and with kubelet.

Nothing here awaits, so no two decisions ever interleave.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.claims import Claims, mounted_claims, reference_in
from kubexpu.agent.grants import Allocated, GrantRefused, LocalPod, decide_grant, given_chips
from kubexpu.agent.kubelet.records import Checkpoint, KubeletRecords
from kubexpu.agent.ledger import ContainerGrant, Grant, Ledger
from kubexpu.agent.splits.offers import Offers
from kubexpu.agent.splits.rounding import describe_rounding
from kubexpu.kube.ascend_marks import given_marks
from kubexpu.kube.assignments import assignment_annotation
from kubexpu.model.assignment import Assignment, booking_of
from kubexpu.model.chips import Vendor
from kubexpu.model.cluster import Pod
from kubexpu.model.rank_table import table_requests
from kubexpu.model.usage import Usage, total

Allocations = Mapping[str, Mapping[str, Allocated]]
"""By pod uid, then by container."""

log = logging.getLogger(__name__)


class Bookkeeper:
    def __init__(
        self,
        cards: NodeCards,
        pods: Mapping[str, LocalPod],
        ledger: Ledger,
        claims: Claims,
        kubelet: KubeletRecords,
        offers: Offers,
    ) -> None:
        self.roundings: list[tuple[Pod, str]] = []
        """What pods have yet to be told of their templates."""
        self._offers = offers
        self._cards = cards
        self._pods = pods
        self._ledger = ledger
        self._claims = claims
        self._kubelet = kubelet

    def settle(self, allocations: Allocations) -> None:
        """Frees what has ended, and books what kubelet has already given away."""
        self._release_ended()
        for uid, allocated in allocations.items():
            if (local := self._live(uid)) and uid not in self._ledger.grants:
                requests = local.pod.requests
                whole = len(given_chips(local.pod, allocated)) == len(requests)
                lost = any(self._claims.was_filled(each.reference) for each in allocated.values())
                if whole or lost:
                    # Either is raised again where its user can see it, and stops no other pod.
                    with suppress(GrantRefused, OSError):
                        self._grant(local, allocated)
        for grant in list(self._ledger.grants.values()):
            with suppress(OSError):
                self._note_vnpus(grant)
        self._remove_unused_claims(allocations)

    def open_claim(self, uid: str, container: str) -> None:
        """Lets a container with a grant start, or raises GrantRefused."""
        if (grant := self._ledger.grants.get(uid)) is None:
            raise GrantRefused(f"pod {uid} has ended")
        own = self._in_service(self._note_vnpus(grant).containers[container])
        if own.partitions and not own.cut:
            static = self._offers.static
            if gone := [each.id for each in own.partitions if each.id not in static]:
                raise GrantRefused(
                    f"the partition {gone[0]} is gone; delete the pod to have it given another"
                )
            own = replace(own, partitions=tuple(static[each.id] for each in own.partitions))
        self._claims.fill(own)

    def grant_to(
        self, uid: str, container: str, allocated: Mapping[str, Allocated]
    ) -> ContainerGrant:
        """Books the container's chips, or raises GrantRefused."""
        grant = self._ledger.grants.get(uid)
        if grant is None or allocated[container].reference not in grant.references:
            if (local := self._live(uid)) is None:
                raise GrantRefused(f"pod {uid} is not among this node's pods on the API server")
            grant = self._grant(local, allocated)
        return self._in_service(grant.containers[container])

    def release(self, uid: str) -> None:
        if grant := self._ledger.grants.get(uid):
            self._ledger.release(uid)
            log.info("released %s", grant.pod)

    def departing(self) -> dict[str, Usage]:
        """A pod that was deleted by force, or that a restarted kubelet rejected, holds its chips
        until its containers have stopped, and any pod's vNPU until that is destroyed."""
        ended = (grant.booking for uid, grant in self._ledger.grants.items() if not self._live(uid))
        return total([*ended, self._offers.leftovers()])

    def booked(self, pods: Iterable[Pod], *, without: str | None = None) -> dict[str, Usage]:
        """The ledger, and what the scheduler has promised to pods that have not started."""
        promised = (
            booking_of(pod.requests, pod.assignment, self._offers.chips)
            for pod in pods
            if pod.assignment
            and not pod.finished
            and pod.uid != without
            and pod.uid not in self._ledger.grants
        )
        return total([self._held(without), *promised])

    def in_use(self, vendor: Vendor) -> bool:
        """Whether a pod on this node holds that vendor's chips, or is about to."""
        grants, pods = self._ledger.grants.values(), (local.pod for local in self._pods.values())
        granted = {each.vendor for grant in grants for each in grant.containers.values()}
        asked = {each.vendor for pod in pods if not pod.finished for each in pod.requests}
        return vendor in granted | asked or any(True for _ in self._offers.intents[vendor])

    def withheld(self) -> frozenset[str]:
        """Chips that kubelet must not give out whole: faulty, held, sliced or divided ones."""
        held_whole = {chip_id for chip_id, used in self._ledger.usage().items() if used.whole}
        booked = self.booked(local.pod for local in self._pods.values())
        sliced = frozenset(chip_id for chip_id, used in booked.items() if used.slices)
        return ((sliced | self._offers.withheld()) - held_whole) | self._offers.barred()

    def corrections(self, allocations: Allocations) -> list[tuple[Pod, dict[str, str]]]:
        """For each pod whose annotations, which others go by, do not say what it holds: those
        that would."""
        found = []
        for uid, allocated in allocations.items():
            if local := self._live(uid):
                pod, grant = local.pod, self._ledger.grants.get(uid)
                held = grant.assignment if grant else given_chips(pod, allocated)
                truth = {**(pod.assignment or {}), **held}
                if marks := grant and self._confirmation(local, grant, truth):
                    if not marks.items() <= local.annotations.items():
                        found.append((pod, marks))
                elif held and _as_sets(truth) != _as_sets(pod.assignment or {}):
                    found.append((pod, assignment_annotation(uid, truth)))
        return found

    def _in_service(self, grant: ContainerGrant) -> ContainerGrant:
        """The chips stay booked, as kubelet and the scheduler hold them to be."""
        for chip_id in grant.chips:
            if fault := self._cards.outages.get(chip_id):
                raise GrantRefused(
                    f"{chip_id} is out of service: {fault}; wait for it to heal, or delete "
                    "the pod to have it placed on another chip"
                )
        return grant

    def _refuse_foreign(self, grant: Grant) -> None:
        """Other holds let in a pod that was already on its way."""
        for own in grant.containers.values():
            for each in (*own.holdings, *own.chips):
                if hold := self._cards.foreign.get(each):
                    raise GrantRefused(
                        f"{each} is {hold}; delete the pod to have it placed elsewhere"
                    )

    def _confirmation(self, local: LocalPod, grant: Grant, truth: Assignment) -> dict[str, str]:
        """What rank tables are built from, ours and Ascend Operator's."""
        wanted = {request.container for request in table_requests(local.pod)}
        ascend = [each for each in self._cards.inventories if each.vendor is Vendor.ASCEND]
        if not (wanted and wanted <= grant.containers.keys() and ascend and local.host_ip):
            return {}
        marks = given_marks(replace(local.pod, assignment=truth), local.host_ip, ascend[0])
        return marks | assignment_annotation(grant.pod_uid, truth, given=True)

    def _grant(self, local: LocalPod, allocated: Mapping[str, Allocated]) -> Grant:
        pod = local.pod
        earlier = self._ledger.grants.get(pod.uid)
        chosen = {**(pod.assignment or {}), **(earlier.assignment if earlier else {})}
        if chosen:
            usage = self._held(pod.uid)
        else:
            usage = self.booked((each.pod for each in self._pods.values()), without=pod.uid)
        offers, policy = self._offers, self._cards.sharing.policy
        closed = (key for key, chip in self._cards.chips.items() if chip.uuid in offers.closed)
        shunned = offers.barred().union(closed)
        grant = decide_grant(
            local, allocated, chosen, offers.all, usage, policy, shunned, offers.static
        )
        if not any(map(self._claims.was_filled, grant.references)):
            self._refuse_foreign(grant)
        self._ledger.record(grant)
        log.info("granted %s: %s", pod, dict(grant.assignment))
        for request in () if earlier else pod.requests:
            for chip_id in grant.assignment.get(request.container, ())[:1]:
                if news := describe_rounding(request, offers.chips[chip_id]):
                    self.roundings.append((pod, news))
        return grant

    def _held(self, without: str | None) -> dict[str, Usage]:
        return total([self._ledger.usage(without=without), self._offers.leftovers()])

    def _note_vnpus(self, grant: Grant) -> Grant:
        made = {
            name: replace(own, partitions=(vnpu,))
            for name, own in grant.containers.items()
            if own.cut and (vnpu := self._offers.vnpu_of(own.reference))
            if own.partitions != (vnpu,)
        }
        if made:
            self._ledger.record(grant := replace(grant, containers=grant.containers | made))
        return grant

    def _release_ended(self) -> None:
        mounted = cache(mounted_claims)  # It reads every process.
        for uid, grant in list(self._ledger.grants.items()):
            if self._has_ended(grant, mounted):
                self.release(uid)

    def _has_ended(self, grant: Grant, mounted: Callable[[], set[str | None]]) -> bool:
        if (local := self._pods.get(grant.pod_uid)) is None:
            return not self._kubelet.still_has(grant.pod_uid)
        # Kubelet calls a rejected pod failed first, and stops its containers afterwards.
        return grant.references.isdisjoint(mounted()) if local.rejection else local.pod.finished

    def _remove_unused_claims(self, allocations: Allocations) -> None:
        live = (allocated for uid, allocated in allocations.items() if self._live(uid))
        in_use = {each.reference for allocated in live for each in allocated.values()}
        self._offers.claims = set(in_use)
        in_use.update(*(grant.references for grant in self._ledger.grants.values()))
        self._claims.remove_all_but(in_use)

    def _live(self, uid: str) -> LocalPod | None:
        local = self._pods.get(uid)
        return local if local and not local.pod.finished else None


def allocations_in(checkpoint: Checkpoint) -> Allocations:
    allocations: dict[str, dict[str, Allocated]] = defaultdict(dict)
    for entry in checkpoint.entries:
        if reference := reference_in(entry.reply):
            allocations[entry.pod_uid][entry.container] = Allocated(reference, entry.ids)
    return dict(allocations)


def _as_sets(assignment: Assignment) -> dict[str, set[str]]:
    return {container: set(chip_ids) for container, chip_ids in assignment.items()}
