"""The pods that wait for a node."""

import asyncio
from collections import deque

from kubexpu.model.cluster import Pod


class PodQueue:
    """Goes in rounds, each by priority and then age, so pods that never fit starve no others.

    A pod that did not fit is parked, and joins a round again when something has changed.
    """

    def __init__(self) -> None:
        self._due: dict[str, Pod] = {}
        self._parked: dict[str, Pod] = {}
        self._round: deque[str] = deque()
        self._woken = False
        self._work = asyncio.Event()

    def add(self, pod: Pod) -> None:
        self._parked.pop(pod.uid, None)
        self._due[pod.uid] = pod
        self._work.set()

    def park(self, pod: Pod) -> None:
        self._parked[pod.uid] = pod

    def wake_parked(self) -> None:
        self._woken = True
        self._work.set()

    def discard(self, uid: str) -> None:
        self._due.pop(uid, None)
        self._parked.pop(uid, None)

    async def take(self) -> Pod:
        while True:
            while self._round:
                if pod := self._due.pop(self._round.popleft(), None):
                    return pod
            await self._work.wait()
            self._work.clear()
            self._start_round()

    def _start_round(self) -> None:
        if self._woken:
            self._due |= self._parked
            self._parked, self._woken = {}, False
        ordered = sorted(self._due.values(), key=lambda pod: (-pod.priority, pod.created))
        self._round.extend(pod.uid for pod in ordered)
