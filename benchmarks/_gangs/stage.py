"""The live scheduler's planner, with a simulated clock and Bindings that cost nothing."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from benchmarks import _objects
from kubexpu.kube.gangs import VOLCANO_GROUP
from kubexpu.kube.pods import read_pod
from kubexpu.model.cluster import Named, Node, Pod
from kubexpu.model.groups import VolcanoGroup
from kubexpu.placement.jobs.planner import Planner, Start
from kubexpu.placement.jobs.roster import Roster, Terms

EPOCH = 1_800_000_000


class Stage:
    def __init__(self, items: Iterable[Node | Named | Pod], terms: Terms | None = None) -> None:
        self.now = float(EPOCH)
        self.roster = Roster(terms or Terms(), lambda: self.now)
        self.planner = Planner(self.roster)
        for item in items:
            self.roster.set(item)
        self.roster.placer.warm_up()

    def decide(self) -> list[Pod]:
        """All that there is to decide at this moment. Returns the pods that start."""
        started: list[Pod] = []
        while decision := self.planner.step():
            if isinstance(decision, Start):
                started += decision.pods
                self.roster.settle(decision.job)
        return started

    def confirm(self, pods: Iterable[Pod]) -> None:
        """As the watch shows them once they are bound and have started."""
        for pod in pods:
            self.roster.set(replace(pod, ends_by=pod.lifetime and self.now + pod.lifetime))

    def group(self, name: str, minimum: int, **more: Any) -> VolcanoGroup:
        created = _stamp(self.now)
        return VolcanoGroup(
            name=name, namespace="default", created=created, minimum=minimum, **more
        )


def pods(
    name: str, count: int, limits: Mapping[str, int], now: float, *, as_gang: bool, **spec: Any
) -> list[Pod]:
    def read(index: int) -> Pod:
        marks = {VOLCANO_GROUP: name, "volcano.sh/task-index": str(index)} if as_gang else {}
        item = _objects.pod(f"{name}-{index}", limits, annotations=marks, **spec)
        item["spec"]["containers"][0]["resources"]["requests"] = dict(limits)
        stored = {
            "uid": f"{name}-{index}",
            "namespace": "default",
            "creationTimestamp": _stamp(now),
        }
        item["metadata"] |= stored
        return read_pod(item)

    return [*map(read, range(count))]


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
