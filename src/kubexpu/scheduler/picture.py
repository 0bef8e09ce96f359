"""Keeps the roster in step with the API server. Every replica does, so any can take over."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from kubexpu.kube.api import Api, Json
from kubexpu.kube.mirror import Mirror
from kubexpu.kube.nodes import NODES, read_node
from kubexpu.kube.pods import PODS, read_relevant_pod
from kubexpu.kube.sources import SOURCES
from kubexpu.model.cluster import Named, Node, Pod
from kubexpu.placement.jobs.roster import Roster

Item = Pod | Node | Named
Listener = Callable[[Item | None, Item | None], None]
"""Called with an object's old and new state, once the roster knows of them."""


class Picture:
    def __init__(
        self, api: Api, roster: Roster, on_malformed: Callable[[Json, Exception], None]
    ) -> None:
        self.roster = roster
        self._listeners: list[Listener] = []

        def mirror(path: str, read: Callable[[Json], Any], optional: bool = False) -> Mirror[Any]:
            return Mirror(
                api, path, read, self._on_change, optional=optional, on_malformed=on_malformed
            )

        self.nodes: Mirror[Node] = mirror(NODES, read_node)
        self.pods: Mirror[Pod] = mirror(PODS, read_relevant_pod)
        self._others = [mirror(each.path, each.read, each.optional) for each in SOURCES]

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Returns once it is complete. Pods come last, as they are read against the rest."""
        for stage in ([*self._others, self.nodes], [self.pods]):
            for mirror in stage:
                tasks.create_task(mirror.run())
            for mirror in stage:
                await mirror.synced.wait()

    async def catch_up(self) -> None:
        """Makes sure of every Binding so far, without which a chip could be booked twice."""
        await self.pods.catch_up()
        for pod in self.pods.items.values():
            if self.roster.pods.get(pod.uid) is not pod:  # An earlier term has presumed something.
                self.roster.set_pod(pod)

    def restore(self, uid: str) -> None:
        """Takes back what the planner had presumed of a pod."""
        if pod := self.pods.items.get(uid):
            self.roster.set_pod(pod)

    def listen(self, listener: Listener) -> None:
        """For good, whether or not this replica leads."""
        self._listeners.append(listener)

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def _on_change(self, old: Item | None, new: Item | None) -> None:
        if new is not None:
            self.roster.set(new)
        elif old is not None:
            self.roster.remove(old)
        for listener in self._listeners:
            listener(old, new)
