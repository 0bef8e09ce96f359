"""Books a gang whole, or not at all."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property

from kubexpu.model.cluster import Pod, chips_of
from kubexpu.model.gangs import Tier
from kubexpu.placement.columns import Mask
from kubexpu.placement.jobs.batch import FEWEST_MEMBERS, Batch, likes_company
from kubexpu.placement.jobs.gang import Gang
from kubexpu.placement.jobs.network import Room, levels, super_pods
from kubexpu.placement.nodes import Placement, Placer
from kubexpu.placement.room import only, room_for
from kubexpu.placement.view import View


class Seating:
    """One attempt, in the room that is free."""

    def __init__(self, gang: Gang, placer: Placer, tiers: Sequence[Tier]) -> None:
        self.gang = gang
        self.placer = placer
        self.cluster = placer.cluster
        self.tiers = tiers
        self.in_batches = len(gang.waiting) >= FEWEST_MEMBERS and not gang.former_nodes
        self._batch: Batch | None = None

    def seat(self) -> list[Pod]:
        """The members that it has booked, which make the quorum. If there are none, nothing has
        changed."""
        for scope in self._scopes():
            with self.cluster.trial() as trial:
                seated, _ = self._fill(scope, persist=False)
                if seated and self.gang.needed.is_met_by(seated):
                    trial.keep()
                    return seated
        return []

    def seat_some(self) -> tuple[list[Pod], Pod | None]:
        """For an explanation, in a trial: as many as fit, and the first member that does not."""
        scope = None
        if self.gang.nearness.highest_tier is not None:
            top = levels(self.gang.nearness, self.tiers, View(self.cluster))
            domains = [
                domain
                for level in top
                for domain in level.suitable(self._room, 0, fixed=self._fixed(), idlest=True)
            ]
            nowhere = View(self.cluster).everywhere(False)
            scope = max(domains, key=lambda domain: self._room.now[domain].sum(), default=nowhere)
        return self._fill(scope, persist=True)

    def find(self, pod: Pod, among: Mask | None) -> Placement | None:
        """For a member that the quorum needs."""
        return self.placer.find(pod, among)

    def room_for(self, pod: Pod) -> Room:
        batch = self._batch_for(pod)
        room = batch.room.copy() if batch else room_for(pod, self.placer)
        return Room(room, room)

    def _scopes(self) -> Iterator[Mask | None]:
        """Where to try keeping the members with cards, closest first. None is anywhere."""
        nearness = self.gang.nearness
        if len(self.gang.waiting) + len(self.gang.placed) == 1 or not self._typical:
            yield None
            return
        view = View(self.cluster)
        tried = levels(nearness, self.tiers, view) if nearness.by_tier else []
        if not tried and not nearness.block_chips:
            tried = [super_pods(view)]
        spare = len(self.gang.waiting) - max(self.gang.needed.missing, 1)
        members = max(len(self._typical) - spare, 0)
        if self._room.at_most.sum() < members:
            return
        for level in tried:
            yield from level.suitable(
                self._room, members, fixed=self._fixed(), former=self._former(self.gang.waiting)
            )
        if nearness.highest_tier is None:
            yield None

    def _fill(self, scope: Mask | None, *, persist: bool) -> tuple[list[Pod], Pod | None]:
        members, missing = self.gang.essential_first(), max(self.gang.needed.missing, 0)
        members = self._returning_first(members[:missing]) + members[missing:]
        in_blocks: dict[int, list[Pod]] = defaultdict(list)
        for pod in self.gang.waiting:
            if pod.rank and pod.rank.block is not None and pod.rank.of > 1:
                in_blocks[pod.rank.block].append(pod)
        seated: list[Pod] = []
        for block, pods in sorted(in_blocks.items(), key=lambda each: self._any_moves(each[1])):
            if not (whole := self._seat_block(block, self._returning_first(pods), scope)):
                return seated, pods[0]
            seated += whole

        needed, done = self.gang.needed.less(seated), {pod.uid for pod in seated}
        spare = len(members) - self.gang.needed.missing
        misfits: list[Pod] = []
        for pod in (pod for pod in members if pod.uid not in done):
            among = scope if chips_of(pod) else None
            if booked := self._seat_one(pod, among, essential=needed.missing > 0):
                seated.append(booked)
                needed = needed.less([booked])
            else:
                misfits.append(pod)
                if len(misfits) > spare and not persist:
                    break
        return seated, next(iter(misfits), None)

    def _seat_block(self, block: int, pods: list[Pod], scope: Mask | None) -> list[Pod]:
        view = View(self.cluster)
        # Pods of one job that share such a server cannot talk to each other.
        sizes = view.of_load("chips in all", lambda load: len(load.chips), int)
        filled = sizes == chips_of(pods[0])
        for domain in super_pods(view).suitable(
            self.room_for(pods[0]),
            len(pods),
            within=filled if scope is None else filled & scope,
            fixed=self._fixed(block),
            former=self._former(pods),
            idlest=self.gang.nearness.idlest,
        ):
            with self.cluster.trial() as trial:
                seated = []
                for pod in pods:
                    if not (booked := self._seat_one(pod, domain, essential=True)):
                        break
                    seated.append(booked)
                else:
                    trial.keep()
                    return seated
        return []

    def _seat_one(self, pod: Pod, among: Mask | None, *, essential: bool) -> Pod | None:
        if batch := self._batch_for(pod):
            return batch.seat(pod, among)
        find = self.find if essential else self.placer.find
        placement = self._former_place(pod, among) or find(pod, among)
        return self.placer.book(pod, placement) if placement else None

    def _batch_for(self, pod: Pod) -> Batch | None:
        if not (self.in_batches and chips_of(pod) and likes_company(pod)):
            return None
        if not (self._batch and self._batch.serves(pod)):
            self._batch = Batch(pod, self.placer)
        return self._batch

    def _former_place(self, pod: Pod, among: Mask | None) -> Placement | None:
        for row in self._former([pod]):
            there = only(self.cluster.loads[row].node.name, self.cluster)
            return self.placer.find(pod, there if among is None else there & among)
        return None

    def _returning_first(self, pods: list[Pod]) -> list[Pod]:
        """Or else a member that must move takes the next one's node, and so on down the ranks."""
        return sorted(pods, key=lambda pod: self._any_moves([pod]))

    def _any_moves(self, pods: list[Pod]) -> bool:
        former = self.gang.former_nodes
        return bool(former) and not all(self._former_place(pod, None) for pod in pods)

    @cached_property
    def _typical(self) -> list[Pod]:
        """The waiting members of the commonest size that has cards."""
        alike: dict[Hashable, list[Pod]] = defaultdict(list)
        for pod in filter(chips_of, self.gang.waiting):
            alike[self.placer.shape(pod)].append(pod)
        sizes = Counter({shape: len(pods) for shape, pods in alike.items()})
        return alike[sizes.most_common(1)[0][0]] if alike else []

    @cached_property
    def _room(self) -> Room:
        return self.room_for((self._typical or self.gang.waiting)[0])

    def _fixed(self, block: int | None = None) -> list[int]:
        return self._rows(
            pod.node
            for pod in self.gang.placed
            if chips_of(pod) and not pod.finished
            if block is None or (pod.rank and pod.rank.block == block)
        )

    def _former(self, pods: Iterable[Pod]) -> list[int]:
        former = self.gang.former_nodes
        return self._rows(former.get(pod.rank.number) for pod in pods if pod.rank) if former else []

    def _rows(self, nodes: Iterable[str | None]) -> list[int]:
        return [self.cluster.rows[node] for node in nodes if node in self.cluster.rows]
