"""What a job needs before any of its pods may start."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from msgspec.structs import replace

from kubexpu.model.cluster import Pod
from kubexpu.model.gangs import GangKind, Nearness
from kubexpu.model.units import counted
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.jobs.job import Job, group_of
from kubexpu.placement.jobs.ranks import with_ranks
from kubexpu.placement.nodes import refuse_pod
from kubexpu.placement.refusal import Refusal

ANYWHERE = Nearness()


@dataclass(frozen=True, slots=True)
class Quorum:
    members: int
    tasks: Counter[str]

    @classmethod
    def of(cls, job: Job, cluster: Cluster) -> Self | None:
        """None while the job's PodGroup does not exist."""
        gang = job.sample.gang
        if gang is None or gang.kind is GangKind.ANNOTATION:
            return cls((gang and gang.size) or 1, Counter())
        if group := group_of(job.sample, cluster):
            # As in Volcano, a total below the tasks' sum means that any members will do.
            by_task = group.minimum >= sum(group.task_minimums.values())
            return cls(group.minimum, Counter(group.task_minimums if by_task else {}))
        return None

    def less(self, pods: Sequence[Pod]) -> Self:
        if not self.tasks:
            return type(self)(self.members - len(pods), self.tasks)
        return type(self)(self.members - len(pods), self.tasks - Counter(map(task_of, pods)))

    def is_met_by(self, pods: Sequence[Pod]) -> bool:
        return self.less(pods).missing <= 0

    @property
    def missing(self) -> int:
        return max(self.members, self.tasks.total())


def state_of_gang(job: Job, cluster: Cluster) -> Literal["waiting", "partial", "running"]:
    """One that has its minimum runs, though further members may wait."""
    if not any(job.running()):
        return "waiting"
    quorum = Quorum.of(job, cluster)
    is_whole = quorum.is_met_by(job.counted()) if quorum else not job.waiting
    return "running" if is_whole else "partial"


@dataclass(frozen=True, slots=True)
class Gang:
    """A job as it stands for one decision. A lone pod is a gang of one."""

    job: Job
    waiting: list[Pod]
    """With their ranks, and in that order."""
    placed: list[Pod]
    needed: Quorum
    """Of the waiting members."""
    nearness: Nearness
    former_nodes: dict[int, str]
    """By rank, for members that replace others."""

    def in_no_queue(self) -> Self:
        return self._with(queue="")

    def without_neighbours(self) -> Self:
        """For a cluster that lacks the pods which its members' affinity asks for."""
        return self._with(attracts=())

    def _with(self, **fields: object) -> Self:
        return dataclasses.replace(self, waiting=[replace(pod, **fields) for pod in self.waiting])

    def essential_first(self) -> list[Pod]:
        """The members that make the quorum, largest first as they are hardest to fit; then the
        rest."""
        if len(self.waiting) == 1:
            return self.waiting
        tasks, essential = self.needed.tasks.copy(), []
        for pod in self.waiting:
            if tasks[task_of(pod)] > 0:
                tasks[task_of(pod)] -= 1
                essential.append(pod)
        chosen = {pod.uid for pod in essential}
        rest = [pod for pod in self.waiting if pod.uid not in chosen]
        more = max(self.needed.members - len(essential), 0)
        return sorted(essential + rest[:more], key=_largest_first) + rest[more:]


def read_gang(job: Job, cluster: Cluster, lost: Iterable[Pod] = ()) -> Gang | Refusal:
    """`lost` are former members, whose ranks and nodes their replacements take over."""
    group, quorum = group_of(job.sample, cluster), Quorum.of(job, cluster)
    if quorum is None:
        assert job.sample.gang
        return Refusal(f"its PodGroup {job.sample.gang.name} does not exist", lasting=True)
    if group and group.invalid:
        return Refusal(f"its PodGroup {group.name} cannot be served: {group.invalid}", lasting=True)
    placed = job.counted()
    needed = quorum.less(placed)
    # A large gang arrives a pod at a time, so this must not cost more than counting.
    if len(job.waiting) < needed.members:
        exist = len(job.waiting) + len(placed)
        return Refusal(f"{job} needs {counted(quorum.members, 'member')}, and has {exist} so far")
    waiting = [pod for pod in job.waiting.values() if not refuse_pod(pod)]
    if not waiting or not needed.is_met_by(waiting):
        return _lacking(job, needed.less(waiting))

    nearness = (group and group.nearness) or waiting[0].nearness or ANYWHERE
    lost = list(lost)
    ranked = with_ranks(waiting, placed, lost, nearness.block_chips)
    if isinstance(ranked, Refusal):
        return ranked
    if nearness.block_chips:
        needed = Quorum(len(ranked), needed.tasks)
    former = {pod.rank.number: pod.node for pod in lost if pod.rank and pod.node}
    return Gang(job, ranked, placed, needed, nearness, former)


def task_of(pod: Pod) -> str:
    return pod.gang.task if pod.gang else ""


def _lacking(job: Job, short: Quorum) -> Refusal:
    for pod in job.waiting.values():
        if refusal := refuse_pod(pod):
            whose = f"{job} cannot do without {pod.name}: " if pod.gang else ""
            return Refusal(f"{whose}{refusal}", lasting=True)
    tasks = " and ".join(f"{count} of the task {task}" for task, count in short.tasks.items())
    return Refusal(f"{job} has too few members so far: it lacks {tasks}")


def _largest_first(pod: Pod) -> tuple[int, ...]:
    requests = pod.requests
    return (
        -sum(request.cards for request in pod.card_requests if not request.limited),
        -sum(request.ai_cores for request in requests),
        -sum(request.cards * (request.memory_mib or 0) for request in requests),
        -pod.demand.get("cpu", 0),
    )
