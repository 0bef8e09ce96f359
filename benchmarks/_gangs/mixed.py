"""Gangs of many sizes on a busy cluster, in simulated time."""

import heapq
import math
import random
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from benchmarks import _objects
from benchmarks._gangs.stage import EPOCH, Stage, pods
from kubexpu.kube.nodes import read_node
from kubexpu.model.cluster import Pod
from kubexpu.model.queues import Queue
from kubexpu.placement.jobs.roster import Terms

NODES, CARDS_PER_NODE, GANGS = 32, 8, 200
CARDS = NODES * CARDS_PER_NODE
SIZES = {1: 30, 2: 15, 4: 15, 8: 15, 16: 10, 32: 8, 64: 5, 128: 2}
"""Cards in a gang, and how many gangs in a hundred are of that size."""
BANDS = {"1-4": (1, 4), "8-16": (8, 16), "32-128": (32, 128), "all": (1, 128)}
MEDIAN_SECONDS, SPREAD = 1800, 0.8
OFFERED = 1.0
"""The work that arrives, over what the cards could do meanwhile."""
DEADLINE_MARGIN = 1.5


class Gang(Struct, frozen=True):
    arrives: float
    cards: int
    seconds: float


class Policy(Struct, frozen=True):
    strict: bool = False
    reserves: bool = True
    deadlines: bool = False


POLICIES = {
    "strict first-come": Policy(strict=True, reserves=False),
    "kubexpu": Policy(),
    "kubexpu, jobs state deadlines": Policy(deadlines=True),
    "no reservations": Policy(reserves=False),
}


class Waits(Struct, frozen=True):
    """In minutes."""

    mean: float
    p95: float
    longest: float


class Outcome(Struct, frozen=True):
    allocated_percent: float
    """Of the cards, from the start until the last gang arrives."""
    hours: float
    """Until the last gang of a run has ended."""
    waits: dict[str, Waits]
    """By the gangs' cards."""


def workload(seed: int) -> list[Gang]:
    choice = random.Random(seed)
    sizes = [cards for cards, count in SIZES.items() for _ in range(count * GANGS // 100)]
    choice.shuffle(sizes)
    lengths = [choice.lognormvariate(math.log(MEDIAN_SECONDS), SPREAD) for _ in sizes]
    span = float(np.dot(sizes, lengths)) / CARDS / OFFERED
    arrivals = sorted(round(choice.uniform(0, span)) for _ in sizes)
    return [Gang(*each) for each in zip(arrivals, sizes, lengths, strict=True)]


def measure(policy: Policy, seeds: int) -> Outcome:
    runs = [(gangs, replay(gangs, policy)) for gangs in map(workload, range(seeds))]
    waited = [
        (gang.cards, (start - gang.arrives) / 60)
        for run in runs
        for gang, start in zip(*run, strict=True)
    ]
    waits = {}
    for band, (least, most) in BANDS.items():
        minutes = [wait for cards, wait in waited if least <= cards <= most]
        figures = np.mean(minutes), np.percentile(minutes, 95), max(minutes)
        waits[band] = Waits(*(round(float(each), 1) for each in figures))
    ends = [max(start + gang.seconds for gang, start in zip(*run, strict=True)) for run in runs]
    allocated = np.mean([_allocated(*run) for run in runs])
    return Outcome(round(100 * float(allocated), 1), round(float(np.mean(ends)) / 3600, 1), waits)


def replay(gangs: Sequence[Gang], policy: Policy) -> list[float]:
    """When each gang starts."""
    nodes = (read_node(_objects.node(f"node-{number}")) for number in range(NODES))
    terms = Terms() if policy.reserves else Terms(reserve_after_seconds=math.inf)
    stage = Stage([*nodes, Queue(name="default", strict=policy.strict)], terms)
    events = [(EPOCH + gang.arrives, number) for number, gang in enumerate(gangs)]
    members: dict[int, list[Pod]] = {}
    starts: dict[int, float] = {}
    while len(starts) < len(gangs):
        soonest = min(events[0][0] if events else math.inf, stage.planner.next_time())
        assert soonest < math.inf, "gangs wait on an empty cluster"
        stage.now = max(stage.now, soonest)
        while events and events[0][0] <= stage.now:
            if (number := heapq.heappop(events)[1]) in starts:
                for pod in members[number]:
                    stage.roster.remove(pod)
            else:
                members[number] = _submit(stage, f"{number:03}", gangs[number], policy)
        started = stage.decide()
        stage.confirm(started)
        for number in sorted({int(pod.gang.name) for pod in started if pod.gang}):
            starts[number] = stage.now - EPOCH
            heapq.heappush(events, (stage.now + gangs[number].seconds, number))
    return [starts[number] for number in range(len(gangs))]


def _submit(stage: Stage, name: str, gang: Gang, policy: Policy) -> list[Pod]:
    each = min(gang.cards, CARDS_PER_NODE)
    deadline = math.ceil(DEADLINE_MARGIN * gang.seconds)
    spec = {"activeDeadlineSeconds": deadline} if policy.deadlines else {}
    limits = {_objects.GPU: each, "cpu": 8 * each}
    members = pods(name, gang.cards // each, limits, stage.now, as_gang=True, **spec)
    stage.roster.set(stage.group(name, len(members)))
    for pod in members:
        stage.roster.set(pod)
    return members


def _allocated(gangs: Sequence[Gang], starts: Sequence[float]) -> float:
    span = gangs[-1].arrives
    pairs = zip(gangs, starts, strict=True)
    used = sum(gang.cards * min(gang.seconds, max(span - start, 0)) for gang, start in pairs)
    return used / CARDS / span
