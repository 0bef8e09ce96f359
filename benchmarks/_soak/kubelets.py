"""Notices a kubelet that has yet to watch its pods again, after the API server or etcd was killed.

Its client waits up to a minute before it reconnects, and as long again before it lists. Meanwhile
it neither starts nor stops a pod, and kubexpu must keep what the node's containers still hold.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn

from benchmarks._soak.auditor.api import PODS, Api, Json, NoAnswer
from benchmarks._soak.workloads import NODES

LONGEST_BACK_OFF_SECONDS = 120
"""Later than this, a kubelet that lags is not excused: the agent may be what holds it up."""
LOOK_SECONDS = 5

Knowledge = set[tuple[str, bool]]
"""Each pod's uid, and whether it is being deleted."""


class Kubelets:
    def __init__(self, api: Api, on_deaf: Callable[[str], None]) -> None:
        self._api = api
        self._on_deaf = on_deaf
        self._excused_until = 0.0
        self._unheard: dict[str, Knowledge] = {}

    def cut_off(self) -> None:
        self._excused_until = time.monotonic() + LONGEST_BACK_OFF_SECONDS

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            await self.look()

    async def look(self) -> None:
        """News on its way is no deafness, so it takes the same news unheard twice running."""
        before, self._unheard = self._unheard, {}
        for node in NODES if time.monotonic() < self._excused_until else ():
            with suppress(NoAnswer):
                bound = await self._api.items(PODS, fieldSelector=f"spec.nodeName={node}")
                known = await self._api.items(f"/api/v1/nodes/{node}/proxy/pods")
                self._unheard[node] = _knowledge(bound) ^ _knowledge(known)
                if self._unheard[node] & before.get(node, set()):
                    self._on_deaf(node)


def _knowledge(pods: Iterable[Json]) -> Knowledge:
    return {(pod["metadata"]["uid"], "deletionTimestamp" in pod["metadata"]) for pod in pods}
