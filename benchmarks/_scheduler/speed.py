"""Pods a second, from the first Binding to the last, on 1,000 nodes."""

import asyncio
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from benchmarks._objects import CARD_MIB, GPU, gpu_slice, node, pod
from benchmarks._scheduler.stage import PODS, Stage, in_parallel, on_a_stage
from kubexpu.kube.api import Json

NODES, WAITING, HOPELESS = 1_000, 4_000, 1_000
HOST = {"cpu": 4, "memory": "16Gi"}


@dataclass(frozen=True)
class Contender:
    scheduler: str | None
    """None for bare Binding calls."""
    cards: Mapping[str, object]
    hopeless: int = 0


CONTENDERS = {
    "ceiling": Contender(None, {GPU: 1}),
    "kube_scheduler": Contender("default-scheduler", {GPU: 1}),
    "kubexpu": Contender("kubexpu", {GPU: 1}),
    "kubexpu_slices": Contender("kubexpu", gpu_slice(CARD_MIB // 4, 25)),
    "kubexpu_beside_hopeless": Contender("kubexpu", {GPU: 1}, HOPELESS),
}


def measure(rounds: int, progress: Callable[[str], None]) -> Json:
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in CONTENDERS}
    for number in range(rounds):
        for name, contender in CONTENDERS.items():
            runs[name].append(on_a_stage(partial(_race, contender)))
            progress(f"round {number + 1} of {rounds}, {name}: {runs[name][-1][0]:.0f} pods/s")
    bound, told = (
        {name: statistics.median(run[column] for run in each) for name, each in runs.items()}
        for column in (0, 1)
    )
    return {
        "ratio": round(bound["kubexpu"] / bound["kube_scheduler"], 2),
        "of_ceiling": round(bound["kubexpu"] / bound["ceiling"], 2),
        "ratio_until_last_event": round(told["kubexpu"] / told["kube_scheduler"], 2),
        "pods_per_s": {name: round(rate) for name, rate in bound.items()},
        "pods_per_s_until_last_event": {
            name: round(told[name]) for name in ("kube_scheduler", "kubexpu", "kubexpu_slices")
        },
    }


async def _race(contender: Contender, stage: Stage) -> tuple[float, float]:
    name = contender.scheduler or "nobody"
    await stage.create(node(f"node-{number}") for number in range(NODES))
    # They are older than the rest, and no two ask for the same.
    await stage.create(
        pod(f"hopeless-{number}", gpu_slice(CARD_MIB + 1 + number))
        for number in range(contender.hopeless)
    )
    await stage.create(
        pod(f"pod-{number}", {**contender.cards, **HOST}, schedulerName=name)
        for number in range(WAITING)
    )
    watching = asyncio.create_task(stage.binding_times(await stage.version(), WAITING))
    if contender.scheduler:
        stage.start(contender.scheduler)
    else:
        await in_parallel(partial(_bind, stage), range(WAITING))
    first, *_, last = await watching
    told = await stage.time_of_events(WAITING) if contender.scheduler else last
    return WAITING / (last - first), WAITING / (told - first)


async def _bind(stage: Stage, number: int) -> None:
    target = {"kind": "Node", "name": f"node-{number % NODES}"}
    name = f"pod-{number}"
    await stage.api.create(f"{PODS}/{name}/binding", {"metadata": {"name": name}, "target": target})
