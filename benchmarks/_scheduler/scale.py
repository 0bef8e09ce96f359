"""Start-up and memory at 5,000 nodes and 50,000 pods, and how soon a killed leader is replaced."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from benchmarks._objects import GPU, node, pod
from benchmarks._scheduler import crowd
from benchmarks._scheduler.stage import Stage, on_a_stage, peak_mib
from kubexpu.kube.api import Json

NODES, ARRIVALS = 5_000, 1_000


def measure(progress: Callable[[str], None]) -> Json:
    return {"at_5000_nodes": on_a_stage(partial(_start_each, progress))}


def measure_takeover(progress: Callable[[str], None]) -> Json:
    progress("killing the leader")
    return {"takeover_s": on_a_stage(_take_over)}


async def _start_each(progress: Callable[[str], None], stage: Stage) -> Json:
    progress(f"creating {NODES} nodes and {NODES * crowd.PODS_PER_NODE} pods")
    await stage.create(crowd.nodes(NODES))
    await stage.create_running(crowd.running_pods(NODES))
    figures = {}
    for name, scheduler in (("kubexpu", "kubexpu"), ("kube_scheduler", "default-scheduler")):
        progress(f"starting {name}")
        arrivals = list(crowd.arriving_pods(ARRIVALS))
        for item in arrivals:
            item["metadata"]["name"] += f"-{scheduler}"
            if scheduler != "kubexpu":  # It knows no slices.
                item["spec"] |= pod("", {GPU: 1}, schedulerName=scheduler)["spec"]
        await stage.create(arrivals)
        since, start = await stage.version(), time.monotonic()
        process = stage.start(scheduler)
        first, *_, last = await stage.binding_times(since, ARRIVALS)
        figures[name] = {
            "ready_s": round(first - start, 1),
            "peak_mib": peak_mib(process),
            "pods_per_s": round(ARRIVALS / (last - first)),
        }
        stage.cluster.stop_all()
    return figures


async def _take_over(stage: Stage) -> float:
    async def place(name: str) -> None:
        since = await stage.version()
        await stage.create([pod(name, {GPU: 1})])
        await stage.binding_times(since, 1)

    await stage.create([node("only")])
    leader = stage.start("kubexpu")
    await place("before")
    stage.start("kubexpu")
    await asyncio.sleep(5)  # The second replica has long been watching when a leader dies.
    leader.kill()
    start = time.monotonic()
    await place("after")
    return round(time.monotonic() - start, 1)
