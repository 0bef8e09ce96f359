import random
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from placement.limited import asking, gpus, placer_of, queue, run

from kubexpu.model.meters import meter_of
from kubexpu.placement.queues import Shares
from kubexpu.placement.water_filling import Claim, fill

GPU = "nv/gpu: 1"
CARDS, _ = meter_of("nvidia.com/gpu")


def scene(*queues, nodes=1, waiting={}):  # noqa: B006
    placer = placer_of([gpus(f"n{n}") for n in range(nodes)], *queues)
    shares = placer.cluster.index(Shares)
    for name, count in waiting.items():
        for _ in range(count):
            shares.want(asking(GPU, name))
    return placer, shares


@pytest.mark.parametrize(
    ("specs", "waiting", "deserved"),
    [
        ([{}, {}, {}], [30, 30, 30], [8, 8, 8]),
        ([{"weight": 1}, {"weight": 3}], [30, 30], [6, 18]),
        ([{}, {}, {}], [2, 30, 30], [2, 11, 11]),
        ([{}, {}], [3, 0], [3, 0]),
        ([{"cap": "nv/gpu: 4"}, {}], [30, 30], [4, 20]),
        ([{"guarantee": "nv/gpu: 20"}, {}], [30, 30], [20, 4]),
        ([{"guarantee": "nv/gpu: 6"}, {}], [0, 30], [6, 18]),
        ([{"guarantee": "nv/gpu: 6"}, {}], [30, 30], [12, 12]),
        ([{"deserved": "nv/gpu: 20"}, {"weight": 9}], [30, 30], [20, 4]),
        ([{"deserved": "nv/gpu: 2"}, {}], [30, 30], [2, 22]),
        ([{"deserved": "nv/gpu: 20"}, {}], [5, 30], [5, 19]),
        ([{"deserved": "nv/gpu: 40"}, {"deserved": "nv/gpu: 20"}], [30, 30], [16, 8]),
        # The second is a parent, so its children divide a half.
        (
            [{}, {}, {"parent": "q1"}, {"parent": "q1", "weight": 2}],
            [30, 0, 30, 30],
            [12, 12, 4, 8],
        ),
        ([{}, {}, {"parent": "q1"}, {"parent": "q1"}], [30, 0, 30, 1], [12, 12, 11, 1]),
    ],
)
def test_24_cards_are_divided(specs, waiting, deserved):
    names = [f"q{n}" for n in range(len(specs))]
    queues = [queue(name, **spec) for name, spec in zip(names, specs, strict=True)]
    _, shares = scene(*queues, nodes=3, waiting=dict(zip(names, waiting, strict=True)))
    assert [shares.deserved(name, CARDS) for name in names] == pytest.approx(deserved)


@settings(derandomize=True, deadline=None)
@given(
    st.integers(0, 200),
    st.lists(st.tuples(st.integers(0, 20), st.integers(0, 60), st.integers(1, 9)), max_size=8),
)
def test_water_filling_leaves_nothing_over_and_favours_nobody(amount, figures):
    claims = [Claim(floor, floor + more, weight) for floor, more, weight in figures]
    shares = list(zip(fill(amount, claims), claims, strict=True))
    floors, ceilings = (sum(claim[side] for claim in claims) for side in (0, 1))
    assert sum(share for share, _ in shares) == pytest.approx(max(floors, min(amount, ceilings)))
    richest = max((s / c.weight for s, c in shares if s > c.floor), default=0)
    assert all(s / c.weight >= richest - 1e-9 for s, c in shares if s < c.ceiling - 1e-9)


