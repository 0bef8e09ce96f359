"""A busy host can only lower a share, so the ranges reach much further down than up."""

import statistics
import time

import pytest
from compute.scenes import WARM_UP_S, at_work, measure, outside, shares_of
from msgspec.structs import replace

from benchmarks._share_cases import CASES
from benchmarks._tenants import Load, Tenant
from benchmarks.shares import TOLERANCE, measure_shares
from kubexpu.model.request import Policy, Priority

STEADY = Load(10_000)


def test_a_cap_holds_however_the_work_is_launched(server):
    scenes = {
        "short kernels": [Tenant(20, Load(200))],
        "long kernels": [Tenant(20, Load(50_000))],
        "a wait after each": [Tenant(20, Load(5000, batch=1))],
        "streams": [Tenant(20, Load(5000, streams=4))],
        "processes": [Tenant(20, STEADY, processes=3)],
        "graphs": [Tenant(20, Load(1000, graph=True))],
        "cards": [Tenant(20, Load(10_000, cards=2))],
    }
    ranges = {name: [(11, 28)] * tenant.load.cards for name, [tenant] in scenes.items()}
    assert outside(measure(server, scenes), ranges) == {}


def test_neighbours_get_what_their_policies_say(server):
    elastic, best_effort = (
        Tenant(20, STEADY, Policy.ELASTIC),
        Tenant(20, STEADY, Policy.BEST_EFFORT),
    )
    scenes = {
        "caps": [Tenant(10, STEADY), Tenant(70, STEADY)],
        "elastic borrows": [Tenant(10, STEADY), elastic],
        "elastic has a floor": [Tenant(80, STEADY, Policy.ELASTIC), elastic],
        "best-effort gives way": [Tenant(80, STEADY), best_effort],
        "best-effort has no cap": [best_effort],
        "cores 0 is not charged to a neighbour": [Tenant(30, STEADY), Tenant(0, STEADY)],
        "high priority keeps to its share": [
            Tenant(20, STEADY, priority=Priority.HIGH),
            Tenant(60, STEADY),
        ],
        "high priority starves nobody": [
            Tenant(20, STEADY, Policy.ELASTIC, Priority.HIGH),
            best_effort,
        ],
    }
    ranges = {
        "caps": [(5, 17), (55, 78)],
        "elastic borrows": [(5, 17), (55, 95)],
        "elastic has a floor": [(60, 88), (11, 35)],
        "best-effort gives way": [(60, 88), (3, 35)],
        "best-effort has no cap": [(60, 101)],
        "cores 0 is not charged to a neighbour": [(20, 38), (40, 80)],
        "high priority keeps to its share": [(11, 28), (40, 68)],
        "high priority starves nobody": [(55, 99), (2, 30)],
    }
    assert outside(measure(server, scenes), ranges) == {}


def test_high_priority_keeps_its_latency(one_server):
    requests = Load(10_000, batch=4, pause_us=100_000, reports=True)
    filler = Tenant(50, Load(1000), Policy.ELASTIC)
    scenes = {"limited": [Tenant(50, requests, priority=Priority.HIGH), filler]}
    with at_work(one_server, scenes) as hosted:
        _, fillers_share = shares_of(one_server, hosted)["limited"]

    # 40 ms of work, which takes 80 ms beside an equal.
    assert statistics.median(hosted["limited"][0].batch_times_us()) < 60_000
    assert fillers_share > 25


def test_collectives_on_shared_cards_both_make_progress(server):
    def pair(first_group, **options):
        load = Load(1000, cards=2, group=first_group, reports=True, **options)
        return [Tenant(30, load), Tenant(30, replace(load, group=first_group + 1, backwards=True))]

    scenes = {
        "one thread, in opposite orders": pair(1, batch=1, one_thread=True),
        "a thread for each card": pair(3, batch=1),
        "launches ahead on one card": pair(5, batch=3, one_thread=True),
    }

    def rounds():
        return {name: [len(each.batch_times_us()) for each in hosted[name]] for name in scenes}

    with at_work(server, scenes) as hosted:
        before = rounds()
        shares = shares_of(server, hosted, 3)
        after = rounds()

    for name in scenes:
        made = [end - start for start, end in zip(before[name], after[name], strict=True)]
        assert min(made) >= 10, (name, made)
        assert max(shares[name]) < 45, (name, shares[name])


def test_a_newcomer_is_not_charged_for_a_queue_that_was_there_before(one_server, tmp_path):
    commons = tmp_path / "commons"
    with one_server.hosting([Tenant(0, Load(20_000))], commons=commons) as [hog]:
        hog.go()
        one_server.shares([hog], 0.2)
        with one_server.hosting([Tenant(30, STEADY)], commons=commons) as [newcomer]:
            newcomer.go()
            time.sleep(WARM_UP_S)
            [[share]] = one_server.shares([newcomer], 2)
    assert 20 < share < 38


@pytest.mark.slow
def test_the_whole_matrix_is_close(server):
    # A busy host can starve any one case, so those that miss get two more tries.
    missed = CASES
    for _ in range(3):
        rows = [row for row in measure_shares(server, missed) if abs(row.error) > TOLERANCE]
        missed = [case for case in missed if any(row.case == case.name for row in rows)]
        if not missed:
            break
    assert rows == []
