"""Finds a volume, or a provisioner, for each claim that waits for its first pod."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from msgspec import Struct

from kubexpu.model.cluster import Node, Pod
from kubexpu.model.selectors import reaches
from kubexpu.model.storage import Capacity, Claim, CsiDriver, Grade, StorageClass, Volume
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Floats, Mask
from kubexpu.placement.offers import Offers
from kubexpu.placement.view import View

_Kind = tuple[Grade, frozenset[str]]


class Choice(Struct, frozen=True):
    claim: Claim
    node: str
    volume: str | None
    """None if one is to be provisioned for the node."""


@dataclass
class _Promise:
    choice: Choice
    holders: set[object] = field(default_factory=set)


def waits_for_pod(claim: Claim, cluster: Cluster) -> bool:
    storage_class = cluster.objects(StorageClass).get(claim.grade.storage_class)
    return claim.volume is None and storage_class is not None and storage_class.waits_for_pod


class VolumeStock:
    """The free volumes, less those promised to pods that are booked and not yet bound."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._free: Offers[Volume, _Kind] = Offers()
        self._room: Offers[Capacity, str] = Offers()
        self._kept: dict[str, set[str]] = {}
        """The volumes that name a claim, by its key."""
        self._promises: dict[str, _Promise] = {}
        """By the claim's uid."""
        self._promised: set[str] = set()
        self._held: dict[object, list[Choice]] = {}
        cluster.follow(Volume, self._on_volume)
        cluster.follow(Capacity, self._on_capacity)

    def add(self, pod: Pod) -> None:
        if pod.mounts and not pod.mounts.settled:
            self._hold(pod.uid, self._choose_all(pod))

    def remove(self, pod: Pod) -> None:
        self._let_go(pod.uid)

    @contextmanager
    def binding(self, pod: Pod) -> Iterator[list[Choice]]:
        """What was chosen for the booked pod. It stands, whatever happens to the booking."""
        holder = object()
        self._hold(holder, self._held.get(pod.uid, []))
        try:
            yield self._held.get(holder, [])
        finally:
            self._let_go(holder)

    def choose(self, claims: Iterable[Claim], node: Node) -> Iterator[Choice | Claim]:
        """As kube-scheduler: from the smallest claim up, each takes the smallest volume that suits
        it, or else is provisioned. A claim comes back as it is if neither can be done."""
        taken: set[str] = set()
        for claim in sorted(claims, key=lambda claim: claim.size):
            if volume := self._match(claim, node, taken):
                taken.add(volume.name)
                yield Choice(claim, node.name, volume.name)
            elif self._can_provision(claim, node):
                yield Choice(claim, node.name, None)
            else:
                yield claim

    def serves(self, claims: Sequence[Claim], view: View) -> Mask:
        """Where `choose` would succeed. Among claims that differ only in size, each leaves the
        larger volumes to the next, so counting settles it. Only other rivals need a trial."""
        possible, certain = view.everywhere(), view.everywhere()
        earlier: list[Claim] = []
        left: dict[Hashable, Floats] = {}
        for claim in sorted(claims, key=lambda claim: claim.size):
            served = self._provisionable(claim, view)
            if self.selected_node(claim) is not None:
                possible &= served
                continue
            if kept := self._kept_for(claim):
                possible &= served | view.within(kept.reach)
                continue
            series = _series(claim)
            suitable = np.minimum(self._count_suitable(claim, view), left.get(series, np.inf))
            left[series] = suitable - 1
            rivals = sum(each.grade == claim.grade and _series(each) != series for each in earlier)
            possible &= served | (suitable > 0)
            certain &= served | (suitable > rivals)
            earlier.append(claim)
        for position in np.flatnonzero(possible & ~certain):
            choices = self.choose(claims, view.load(position).node)
            possible[position] = all(isinstance(choice, Choice) for choice in choices)
        return possible

    def has_promises(self) -> bool:
        return bool(self._promises)

    def selected_node(self, claim: Claim) -> str | None:
        promise = self._promises.get(claim.uid)
        if claim.selected_node is None and promise and promise.choice.volume is None:
            return promise.choice.node
        return claim.selected_node

    def largest_offer(self, claim: Claim, view: View) -> Floats:
        """The most that each node has for a claim of this kind, free or yet to be made."""
        return np.maximum(
            self._free.largest(view, partial(_is_for, claim)),
            self._room.largest(view, claim.grade.storage_class.__eq__),
        )

    def largest_room(self, storage_class: StorageClass, node: Node) -> int | None:
        """None if the class's driver does not say."""
        if not self._reports_capacity(storage_class):
            return None
        rooms = (room for room in self._room.at(node) if room.storage_class == storage_class.name)
        return max((room.size for room in rooms), default=0)

    def class_of(self, claim: Claim) -> StorageClass:
        return self._cluster.objects(StorageClass)[claim.grade.storage_class]

    def _choose_all(self, pod: Pod) -> list[Choice]:
        cluster = self._cluster
        claims = map(cluster.objects(Claim).get, pod.mounts.all_claims if pod.mounts else ())
        waiting = [claim for claim in claims if claim and waits_for_pod(claim, cluster)]
        choices = self.choose(waiting, cluster.load(str(pod.node)).node)
        return [choice for choice in choices if isinstance(choice, Choice)]

    def _match(self, claim: Claim, node: Node, taken: set[str]) -> Volume | None:
        if self.selected_node(claim) is not None:
            return None
        if kept := self._kept_for(claim):
            return kept if reaches(kept.reach, node.labels) else None
        free = (
            each for each in self._free.at(node) if each.name not in taken and each.suits(claim)
        )
        return min(free, key=lambda volume: (volume.size, volume.name), default=None)

    def _count_suitable(self, claim: Claim, view: View) -> Floats:
        return self._free.count(
            view,
            claim.size,
            partial(_is_for, claim),
            (lambda volume: volume.suits(claim)) if claim.selector else None,
        )

    def _kept_for(self, claim: Claim) -> Volume | None:
        volumes = self._cluster.objects(Volume)
        for name in sorted(self._kept.get(claim.key, ())):
            if volumes[name].is_kept_for(claim) and volumes[name].can_hold(claim):
                return volumes[name]
        promise = self._promises.get(claim.uid)
        promised = volumes.get(promise.choice.volume or "") if promise else None
        return promised if promised and promised.claim is None else None

    def _can_provision(self, claim: Claim, node: Node) -> bool:
        storage_class = self.class_of(claim)
        room = self.largest_room(storage_class, node)
        return (
            storage_class.provisioner is not None
            and self.selected_node(claim) in (None, node.name)
            and reaches(storage_class.reach, node.labels)
            and (room is None or room >= claim.size)
        )

    def _provisionable(self, claim: Claim, view: View) -> Mask:
        storage_class = self.class_of(claim)
        if storage_class.provisioner is None:
            return view.everywhere(False)
        possible = view.within(storage_class.reach)
        if (selected := self.selected_node(claim)) is not None:
            possible &= view.rows == self._cluster.rows.get(selected, -1)
        if self._reports_capacity(storage_class):
            possible &= self._room.count(view, claim.size, storage_class.name.__eq__) > 0
        return possible

    def _reports_capacity(self, storage_class: StorageClass) -> bool:
        driver = self._cluster.objects(CsiDriver).get(storage_class.provisioner or "")
        return driver is not None and driver.reports_capacity

    def _hold(self, holder: object, choices: list[Choice]) -> None:
        for choice in choices:
            promise = self._promises.setdefault(choice.claim.uid, _Promise(choice))
            promise.holders.add(holder)
            self._held.setdefault(holder, []).append(promise.choice)
            if name := promise.choice.volume:
                self._promised.add(name)
                self._restock(name)

    def _let_go(self, holder: object) -> None:
        for choice in self._held.pop(holder, ()):
            holders = self._promises[choice.claim.uid].holders
            holders.remove(holder)
            if not holders:
                del self._promises[choice.claim.uid]
                if choice.volume:
                    self._promised.discard(choice.volume)
                    self._restock(choice.volume)

    def _restock(self, name: str) -> None:
        volume = self._cluster.objects(Volume).get(name)
        on_offer = volume and volume.available and not (volume.claim or volume.deleting)
        if volume and on_offer and name not in self._promised:
            self._free.put(volume, (volume.grade, volume.modes))
        else:
            self._free.drop(name)

    def _on_volume(self, old: Volume | None, new: Volume | None) -> None:
        if old and old.claim:
            self._kept[old.claim].discard(old.name)
            if not self._kept[old.claim]:
                del self._kept[old.claim]
        if new and new.claim:
            self._kept.setdefault(new.claim, set()).add(new.name)
        if volume := new or old:
            self._restock(volume.name)

    def _on_capacity(self, old: Capacity | None, new: Capacity | None) -> None:
        if new:
            self._room.put(new, new.storage_class)
        elif old:
            self._room.drop(old.key)


def _is_for(claim: Claim, kind: _Kind) -> bool:
    grade, modes = kind
    return grade == claim.grade and claim.modes <= modes


def _series(claim: Claim) -> Hashable:
    return claim.grade, claim.modes, claim.selector
