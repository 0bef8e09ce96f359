"""One run of the FGD paper's experiment, for each policy on the same arrivals."""

import csv
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from benchmarks._packing.baselines import best_fit, fgd
from benchmarks._packing.floor import audit
from kubexpu.replay.offering import Seat
from kubexpu.replay.trace import CARD, TraceNode, TracePod

LAST_PERCENT = 130
OURS, FGD, BEST_FIT = "kubexpu", "FGD", "BestFit"


class Workload(Struct, frozen=True):
    name: str
    nodes: list[TraceNode]
    pods: list[TracePod]


class Run(Struct, frozen=True):
    curves: dict[str, list[float]]
    """By policy: the percent of the cards allocated at each whole percent arrived."""
    cpu_s: float = 0
    wall_s: float = 0
    """Of `kubexpu simulate`, start-up included."""


def run(workload: Workload, seed: int, only_baselines: bool = False) -> Run:
    random = np.random.default_rng(seed)
    capacity = CARD * sum(node.cards for node in workload.nodes)
    pods = arrivals(workload.pods, capacity, random)
    nodes = [workload.nodes[n] for n in random.permutation(len(workload.nodes))]
    seats = {FGD: fgd(nodes, pods, workload.pods), BEST_FIT: best_fit(nodes, pods)}
    curves = {name: curve(pods, each, capacity) for name, each in seats.items()}
    if only_baselines:
        return Run(curves)
    ours, cpu_s, wall_s = _simulate(nodes, pods)
    audit(nodes, pods, ours)
    return Run(curves | {OURS: curve(pods, ours, capacity)}, cpu_s, wall_s)


def arrivals(mix: Sequence[TracePod], capacity: int, random: np.random.Generator) -> list[TracePod]:
    """The mix shuffled, and then cut down or topped up to ask for 130% of the cards."""
    ordered = sorted(mix, key=lambda pod: pod.name)
    pods = [ordered[n] for n in random.permutation(len(ordered))]
    room = capacity * LAST_PERCENT // 100 - sum(pod.demand_milli for pod in pods)
    if room < 0:
        while room < 0:
            room += pods.pop(random.integers(len(pods))).demand_milli
        return pods
    # The paper's simulator tests one card's share, so a pod of several may overshoot a little.
    while (pod := ordered[random.integers(len(ordered))]).card_milli <= room:
        pods.append(pod)
        room -= pod.demand_milli
    return pods


def curve(pods: Sequence[TracePod], seats: Iterable[Seat | None], capacity: int) -> list[float]:
    demand = np.array([pod.demand_milli for pod in pods])
    arrived = np.rint(100 * demand.cumsum() / capacity)
    allocated = 100 * (demand * [seat is not None for seat in seats]).cumsum() / capacity
    distances = (np.abs(arrived - percent) for percent in range(LAST_PERCENT + 1))
    return [float(allocated[each == each.min()].mean()) for each in distances]


def _simulate(
    nodes: Sequence[TraceNode], pods: Sequence[TracePod]
) -> tuple[list[Seat | None], float, float]:
    with tempfile.TemporaryDirectory() as directory:
        files = {name: Path(directory, f"{name}.csv") for name in ("nodes", "pods", "placements")}
        _write(files["nodes"], "sn cpu_milli memory_mib gpu model", map(astuple, nodes))
        rows = ((*astuple(pod)[:-1], "|".join(pod.models)) for pod in pods)
        _write(files["pods"], "name cpu_milli memory_mib num_gpu gpu_milli gpu_spec", rows)
        options = (f"--{name}={path}" for name, path in files.items())
        cpu_s, wall_s = -_children_cpu_s(), -time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", "kubexpu", "simulate", *options], capture_output=True, text=True
        )
        cpu_s, wall_s = cpu_s + _children_cpu_s(), wall_s + time.monotonic()
        if done.returncode:
            raise RuntimeError(done.stderr)
        with files["placements"].open(newline="") as file:
            return [_seat(row) for row in csv.DictReader(file)], cpu_s, wall_s


def _write(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def _seat(row: dict[str, str]) -> Seat | None:
    cards = tuple(int(card) for card in row["cards"].split("|") if card)
    return Seat(row["node"], cards) if row["node"] else None


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
