"""Rebuilds the scheduler's state from a snapshot."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

import msgspec

from kubexpu.kube.api import Json
from kubexpu.kube.lease import DURATION_SECONDS
from kubexpu.kube.nodes import NODES, read_node
from kubexpu.kube.pods import PODS, read_pod
from kubexpu.kube.snapshot import Snapshot
from kubexpu.kube.sources import SOURCES
from kubexpu.model.cluster import Node, Pod
from kubexpu.placement.jobs.planner import Start
from kubexpu.placement.jobs.roster import Roster, Terms
from kubexpu.scheduler.guard import GuardedPlanner
from kubexpu.scheduler.terms import read_terms

T = TypeVar("T")
Model = TypeVar("Model", Pod, Node)

MOST_NOTES = 5


class Replay:
    def __init__(self, snapshot: Snapshot) -> None:
        self.notes: list[str] = []
        """What the reader should know before trusting an answer."""
        self._snapshot = snapshot
        self.roster = Roster(self._terms(), lambda: snapshot.taken)
        self.planner = GuardedPlanner(self.roster, lambda _, message: self.notes.append(message))
        for source in SOURCES:
            for item in self._read(source.path, source.read):
                self.roster.set(item)
        for node in self._read(NODES, lambda item: _well_typed(read_node(item))):
            self.roster.set(node)
        read = list(self._read(PODS, lambda item: (_well_typed(read_pod(item)), last_said(item))))
        self.pods = [pod for pod, _ in read]
        self.last_said = {pod.uid: message for pod, message in read if message}
        for pod in self.pods:
            if pod.gang or not pod.finished:
                self.roster.set(pod)

    def plan(self) -> dict[str, Pod]:
        """Reservations are in the scheduler's memory alone, so they are made anew, in its order.
        Returns the pods that would start, by uid."""
        started: dict[str, Pod] = {}
        while decision := self.planner.step():
            if isinstance(decision, Start):
                started |= {pod.uid: pod for pod in decision.pods}
        return started

    def _terms(self) -> Terms:
        lease = self._snapshot.lease or {}
        with suppress(KeyError, TypeError, ValueError):
            renewed = datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp()
            if (age := self._snapshot.taken - renewed) > DURATION_SECONDS:
                self.notes.append(f"The scheduler seems to be down: its lease is {age:.0f} s old.")
        if terms := read_terms(lease):
            return terms
        self.notes.append("The scheduler's lease was not found, so its default settings are used.")
        return Terms()

    def _read(self, path: str, read: Callable[[Json], T]) -> Iterator[T]:
        for position, item in enumerate(self._snapshot.objects.get(path, ())):
            try:
                yield read(item)
            except Exception as error:  # A file can hold anything, and so can a custom resource.
                if len(self.notes) < MOST_NOTES:
                    self.notes.append(f"Item {position} of {path} is left out: {error!r}.")


def _well_typed(read: Model) -> Model:
    """The readers trust the API server to have checked types, and a file may have been edited."""
    return msgspec.convert(msgspec.structs.asdict(read), type(read))


def last_said(pod: Json) -> str | None:
    """The reason that a scheduler has given on the pod itself."""
    conditions = pod.get("status", {}).get("conditions", ())
    waits = (each for each in conditions if each["type"] == "PodScheduled" and "message" in each)
    return next((str(each["message"]) for each in waits), None)
