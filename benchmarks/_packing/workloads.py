"""Alibaba's four traces, and other mixes, most of them drawn from those."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from msgspec.structs import astuple, replace

from benchmarks._packing.floor import is_fraction
from benchmarks._packing.protocol import BEST_FIT, FGD, Workload
from kubexpu.replay.trace import CARD, TracePod, read_nodes, read_pods

T = TypeVar("T")
Pods = list[TracePod]

PUBLISHED = {
    "default": {FGD: (95.23, 95.39), BEST_FIT: (92.86, 93.08)},
    "gpushare100": {FGD: (86.64, 86.90), BEST_FIT: (84.62, 85.01)},
    "multigpu50": {FGD: (97.09, 97.18), BEST_FIT: (95.62, 95.74)},
    "gpuspec33": {FGD: (87.84, 94.55), BEST_FIT: (80.40, 93.09)},
}
"""At 100% and 130% arrived: means of the ten runs that come with the paper's simulator."""
PUBLISHED_SEEDS = 10


def traces(directory: Path) -> dict[str, Workload]:
    nodes = read_nodes(directory / "openb_node_list_gpu_node.csv")
    return {
        name: Workload(name, nodes, read_pods(directory / f"openb_pod_list_{name}.csv"))
        for name in PUBLISHED
    }


def resampled(originals: dict[str, Workload]) -> dict[str, Workload]:
    nodes, pods = originals["default"].nodes, originals["default"].pods
    shared, choosy = originals["gpushare100"].pods, originals["gpuspec33"].pods
    draw = _Draws()
    mixes = {
        "no-card-5": draw.by_count(pods, lambda pod: not pod.cards, 0.05),
        "no-card-30": draw.by_count(pods, lambda pod: not pod.cards, 0.3),
        "fractions-50": draw.by_demand(pods, is_fraction, 0.5),
        "fractions-80": draw.by_demand(pods, is_fraction, 0.8),
        "multi-card-25": draw.by_demand(pods, lambda pod: pod.cards > 1, 0.25),
        "multi-card-65": draw.by_demand(pods, lambda pod: pod.cards > 1, 0.65),
        "models-10": draw.by_demand(choosy, lambda pod: bool(pod.models), 0.1),
        "models-50": draw.by_demand(choosy, lambda pod: bool(pod.models), 0.5),
        "other-sizes": draw.resized(shared, range(200, 951)),
        "whole-cards": [pod for pod in pods if not is_fraction(pod)],
        "invented": draw.invented(len(pods)),
        "other-shapes": draw.reweighted(choosy),
        "cpu-heavy": _scaled(pods, cpu=1.6, memory=1),
        "memory-heavy": _scaled(pods, cpu=0.8, memory=1.4),
        "light": _scaled(pods, cpu=0.4, memory=0.4),
    }
    clusters = {
        "small-nodes": draw.weighted(nodes, [1 / node.cards for node in nodes]),
        "large-nodes": draw.weighted(nodes, [node.cards for node in nodes])[:900],
        "100-nodes": draw.weighted(nodes, [1] * len(nodes))[:100],
    }
    workloads = [Workload(name, nodes, mix) for name, mix in mixes.items()]
    for name, drawn in clusters.items():
        named = [replace(node, name=f"node-{n:04}") for n, node in enumerate(drawn)]
        workloads.append(Workload(name, named, pods))
    return {workload.name: workload for workload in workloads}


class _Draws:
    def __init__(self) -> None:
        self._random = np.random.default_rng(1225)

    def weighted(self, items: Sequence[T], weights: Sequence[float]) -> list[T]:
        chances = np.array(weights) / sum(weights)
        return [items[n] for n in self._random.choice(len(items), len(items), p=chances)]

    def by_count(self, pods: Pods, chosen: Callable[[TracePod], bool], part: float) -> Pods:
        return self._with_part(pods, chosen, part, sum(map(chosen, pods)) / len(pods))

    def by_demand(self, pods: Pods, chosen: Callable[[TracePod], bool], part: float) -> Pods:
        demand = sum(pod.demand_milli for pod in filter(chosen, pods))
        return self._with_part(pods, chosen, part, demand / sum(pod.demand_milli for pod in pods))

    def resized(self, pods: Pods, sizes: Sequence[int]) -> Pods:
        """Each shape that asks for a fraction gets another."""
        size = {_shape(pod): int(self._random.choice(sizes)) for pod in pods}
        return [
            replace(pod, card_milli=size[_shape(pod)]) if is_fraction(pod) else pod for pod in pods
        ]

    def reweighted(self, pods: Pods) -> Pods:
        """Each shape becomes a few times rarer or commoner."""
        weight = {_shape(pod): self._random.lognormal() for pod in pods}
        return self.weighted(pods, [weight[_shape(pod)] for pod in pods])

    def invented(self, count: int) -> Pods:
        """Owes nothing to the traces. Half of the shapes ask for a fraction."""

        def shape(number: int) -> TracePod:
            milli = int(self._random.integers(50, CARD)) if number % 2 else CARD
            cards = 1 if milli < CARD else int(self._random.choice([1] * 9 + [2, 4, 8]))
            wanted = cards * milli * self._random.lognormal(np.log([8, 32]), 0.6)
            # A common shape that fits no node would leave room for all others, under any policy.
            cpu, memory = np.minimum(wanted, [88_000, 320 * 1024])
            return TracePod(f"shape-{number}", int(cpu), int(memory), cards, milli)

        shapes = [shape(number) for number in range(80)]
        return self.reweighted([shapes[n % len(shapes)] for n in range(count)])

    def _with_part(
        self, pods: Pods, chosen: Callable[[TracePod], bool], wanted: float, present: float
    ) -> Pods:
        odds = wanted / (1 - wanted) / (present / (1 - present))
        return self.weighted(pods, [odds if chosen(pod) else 1 for pod in pods])


def _scaled(pods: Pods, *, cpu: float, memory: float) -> Pods:
    return [
        replace(pod, cpu_milli=int(pod.cpu_milli * cpu), memory_mib=int(pod.memory_mib * memory))
        for pod in pods
    ]


def _shape(pod: TracePod) -> tuple[object, ...]:
    return astuple(pod)[1:]
