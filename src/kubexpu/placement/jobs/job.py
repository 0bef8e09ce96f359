"""What is placed as one: a gang, or a pod on its own."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from kubexpu.model.cluster import Pod
from kubexpu.model.groups import GROUP_MODELS, Group, PriorityClass
from kubexpu.placement.cluster import Cluster

Order = tuple[int, str, str]

SYSTEM_PRIORITY = 2_000_000_000


@dataclass(eq=False, slots=True, weakref_slot=True)
class Job:
    key: str
    sample: Pod
    """Its newest pod, for what they all share."""
    waiting: dict[str, Pod] = field(default_factory=dict)
    placed: dict[str, Pod] = field(default_factory=dict)
    """Of a gang: the members that have a node, be they running, leaving or finished."""
    queue: str = ""
    priority: int = 0
    preempts: bool = True
    created: str = ""
    vendors: frozenset[str] = frozenset()
    """Whose cards its pods ask for."""
    could_start_in: int | None = None
    """The roster's edition in which it was last found to fit the vacant cluster."""
    hopeless: bool = False
    """No pod's end could let it start, so it earns its queue no share."""

    @property
    def order(self) -> Order:
        """Priority, then age. Lower goes first."""
        return -self.priority, self.created, self.sample.name

    def running(self) -> Iterator[Pod]:
        return (pod for pod in self.placed.values() if not (pod.finished or pod.terminating))

    def counted(self) -> list[Pod]:
        """The placed members that count towards its minimum."""
        return [*self.running(), *(pod for pod in self.placed.values() if pod.succeeded)]

    def join(self, pod: Pod, cluster: Cluster) -> None:
        """Takes its standing from its PodGroup, and else from the foremost of its pods."""
        # A workload that is created anew under its old name shares this job with its old pods.
        if self.created and (pod.finished or pod.terminating):
            return
        first = not (self.waiting or (self.placed and any(self.running())))
        if first or pod.created >= self.sample.created:
            self.sample, self.queue = pod, pod.queue
        self.priority = pod.priority if first else max(self.priority, pod.priority)
        self.preempts = pod.preempts and (first or self.preempts)
        self.created = pod.created if first else min(self.created, pod.created)
        vendors = frozenset(request.vendor for request in pod.requests)
        self.vendors = vendors if first else self.vendors | vendors
        if group := group_of(pod, cluster):
            self.created = group.created
            if named := cluster.objects(PriorityClass).get(group.priority_class or ""):
                self.priority, self.preempts = named.value, self.preempts and named.preempts

    def wants_same_cards(self, other: "Job") -> bool:
        """Or neither wants any."""
        return self.vendors == other.vendors or bool(self.vendors & other.vendors)

    def __str__(self) -> str:
        gang = self.sample.gang
        return f"the gang {self.sample.namespace}/{gang.name}" if gang else f"the pod {self.sample}"


@lru_cache(maxsize=4096)
def seconds_of(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0


def job_key(pod: Pod) -> str:
    return f"{pod.gang.kind}/{pod.namespace}/{pod.gang.name}" if pod.gang else pod.uid


def group_job_key(group: Group) -> str:
    kind = next(kind for kind, model in GROUP_MODELS.items() if isinstance(group, model))
    return f"{kind}/{group.key}"


def group_of(pod: Pod, cluster: Cluster) -> Group | None:
    if pod.gang is None or pod.gang.kind not in GROUP_MODELS:
        return None
    return cluster.objects(GROUP_MODELS[pod.gang.kind]).get(f"{pod.namespace}/{pod.gang.name}")
