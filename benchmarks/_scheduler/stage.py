"""A fresh API server and etcd for each measurement, and a client inside their network."""

import asyncio
import re
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import uvloop

from benchmarks._scheduler.crowd import Chips
from kubexpu.kube.api import Api, Json, connect
from kubexpu.kube.assignments import assignment_annotation
from kubexpu.kube.nodes import NODES
from kubexpu.linux import join_network_of
from kubexpu.sandbox.bare import BareCluster, bare_cluster
from kubexpu.scheduler.writer import CONCURRENT_WRITES

T = TypeVar("T")

PODS = "/api/v1/namespaces/default/pods"
EVENTS = "/api/v1/namespaces/default/events"
NO_RATE_LIMIT = {"kube-api-qps": 100_000, "kube-api-burst": 100_000}
PATIENCE_SECONDS = 240

Process = subprocess.Popen[bytes]


class Stage:
    def __init__(self, cluster: BareCluster, api: Api) -> None:
        self.cluster = cluster
        self.api = api

    def start(self, scheduler: str) -> Process:
        if scheduler == "kubexpu":
            return self.cluster.start_kubexpu()
        return self.cluster.start_stock_scheduler(NO_RATE_LIMIT)

    async def create(self, items: Iterable[Json]) -> None:
        await in_parallel(
            lambda item: self.api.create(NODES if item["kind"] == "Node" else PODS, item), items
        )

    async def create_running(self, pods: Iterable[tuple[Json, Chips]]) -> None:
        """An assignment holds its pod's uid, so it can only follow the pod."""

        async def create(running: tuple[Json, Chips]) -> None:
            item, chips = running
            metadata = (await self.api.create(PODS, item))["metadata"]
            if chips:
                change = {"annotations": assignment_annotation(metadata["uid"], {"main": chips})}
                await self.api.patch(f"{PODS}/{metadata['name']}", {"metadata": change})

        await in_parallel(create, pods)

    async def version(self) -> str:
        return str((await self.api.get(PODS, limit="1"))["metadata"]["resourceVersion"])

    async def binding_times(self, since: str, count: int) -> list[float]:
        """Every contender is timed by this same watch."""
        times = []
        async with asyncio.timeout(PATIENCE_SECONDS):
            async for kind, _ in self.api.watch(
                PODS, resourceVersion=since, fieldSelector="spec.nodeName!="
            ):
                if kind == "ADDED":
                    times.append(time.monotonic())
                if len(times) == count:
                    break
        return times

    async def time_of_events(self, count: int) -> float:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                page = await self.api.get(EVENTS, limit="1")
                if 1 + page["metadata"].get("remainingItemCount", 0) >= count:
                    return time.monotonic()
                await asyncio.sleep(0.1)


def on_a_stage(play: Callable[[Stage], Awaitable[T]]) -> T:
    async def connected(cluster: BareCluster) -> T:
        async with connect(cluster.layout.pki / "admin.conf") as api:
            return await play(Stage(cluster, api))

    def inside(cluster: BareCluster) -> T:
        join_network_of(cluster.pid_of("etcd"))  # The way in from outside would be the bottleneck.
        return uvloop.run(connected(cluster))

    with (
        tempfile.TemporaryDirectory() as directory,
        bare_cluster(Path(directory, "sandbox")) as cluster,
        ThreadPoolExecutor(1) as thread,
    ):
        return thread.submit(inside, cluster).result()


async def in_parallel(call: Callable[[T], Awaitable[object]], items: Iterable[T]) -> None:
    left = iter(items)

    async def work() -> None:
        for item in left:
            await call(item)

    await asyncio.gather(*(work() for _ in range(CONCURRENT_WRITES)))


def memory_mib(process: subprocess.Popen[Any], field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    assert found
    return int(found[1]) / 1024


def peak_mib(process: subprocess.Popen[Any]) -> int:
    return int(memory_mib(process, "VmHWM"))
