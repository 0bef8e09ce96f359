"""The pods that wait for a node."""

import asyncio
import heapq

from kubexpu.model.cluster import Pod


class PodQueue:
    """Highest priority first, then oldest. A pod that did not fit is parked until things change."""

    def __init__(self) -> None:
        self._due: dict[str, Pod] = {}
        self._order: list[tuple[int, str, str]] = []
        self._parked: dict[str, Pod] = {}
        self._arrival = asyncio.Event()

    def add(self, pod: Pod) -> None:
        self._parked.pop(pod.uid, None)
        if pod.uid not in self._due:
            heapq.heappush(self._order, (-pod.priority, pod.created, pod.uid))
        self._due[pod.uid] = pod
        self._arrival.set()

    def park(self, pod: Pod) -> None:
        self._parked[pod.uid] = pod

    def wake_parked(self) -> None:
        for pod in list(self._parked.values()):
            self.add(pod)

    def discard(self, uid: str) -> None:
        self._due.pop(uid, None)
        self._parked.pop(uid, None)

    async def take(self) -> Pod:
        while True:
            while self._order:
                *_, uid = heapq.heappop(self._order)
                if pod := self._due.pop(uid, None):
                    return pod
            self._arrival.clear()
            await self._arrival.wait()
