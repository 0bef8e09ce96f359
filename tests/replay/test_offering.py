import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks._packing.baselines import best_fit, fgd, typical_classes
from benchmarks._packing.floor import BrokenRuleError, audit
from benchmarks._packing.protocol import FGD, OURS, arrivals, curve, run
from benchmarks._packing.workloads import PUBLISHED, traces
from kubexpu.replay.offering import Seat, replay
from kubexpu.replay.trace import TraceNode, TracePod

MODELS = ("A10", "A100", "a10", "G2", "G20")


def trace_node(name="n", cards=1, model="T4", cpu=64_000, memory=2**18):
    return TraceNode(name, cpu, memory, cards, model)


def trace_pod(milli=1000, cards=1, models=(), cpu=0, memory=0):
    return TracePod("p", cpu, memory, cards if milli else 0, milli, models)


amounts = st.sampled_from([0, 1, 3000, 8000, 20_000])
clusters = st.lists(
    st.tuples(st.sampled_from([0, 1, 2, 4, 8]), st.sampled_from(MODELS), amounts, amounts),
    min_size=1,
    max_size=6,
).map(
    lambda rows: [
        trace_node(f"n{n}", cards, model, 4 * cpu, 4 * memory)
        for n, (cards, model, cpu, memory) in enumerate(rows)
    ]
)
pods = st.builds(
    trace_pod,
    milli=st.sampled_from([0, 333, 334, 500, 1000]) | st.integers(1, 1000),
    cards=st.sampled_from([1, 1, 1, 2, 8]),
    models=st.just(()) | st.lists(st.sampled_from(MODELS), max_size=2).map(tuple),
    cpu=amounts,
    memory=amounts,
).filter(lambda pod: pod.cards or not pod.models)


@settings(max_examples=30)
@given(clusters, st.lists(pods, min_size=10, max_size=40), st.integers(0, 40))
def test_a_replay_is_sound_complete_repeatable_and_online(nodes, offered, cut):
    seats = list(replay(nodes, offered))
    audit(nodes, offered, seats)
    assert list(replay(nodes[::-1], offered[:cut])) == seats[:cut]


@pytest.mark.parametrize(("last", "fits"), [(333, True), (334, False)])
def test_thousandths_are_not_rounded(last, fits):
    seats = list(replay([trace_node()], map(trace_pod, (333, 333, 1, last))))
    assert [seat is not None for seat in seats] == [True, True, True, fits]


def test_models_match_exactly():
    nodes = [trace_node(model, model=model) for model in ("A100", "G20", "V100M32")]
    wanted = [("A10",), ("G2", "V100M16"), ("a100",), ("A10", "G20")]
    seats = list(replay(nodes, (trace_pod(models=models) for models in wanted)))
    assert seats == [None, None, None, Seat("G20", (0,))]


def test_a_node_takes_1001_pods_and_a_card_1000():
    offered = [trace_pod(1)] * 1001 + [trace_pod(0)] * 2
    seats = list(replay([trace_node()], offered))
    assert seats == [Seat("n", (0,))] * 1000 + [None, Seat("n", ()), None]


@pytest.mark.parametrize(
    "second",
    [None, Seat("n", (0,)), Seat("n", (1, 1)), Seat("n", ()), Seat("other", (0,))],
)
def test_the_audit_catches_a_broken_rule(second):
    nodes = [trace_node(cards=2), trace_node("other", cpu=0)]
    offered = [trace_pod(600, cpu=1)] * 2
    audit(nodes, offered, [Seat("n", (0,)), Seat("n", (1,))])
    with pytest.raises(BrokenRuleError):
        audit(nodes, offered, [Seat("n", (0,)), second])


def test_fgd_keeps_a_hole_that_best_fit_spoils():
    nodes, offered = [trace_node(cards=2)], [trace_pod(600), trace_pod(100)]
    assert list(fgd(nodes, offered, mix=[trace_pod(400)]))[-1] == Seat("n", (1,))
    assert list(best_fit(nodes, offered))[-1] == Seat("n", (0,))


def test_it_packs_a_small_mix_tighter_than_either_baseline():
    draw = random.Random(0)
    nodes = [trace_node(f"n{n}", 4, cpu=draw.choice([24_000, 96_000])) for n in range(100)]
    mix = [
        trace_pod(milli, cpu=cpu)
        for milli in (250, 350, 400, 600, 750, 1000)
        for cpu in (2 * milli, 6 * milli, 24 * milli)
    ]
    offered = draw.choices(mix, k=950)
    ours, *others = (
        curve(offered, seats, 400_000)[-1]
        for seats in (replay(nodes, offered), fgd(nodes, offered, mix), best_fit(nodes, offered))
    )
    assert ours > max(others) + 0.4


@pytest.mark.parametrize("pods_in_mix", [10, 1000])
def test_arrivals_ask_for_130_percent(pods_in_mix):
    mix = [trace_pod(250), trace_pod(1000)] * pods_in_mix
    offered = arrivals(mix, 100_000, np.random.default_rng(0))
    assert 129_000 < sum(pod.demand_milli for pod in offered) <= 130_000


@pytest.mark.slow
def test_on_alibabas_trace_fgd_is_as_published_and_is_beaten(shared):
    workload = traces(shared / "traces")["default"]
    assert len(typical_classes(workload.pods)) == 35
    curves = run(workload, seed=1).curves
    # A single run strays from the published mean by a deviation of about 0.1.
    assert curves[FGD][130] == pytest.approx(PUBLISHED["default"][FGD][1], abs=0.3)
    assert curves[OURS][130] > curves[FGD][130] + 0.4
