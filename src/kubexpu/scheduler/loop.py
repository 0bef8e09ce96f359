"""Follows the cluster and places one waiting pod after another."""

import asyncio
import logging
from collections.abc import Collection, Coroutine
from http import HTTPStatus
from typing import Any

from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.events import Events
from kubexpu.kube.keys import DEFAULT_SCHEDULER
from kubexpu.kube.mirror import Mirror
from kubexpu.kube.nodes import read_node
from kubexpu.kube.pods import read_pod
from kubexpu.kube.sources import SOURCES
from kubexpu.model.cluster import Named, Node, Pod
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.nodes import Placement, Placer
from kubexpu.placement.refusal import Refusal
from kubexpu.scheduler.binder import Binder
from kubexpu.scheduler.queue import PodQueue

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
REFUSED_BIND_SECONDS = 5

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, api: Api, names: Collection[str], tasks: asyncio.TaskGroup) -> None:
        self.state = Cluster()
        self._placer = Placer(self.state)
        self._names = names
        self._tasks = tasks
        self._events = Events(api, "kubexpu-scheduler")
        self._binder = Binder(api, self._events)
        self._queue = PodQueue()
        self._nodes = Mirror(api, "/api/v1/nodes", read_node, self._on_node)
        self._pods = Mirror(api, "/api/v1/pods", read_pod, self._on_pod, field_selector=UNFINISHED)
        self._others = [Mirror(api, each.path, each.read, self._on_object) for each in SOURCES]
        self._told: dict[str, str] = {}
        self._last_write: dict[str, asyncio.Task[None]] = {}

    async def start(self) -> None:
        """Returns once the picture is complete; placing earlier could book a chip twice."""
        mirrors: list[Mirror[Any]] = [self._nodes, self._pods, *self._others]
        for mirror in mirrors:
            self._tasks.create_task(mirror.run())
            await mirror.synced.wait()
        self._tasks.create_task(self._run())

    async def _run(self) -> None:
        while True:
            pod = await self._queue.take()
            outcome = self._placer.place(pod)
            if isinstance(outcome, Refusal):
                self._queue.park(pod)
                self._tell(pod, outcome.reason)
            else:
                self._placer.book(pod, outcome)
                self._write(pod, self._bind(pod, outcome))
            await asyncio.sleep(0)  # The watches and the webhook share this thread.

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if new is not None:
            self.state.set_node(new)
        elif old is not None:
            self.state.remove_node(old.name)
        self._queue.wake_parked()

    def _on_object(self, old: Named | None, new: Named | None) -> None:
        if new is not None:
            self.state.set_object(new)
        elif old is not None:
            self.state.remove_object(old)
        self._queue.wake_parked()

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is not None and new.node is not None:
            self._settle(new)
            self.state.book(new, new.node)
            if old is not None and old.node is not None:
                self._queue.wake_parked()
        elif new is not None and not new.held_back:
            if new.scheduler in self._names and not self.state.pod(new.uid):
                self._queue.add(new)
        elif old is not None:
            self._settle(old)
            self._release(old)
        if old is None and new is not None:
            self._placer.observe(new)
        if old is None and new is not None and (problem := _missed_routing(new)):
            self._tasks.create_task(self._events.on_pod(new, "NotRouted", problem))

    def _settle(self, pod: Pod) -> None:
        self._queue.discard(pod.uid)
        self._told.pop(pod.uid, None)

    def _release(self, pod: Pod) -> None:
        if self.state.pod(pod.uid):
            self.state.release(pod.uid)
            self._queue.wake_parked()

    async def _bind(self, pod: Pod, placement: Placement) -> None:
        try:
            await self._binder.bind(pod, placement)
        except ApiError as error:
            # It is gone or bound already, and the watch is about to say which.
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                return
            await self._events.on_pod(pod, "FailedScheduling", f"Binding was refused: {error}")
            await asyncio.sleep(REFUSED_BIND_SECONDS)
            if (current := self._pods.items.get(pod.uid)) and current.node is None:
                self._release(current)
                self._on_pod(current, current)

    def _tell(self, pod: Pod, reason: str) -> None:
        async def report() -> None:
            if self._told.get(pod.uid) == reason and not self.state.pod(pod.uid):
                await self._binder.report_waiting(pod, reason)

        if self._told.get(pod.uid) != reason:
            self._told[pod.uid] = reason
            self._write(pod, report())

    def _write(self, pod: Pod, call: Coroutine[Any, Any, None]) -> None:
        """One pod's writes go in order, or a late "unschedulable" could land on a bound pod."""
        earlier = self._last_write.get(pod.uid)

        async def in_turn() -> None:
            if earlier is not None:
                await earlier
            await call
            if self._last_write.get(pod.uid) is asyncio.current_task():
                del self._last_write[pod.uid]

        self._last_write[pod.uid] = self._tasks.create_task(in_turn())


def _missed_routing(pod: Pod) -> str | None:
    if pod.scheduler != DEFAULT_SCHEDULER:
        return None
    for request in pod.requests:
        stuck = pod.node is None and request.limited and not request.time_sliced
        if request.partition is None and (stuck or not request.resources):
            return (
                f"Container {request.container} asks for cards in a way that only kubexpu can "
                "serve, but its webhook did not see this pod: it was down, or the pod or its "
                "namespace opts out. Create the pod again without the opt-out."
            )
    return None
