"""How long the planner takes over one pod, in clusters of several sizes. No API server is used."""

import gc
import time
from collections.abc import Callable

import numpy as np

from benchmarks._scheduler import crowd
from kubexpu.kube.api import Json
from kubexpu.kube.nodes import read_node
from kubexpu.kube.pods import read_pod
from kubexpu.model.cluster import Pod
from kubexpu.placement.jobs.planner import Planner, Start
from kubexpu.placement.jobs.roster import Roster, Terms

SIZES = (500, 1_000, 2_500, 5_000)
DECISIONS = 4_000
STAY = 500
"""A pod ends after so many more have come, which keeps every size of cluster equally full."""


def measure(progress: Callable[[str], None]) -> Json:
    rows = {}
    for size in SIZES:
        progress(f"decisions on {size} nodes")
        rows[str(size)] = _decide(size)
    small, large = rows[str(SIZES[0])], rows[str(SIZES[-1])]
    return {
        "decision_ms": rows,
        "cluster_growth": SIZES[-1] / SIZES[0],
        "cost_growth": round(large["mean"] / small["mean"], 2),
    }


def _decide(size: int) -> dict[str, float]:
    roster = Roster(Terms(), time.time)
    planner = Planner(roster)
    for item in crowd.nodes(size):
        roster.set(read_node(item))
    for item, chips in crowd.running_pods(size):
        pod = _stored(item)
        roster.set(pod.on(item["spec"]["nodeName"], {"main": chips} if chips else None))
    arrivals = list(map(_stored, crowd.arriving_pods(DECISIONS)))
    roster.placer.warm_up()
    gc.freeze()  # As the service does.

    seconds = []
    for number, pod in enumerate(arrivals):
        start = time.perf_counter()
        roster.set(pod)
        decision = planner.step()
        seconds.append(time.perf_counter() - start)
        assert isinstance(decision, Start), decision
        roster.set(decision.pods[0])
        if number >= STAY:
            roster.remove(arrivals[number - STAY])
    gc.unfreeze()
    ms = 1000 * np.array(seconds)
    figures = {
        "mean": ms.mean(),
        "p50": np.median(ms),
        "p99": np.percentile(ms, 99),
        "max": ms.max(),
    }
    return {name: round(float(value), 2) for name, value in figures.items()}


def _stored(item: Json) -> Pod:
    metadata, resources = item["metadata"], item["spec"]["containers"][0]["resources"]
    metadata |= {"namespace": "default", "uid": metadata["name"]}
    metadata["creationTimestamp"] = "2026-01-01T00:00:00Z"
    resources["requests"] = resources["limits"]
    return read_pod(item)