def test_shares_follow_nodes_queues_demand_and_other_schedulers_pods():
    placer, shares = scene(queue("a"), queue("b"), waiting={"a": 30})
    cluster, pod = placer.cluster, asking("nv/gpu: 3", "b")
    for step, deserved in [
        (lambda: None, 8),
        (lambda: shares.want(pod), 5),
        (lambda: run(placer, pod), 5),
        (lambda: shares.unwant(pod), 5),
        (lambda: cluster.set_node(gpus("more")), 13),
        (lambda: run(placer, asking("nv/gpu: 2", queue="")), 11),
        (lambda: cluster.release(pod.uid), 14),
        (lambda: cluster.set_object(queue("a", "nv/gpu: 9")), 9),
    ]:
        step()
        assert shares.deserved("a", CARDS) == deserved


def test_priority_goes_first_and_then_the_queue_that_has_least_of_its_share():
    queues = queue("urgent", priority=1), queue("heavy", weight=2), queue("light")
    placer, shares = scene(*queues, nodes=2, waiting={"urgent": 20, "heavy": 20, "light": 20})
    for name, cards in {"urgent": 8, "heavy": 3, "light": 2}.items():
        run(placer, asking(f"nv/gpu: {cards}", name))
    assert sorted(("light", "heavy", "urgent"), key=shares.order) == ["urgent", "heavy", "light"]


def test_the_dominant_resource_decides_the_order():
    placer, shares = scene(queue("a"), queue("b"), waiting={"a": 8, "b": 8})
    run(placer, asking("nv/gpu: 1, cpu: 30", "a"))
    run(placer, asking("nv/gpu: 2", "b"))
    assert shares.order("a") > shares.order("b")


@pytest.mark.parametrize(
    ("spec", "victim", "rest", "claim", "gives_up"),
    [
        ({}, "nv/gpu: 8", None, GPU, True),
        ({}, GPU, "nv/gpu: 7", GPU, True),
        ({}, GPU, "nv/gpu: 3", "nv/gpu: 8", False),
        ({"reclaimable": False}, GPU, "nv/gpu: 7", GPU, False),
        ({"guarantee": "nv/gpu: 6"}, "nv/gpu: 2", "nv/gpu: 6", GPU, True),
        ({"guarantee": "nv/gpu: 6"}, "nv/gpu: 3", "nv/gpu: 5", GPU, False),
        ({"deserved": "nv/gpu: 8"}, GPU, "nv/gpu: 7", GPU, False),
        ({"deserved": "nv/gpumem: 655360"}, GPU, "nv/gpu: 7", GPU, False),
        ({"deserved": "nv/gpu: 2"}, GPU, "nv/gpu: 7", "cpu: 1", False),
        ({"deserved": "nv/gpu: 2"}, "cpu: 1", "nv/gpu: 8", GPU, False),
    ],
)
def test_what_a_queue_gives_up(spec, victim, rest, claim, gives_up):
    placer, shares = scene(queue("a", **spec), queue("b"))
    victims = [run(placer, asking(victim, "a"))]
    if rest:
        run(placer, asking(rest, "a"))
    shares.want(claimant := asking(claim, "b"))
    assert shares.may_give_up("a", victims, [claimant]) is gives_up
    assert not shares.may_give_up("a", victims, [asking(claim, "a")])


@pytest.mark.parametrize(("cards", "within"), [(4, True), (6, False)])
def test_a_victim_that_is_released_in_a_trial_still_counts_as_demand(cards, within):
    placer, shares = scene(queue("a"), queue("b"))
    victim = run(placer, asking("nv/gpu: 8", "a"))
    shares.want(claimant := asking(f"nv/gpu: {cards}", "b"))
    with placer.cluster.trial():
        placer.cluster.release(victim.uid)
        run(placer, claimant)
        assert shares.within_deserved("b") is within


def test_a_queue_is_described_in_its_own_names():
    own = queue("a", "vc/vgpu-memory: 500000, cpu: 10", dequeueStrategy="fifo")
    placer, shares = scene(own, queue("b"), waiting={"a": 8, "b": 8})
    run(placer, asking("nv/gpumem: 20480, cpu: 500m", "a"))
    assert str(shares.describe("a")) == (
        "queue a (nvidia.com/gpu: used 0.25, deserved 4; cpu: used 0.5, deserved 0.5, at most 10; "
        "volcano.sh/vgpu-memory: used 20480, at most 500000)"
    )
    assert str(shares.describe("default")) == "queue default (idle)"
    assert (shares.is_strict("a"), shares.is_strict("b")) == (True, False)


