"""What the agent costs: how much later a card pod starts than a plain one, and its idling."""

import argparse
import asyncio
import itertools
import json
import os
import re
import statistics
import sys
import time
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from benchmarks._sandbox import running_sandbox
from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, Json, connect
from kubexpu.kube.mirror import Mirror
from kubexpu.kube.nodes import read_node
from kubexpu.sandbox import cgroups
from kubexpu.sandbox.images import WORKLOAD_IMAGE
from kubexpu.sandbox.layout import Layout
from kubexpu.waiting import wait_until

PODS = "/api/v1/namespaces/default/pods"
CHIPS = "huawei.com/Ascend910"
KINDS: dict[str, Json] = {
    "plain": {},
    "whole": {CHIPS: 2},
    "slice": {CHIPS: 1, f"{CHIPS}-memory": 1000},
}
BURST, SLICES = 60, 100
ROUNDS_ALONE, BURSTS = 15, 3
SETTLING_SECONDS, IDLE_SECONDS = 20, 60
TARGETS = {"later_percent": 10, "cpu_percent": 1, "memory_mib": 100, "writes": 0}

_WRITE = re.compile(
    r'^apiserver_request_total\{.*,resource="(?:nodes|pods)",.*subresource="(?:eviction)?",'
    r'verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$',
    re.MULTILINE,
)
_names = (f"pod-{number}" for number in itertools.count())

Figures = dict[str, dict[str, float]]


class Stage:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.pods: Mirror[Json] = Mirror(api, PODS, dict, self._on_pod)
        self._running_at: dict[str, float] = {}

    async def start(self, kind: str, count: int, then: str = "sleep 1d") -> dict[str, float]:
        """Mean seconds from a pod's creation to its first line of output, and to `Running`."""
        names = list(itertools.islice(_names, count))
        began = time.time()
        await asyncio.gather(*(self.api.create(PODS, _pod(name, kind, then)) for name in names))

        async def obstacle() -> str | None:
            return None if self._running_at.keys() >= set(names) else f"a {kind} pod is waiting"

        await wait_until(obstacle, seconds=600)
        printed = [await self._first_output(name) for name in names]
        return {
            "output": statistics.mean(printed) - began,
            "running": statistics.mean(self._running_at[name] for name in names) - began,
        }

    async def clear(self) -> None:
        async def obstacle() -> str | None:
            report = read_node(await self.api.get("/api/v1/nodes/node-0")).report
            return "pods remain" if self.pods.items or report.withheld or report.departing else None

        await self.api.delete(PODS, {"gracePeriodSeconds": 1})
        await wait_until(obstacle, seconds=600)

    async def writes(self) -> float:
        """Its events, and anyone's writes to nodes and pods. Kubelet's own go to `status`."""
        metrics = await self.api.read("/metrics", 2**26)
        events = await self.api.get("/api/v1/events", fieldSelector="source=kubexpu-agent")
        return len(events["items"]) + sum(float(each) for each in _WRITE.findall(metrics.decode()))

    async def _first_output(self, name: str) -> float:
        log = await self.api.read(f"{PODS}/{name}/log?timestamps=true", 64)
        return datetime.fromisoformat(log.decode().split()[0]).timestamp()

    def _on_pod(self, _: Json | None, item: Json | None) -> None:
        if item and item["status"]["phase"] == "Running":
            self._running_at.setdefault(item["metadata"]["name"], time.time())


def _pod(name: str, kind: str, then: str) -> Json:
    container = {
        "name": "main",
        "image": WORKLOAD_IMAGE,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", f"echo started; trap exit TERM; {then} & wait"],
        "resources": {"limits": KINDS[kind]},
    }
    return {"metadata": {"name": name}, "spec": {"containers": [container]}}


async def measure_starts(stage: Stage, kinds: list[str], count: int, rounds: int) -> Figures:
    """The kinds take turns, so that a slow minute of the machine weighs on all."""
    seconds: dict[str, list[dict[str, float]]] = defaultdict(list)
    for _, kind in itertools.product(range(rounds), kinds):
        print(f"{count} {kind}", file=sys.stderr)
        seconds[kind].append(await stage.start(kind, count))
        await stage.clear()
    medians = {
        kind: {mark: statistics.median(each[mark] for each in found) for mark in found[0]}
        for kind, found in seconds.items()
    }
    return {
        f"{count} {kind}": {
            key: figure
            for mark, taken in marks.items()
            for key, figure in (
                (f"{mark}_s", round(taken, 3)),
                (f"{mark}_later_percent", round(100 * (taken / medians["plain"][mark] - 1), 1)),
            )
        }
        for kind, marks in medians.items()
    }


async def measure_idling(stage: Stage, layout: Layout) -> Figures:
    print(f"{SLICES} slices, idling", file=sys.stderr)
    await stage.start("slice", SLICES, "cardprobe ascend alloc 64 hold")
    await asyncio.sleep(SETTLING_SECONDS)
    pids = {name: _pid_of(layout, name) for name in ("agent", "kubelet")}
    if not await stage.writes():
        raise KubexpuError("the API server's count of writes was not understood")
    writes, before = await stage.writes(), {name: _cpu_seconds(pid) for name, pid in pids.items()}
    await asyncio.sleep(IDLE_SECONDS)
    figures = {
        f"idle {name}": {
            "cpu_percent": round(100 * (_cpu_seconds(pid) - before[name]) / IDLE_SECONDS, 2),
            "memory_mib": _resident_mib(pid),
        }
        for name, pid in pids.items()
    }
    figures["idle agent"]["writes"] = await stage.writes() - writes
    return figures


def _pid_of(layout: Layout, word: str) -> int:
    for pid in sorted(cgroups.processes(layout.read_plan().cgroups[:1])):
        with suppress(OSError):  # It has ended since.
            if word in Path(f"/proc/{pid}/cmdline").read_text().split("\0"):
                return pid
    raise RuntimeError(f"no {word} is running")


def _cpu_seconds(pid: int) -> float:
    """With that of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def _resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return round(pages * os.sysconf("SC_PAGE_SIZE") / 2**20, 1)


async def measure(layout: Layout, parts: list[str]) -> Figures:
    figures: Figures = {}
    async with connect(layout.kubeconfig) as api, asyncio.TaskGroup() as tasks:
        stage = Stage(api)
        watch = tasks.create_task(stage.pods.run())
        await stage.start("slice", 1)  # Pulls the images.
        await stage.clear()
        if "alone" in parts:
            figures |= await measure_starts(stage, list(KINDS), 1, ROUNDS_ALONE)
        if "burst" in parts:
            figures |= await measure_starts(stage, ["plain", "slice"], BURST, BURSTS)
        if "idle" in parts:
            figures |= await measure_idling(stage, layout)
        watch.cancel()
    return figures


def main() -> None:
    parts = ["alone", "burst", "idle"]
    parser = argparse.ArgumentParser(prog="scripts/bench agent", description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--runtime", default="containerd")
    arguments = parser.parse_args()
    with running_sandbox(["910c"], "--runtime", arguments.runtime) as layout:
        figures = asyncio.run(measure(layout, [arguments.only] if arguments.only else parts))
    if arguments.json:
        print(json.dumps(figures | {"target": TARGETS}))
        return
    for case, row in (figures | {"target": TARGETS}).items():
        print(f"{case:14}", "  ".join(f"{name} {figure:g}" for name, figure in row.items()))


if __name__ == "__main__":
    main()
