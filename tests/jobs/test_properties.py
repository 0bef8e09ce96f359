"""What holds for any mix of gangs and queues, in whatever order they come and go."""

import random

import pytest
from builders import WHOLE, sliced
from placement.limited import queue

from jobs.world import World, servers
from kubexpu.placement.chips import is_overbooked
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.jobs.account import Outlook

SEEDS = range(6)
NODES = 4
SIZES = (1, 1, 2, 4, 8, 8, sliced(15), sliced(30, 50))


def charge(pod):
    request = pod.requests[0]
    return request.memory_mib / (60 * 1024) if request.memory_mib else request.cards


class Traffic:
    """Jobs that run for a while. One that is evicted is made again, and begins anew."""

    def __init__(self, seed):
        self.random = choice = random.Random(seed)
        self.caps = {name: choice.choice((16, 24, 99, 99)) for name in ("parent", *"abc")}
        queues = [
            queue(
                name,
                f"{WHOLE}: {cap}",
                f"{WHOLE}: 4" if choice.random() < 0.15 else "",
                parent="parent" if name in "ab" and seed % 2 else None,
                weight=choice.randint(1, 3),
                reclaimable=choice.random() < 0.7,
                dequeueStrategy="fifo" if choice.random() < 0.2 else "traverse",
            )
            for name, cap in self.caps.items()
        ]
        self.families = {"parent": "ab" if seed % 2 else "", **{name: name for name in "abc"}}
        self.world = World(*servers(NODES), *queues, turn_after_seconds=300)
        self.jobs, self.ends, self.started = {}, {}, set()

    def submit(self, sizes, **more):
        name = f"job{len(self.jobs)}"
        fields = {"queue": self.random.choice("abc"), **more}
        self.jobs[name] = sizes, fields
        self.world.gang(name, [], minimum=len(sizes), group={"queue": fields["queue"]}, run=False)
        self._create(name)
        return name

    def pass_time(self, seconds):
        world = self.world
        world.wait(seconds)
        self._check()
        for name in sorted({pod.gang.name for pod in world.pods.values() if pod.terminating}):
            assert all(world.pods[each].terminating for each in world.named(name))
            self.ends.pop(name, None)
            world.end(name, run=False)
            self._create(name)
        for name in [name for name, end in self.ends.items() if end <= world.now]:
            del self.ends[name]
            world.end(name)
            self._check()

    def waiting(self):
        return {pod.gang.name for pod in self.world.pods.values() if not pod.node}

    def _create(self, name):
        sizes, fields = self.jobs[name]
        for index, size in enumerate(sizes):
            self.world.member(name, index, size, **fields)
        self._check()

    def _check(self):
        world = self.world
        for name, count in world.running().items():
            assert count == len(self.jobs[name][0]), "a gang runs in part"
            self.ends.setdefault(name, world.now + self.random.randint(30, 200))
            self.started.add(name)
        bound = [pod for pod in world.pods.values() if pod.node]
        for name, family in self.families.items():
            assert sum(charge(pod) for pod in bound if pod.queue in family) <= self.caps[name]
        cluster = Cluster()
        for load in world.roster.cluster.loads:
            cluster.set_node(load.node)
        for pod in bound:
            cluster.book(pod, pod.node)
        for load in cluster.loads:
            assert not any(is_overbooked(load.chips[id_], use) for id_, use in load.usage.items())


@pytest.mark.parametrize("seed", SEEDS)
def test_every_job_that_can_run_does_whole_and_within_its_caps(seed):
    traffic = Traffic(seed)
    choice, world = traffic.random, traffic.world
    for _ in range(20):
        sizes = [choice.choice(SIZES)] * choice.choice((1, 1, 2, 3, 4))
        traffic.submit(sizes, priority=choice.choice((0, 0, 0, 5)))
        traffic.pass_time(choice.choice((0, 10, 40)))
    for _ in range(200):
        if not world.running():
            break
        traffic.pass_time(50)
    assert not world.running(), "jobs keep evicting each other"
    assert all(world.account(name).outlook is Outlook.NEVER for name in traffic.waiting())
    assert not world.roster.holds.by_job


@pytest.mark.parametrize("seed", SEEDS)
def test_an_endless_stream_of_small_jobs_does_not_starve_a_large_one(seed):
    traffic = Traffic(seed)
    choice, large = traffic.random, None
    for step in range(80):
        while len(traffic.waiting()) < 5:
            traffic.submit([choice.choice((2, 4, 4, 8))])
        if step == 2:
            large = traffic.submit([8] * NODES)
            while traffic.world.account(large).outlook is Outlook.NEVER:
                traffic.world.end(large)
                large = traffic.submit(traffic.jobs[large][0][1:])
        traffic.pass_time(40)
        if large in traffic.started and not traffic.world.named(large):
            return
    pytest.fail(f"it has not run to its end: {traffic.world.account(large).summary}")