class Contest:
    """Queues with more work than fits. An evicted pod comes back at once, and none ever ends."""

    SIZES = (GPU, GPU, "nv/gpu: 2", "nv/gpu: 3", "nv/gpu: 8", "nv/gpumem: 20480", "nv/gpucores: 60")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.queues = [self._queue(f"q{n}") for n in range(self.random.randint(2, 4))]
        self.placer, self.shares = scene(*self.queues, nodes=self.random.randint(1, 3))
        self.waiting, self.cost, self.evictions = [], {}, 0

    def _queue(self, name):
        def sometimes(most):
            return f"nv/gpu: {self.random.randint(1, most)}" if self.random.random() < 0.3 else ""

        return queue(
            name, sometimes(12), sometimes(2), sometimes(8), weight=self.random.randint(1, 3)
        )

    def submit(self, name):
        for _ in range(self.random.randint(1, 10)):
            cpu = self.random.choice((1, 1, 20))
            self._wait(asking(f"{self.random.choice(self.SIZES)}, cpu: {cpu}", name))

    def settle(self, most_steps=200):
        for _ in range(most_steps):
            self.waiting.sort(key=lambda pod: self.shares.order(pod.queue))
            if not any(map(self._start, self.waiting)) and not any(map(self._claim, self.waiting)):
                return
            self.check_caps()
        raise AssertionError("the queues are still taking cards from each other")

    def check_caps(self):
        """By the chips' own bookings."""
        for each in self.queues:
            held = sum(
                max(Fraction(used.memory_mib, 81920), Fraction(used.core_percent, 100))
                for load in self.placer.cluster.loads
                for pod in load.pods
                for used in load.booking_of(pod).values()
                if pod.queue == each.name
            )
            assert held == self.shares.used(each.name, CARDS)
            assert all(held <= cap.amount for cap in each.capability)

    def _wait(self, pod):
        self.cost.setdefault(pod.uid, self.random.random())
        self.waiting.append(pod)
        self.shares.want(pod)

    def _start(self, pod):
        if placement := self.placer.find(pod):
            self.placer.book(pod, placement)
            self.waiting.remove(pod)
            self.shares.unwant(pod)
        return placement

    def _claim(self, pod):
        cluster = self.placer.cluster
        victims = next(filter(None, (self._victims(pod, load) for load in cluster.loads)), ())
        for victim in victims:
            cluster.release(victim.uid)
            self._wait(victim.on(None, None))
            self.evictions += 1
        return victims and self._start(pod)

    def _victims(self, pod, load):
        """In an arbitrary order that stays the same, so that luck cannot break a cycle."""
        victims = []
        with self.placer.cluster.trial():
            for other in sorted(load.pods, key=lambda each: self.cost[each.uid]):
                if self.shares.may_give_up(other.queue, [other], [pod]):
                    victims.append(other)
                    self.placer.cluster.release(other.uid)
                    if placement := self.placer.find(pod):
                        self.placer.book(pod, placement)
                        return victims if self.shares.within_deserved(pod.queue) else []
        return []


def test_reclaim_comes_to_rest_and_no_queue_passes_its_cap():
    evictions = 0
    for seed in range(15):
        contest = Contest(seed)
        for each in contest.queues * 2:
            contest.submit(each.name)
            contest.settle()
        evictions += contest.evictions
    assert evictions > 15


def test_a_pod_that_waited_before_its_kind_of_node_came_counts_as_demand():
    placer, shares = scene(queue("a"), nodes=0)
    shares.want(asking("nv/gpumem: 40960", "a"))
    placer.cluster.set_node(gpus())
    assert shares.deserved("a", CARDS) == 0.5
