"""Follows pods, nodes and other objects into the cluster, the line and the holds."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, MutableSet
from dataclasses import dataclass

from msgspec.structs import replace

from kubexpu.model.cluster import Named, Node, Pod
from kubexpu.model.gangs import DEFAULT_TIERS, Tier
from kubexpu.model.groups import Group, PriorityClass
from kubexpu.model.queues import Queue
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.jobs.holds import Hold, Holds, Purpose
from kubexpu.placement.jobs.job import Job, group_job_key, group_of, job_key
from kubexpu.placement.jobs.line import Cure, Line
from kubexpu.placement.jobs.turns import Turns
from kubexpu.placement.jobs.vacant import Vacant
from kubexpu.placement.nodes import Placer
from kubexpu.placement.policies import SitePolicies
from kubexpu.placement.queues import Shares

LET_GO_SECONDS = 15


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The operator's settings that bear on decisions."""

    schedulers: tuple[str, ...] = ("kubexpu",)
    tiers: tuple[Tier, ...] = DEFAULT_TIERS
    reserve_after_seconds: float = 30
    turn_after_seconds: float = 3600
    keep_place_seconds: float = 60


class Roster:
    def __init__(
        self, terms: Terms, clock: Callable[[], float], policies: SitePolicies | None = None
    ) -> None:
        self.terms = terms
        self.clock = clock
        self.cluster = Cluster()
        self.placer = Placer(self.cluster, policies)
        self.vacant = Vacant(self.cluster)
        self.shares = self.cluster.index(Shares)
        self.line = Line(self.shares.order)
        self.holds = Holds(self.cluster)
        self.turns = Turns(self.cluster, terms.turn_after_seconds)
        self.pods: dict[str, Pod] = {}
        self.jobs: dict[str, Job] = {}
        """Those with a waiting pod, and all gangs."""
        self.assumed: dict[str, Pod] = {}
        """Pods that are booked and not yet seen to be bound, as they were while they waited."""
        self.unsettled: dict[str, float] = {}
        """Gangs that may be half placed, with the time by which they must be whole."""
        self.surprises: Counter[str | None] = Counter()
        """For each node, the changes to it that were not this scheduler's doing."""
        self.waiting = 0
        self.edition = 0
        """Moves on with any change but that of a pod which can end."""
        self._whole: MutableSet[str] = set()
        self._restarting: dict[str, float] = {}

    def set(self, item: Pod | Node | Named) -> None:
        if isinstance(item, Pod):
            self.set_pod(item)
        elif isinstance(item, Node):
            self.cluster.set_node(item)
            self._node_changed(item)
        else:
            self.cluster.set_object(item)
            self._object_changed(item)

    def remove(self, item: Pod | Node | Named) -> None:
        if isinstance(item, Pod):
            self.assumed.pop(item.uid, None)
            self._whole.discard(item.uid)
            self._update(item.uid, None)
            self._demand_changed()
        elif isinstance(item, Node):
            self.cluster.remove_node(item.name)
            self._node_changed(item)
        else:
            self.cluster.remove_object(item)
            self._object_changed(item)

    def set_pod(self, pod: Pod) -> None:
        if pod.uid in self.assumed and self._is_waiting(pod):
            self.assumed[pod.uid] = pod
            return
        if pod.uid not in self.pods and not pod.finished:
            self.placer.observe(pod)
        if _holds_room(pod) and getattr(self.cluster.pod(pod.uid), "node", None) != pod.node:
            self.surprises[pod.node] += 1
        self.assumed.pop(pod.uid, None)
        self._update(pod.uid, pod)

    def assume(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            self.assumed[pod.uid] = self.pods[pod.uid]
            self._update(pod.uid, pod)

    def give_back(self, uids: Iterable[str], *, delay: float = 0) -> None:
        """For assumed pods whose Binding is known not to have been made."""
        for uid in uids:
            if pod := self.assumed.pop(uid, None):
                self._update(uid, pod)
                if job := self.jobs.get(job_key(pod)):
                    self.line.add(job, at=self.clock() + delay)

    def settle(self, job: Job) -> None:
        """The gang is whole. From now on a member that it lacks is one that it lost."""
        self.unsettled.pop(job.key, None)
        self._restarting.pop(job.key, None)
        self._whole |= job.placed.keys()

    def was_whole(self, job: Job) -> bool:
        return any(map(self._was_whole, job.counted()))

    def expect_restart(self, job: Job) -> None:
        """Its members' places are kept even when the last of them goes."""
        now = self.clock()
        self._restarting = {key: end for key, end in self._restarting.items() if end > now}
        self._restarting[job.key] = (
            now
            + self.terms.keep_place_seconds
            + max((pod.grace_seconds for pod in job.placed.values()), default=0)
        )

    def set_hopeless(self, job: Job, hopeless: bool) -> None:
        if job.hopeless != hopeless:
            job.hopeless = hopeless
            for pod in job.waiting.values():
                (self.shares.unwant if hopeless else self.shares.want)(pod)
            self._demand_changed()

    def drop_hold(self, key: str) -> None:
        if self.holds.drop(key):
            self.line.stir(Cure.ROOM)

    def drop_expired_holds(self, now: float) -> None:
        for key in [key for key, hold in self.holds.by_job.items() if hold.until <= now]:
            self.drop_hold(key)

    def _update(self, uid: str, new: Pod | None) -> None:
        old = self.pods.pop(uid, None)
        if new is not None:
            new = self.pods[uid] = self._with_standing(new)
        if old == new:
            return
        if new is not None and new.node:
            self.cluster.book(new, new.node)
        else:
            self.cluster.release(uid)
        if any(pod and pod.resident for pod in (old, new)):
            self.edition += 1
            self.vacant.set_resident(uid, new if new and new.resident else None)
        if old or _holds_room(new):
            self.line.stir(Cure.ROOM if _holds_room(old) else Cure.NEIGHBOURS)

        left = self._leave(old) if old else None
        joined = self._join(new) if new else None
        if left and old and old.gang and _holds_room(old):
            self._keep_place(left, old, new)
        for job in filter(None, {left, joined}):
            self._review(job)

    def _with_standing(self, pod: Pod) -> Pod:
        """A PodGroup's queue and priority are its pods'. Other schedulers' pods have no queue."""
        queue, priority = pod.queue, pod.priority
        if group := group_of(pod, self.cluster):
            queue = group.queue or queue
            if named := self.cluster.objects(PriorityClass).get(group.priority_class or ""):
                priority = named.value
        if pod.scheduler not in self.terms.schedulers:
            queue = ""
        unchanged = (queue, priority) == (pod.queue, pod.priority)
        return pod if unchanged else replace(pod, queue=queue, priority=priority)

    def _is_waiting(self, pod: Pod) -> bool:
        ours = pod.scheduler in self.terms.schedulers
        return ours and not (pod.node or pod.held_back or pod.finished)

    def _join(self, pod: Pod) -> Job | None:
        waiting = self._is_waiting(pod)
        if not (waiting or (pod.gang and pod.node)):
            return None
        key = job_key(pod)
        job = self.jobs.get(key) or self.jobs.setdefault(key, Job(key, pod))
        job.join(pod, self.cluster)
        if waiting:
            job.waiting[pod.uid] = pod
            self.waiting += 1
            if not job.hopeless:
                self.shares.want(pod)
        else:
            job.placed[pod.uid] = pod
            if self._was_whole(pod) and not (pod.finished or pod.terminating):
                self.unsettled.pop(key, None)
            elif pod.rank and not (pod.finished or pod.terminating):
                self.unsettled.setdefault(key, self.clock() + LET_GO_SECONDS)
        return job

    def _leave(self, pod: Pod) -> Job | None:
        if job := self.jobs.get(job_key(pod)):
            job.placed.pop(pod.uid, None)
            if job.waiting.pop(pod.uid, None):
                self.waiting -= 1
                self.shares.unwant(pod)
        return job

    def _keep_place(self, job: Job, member: Pod, successor: Pod | None) -> None:
        now, hold = self.clock(), self.holds.by_job.get(job.key)
        restarting = self._restarting.get(job.key, 0) > now
        if not restarting and not any(job.running()):
            if hold and hold.purpose is Purpose.REPLACEMENT:
                self.drop_hold(job.key)
            return
        if not member.rank or _holds_room(successor) or (successor and successor.succeeded):
            return
        if any(pod.rank and pod.rank.number == member.rank.number for pod in job.running()):
            return
        until = now + self.terms.keep_place_seconds
        if restarting:  # No replacement may come before the slowest member has ended.
            leaving = (pod for pod in job.placed.values() if pod.terminating and not pod.finished)
            until += max((pod.grace_seconds for pod in leaving), default=0)
        if hold and hold.purpose is not Purpose.RESERVATION:
            hold.until = until if hold.purpose is Purpose.REPLACEMENT else max(hold.until, until)
            self.holds.extend(hold, member)
        else:
            self.holds.keep(Hold(job, Purpose.REPLACEMENT, [member], until))

    def _review(self, job: Job) -> None:
        job.could_start_in = None
        if job.waiting:
            self.line.add(job)
            return
        self.line.remove(job)
        hold = self.holds.by_job.get(job.key)
        if hold and hold.purpose is not Purpose.REPLACEMENT:
            self.drop_hold(job.key)
        if not job.placed:
            del self.jobs[job.key]
            self.unsettled.pop(job.key, None)

    def _demand_changed(self) -> None:
        if self.cluster.objects(Queue):
            self.line.stir(Cure.ROOM)  # Another queue may now deserve enough to reclaim.

    def _node_changed(self, node: Node) -> None:
        self.edition += 1
        self.surprises[node.name] += 1
        self.line.stir(Cure.NODES)

    def _object_changed(self, item: Named) -> None:
        self.edition += not isinstance(item, Group)
        self.line.stir(Cure.NODES)
        jobs: Collection[Job] = ()
        if isinstance(item, PriorityClass):
            jobs = list(self.jobs.values())
        elif isinstance(item, Group) and (job := self.jobs.get(group_job_key(item))):
            jobs = [job]
        for job in jobs:
            for pod in [*job.waiting.values(), *job.placed.values()]:
                self._update(pod.uid, pod)
            job.join(self._with_standing(job.sample), self.cluster)
            self._review(job)

    def _was_whole(self, pod: Pod) -> bool:
        return pod.uid in self._whole or bool(pod.gang and pod.gang.was_whole)


def _holds_room(pod: Pod | None) -> bool:
    return pod is not None and pod.node is not None and not pod.finished
