"""Weights, caps, guarantees, lending and reclaim, as the planner applies them."""

from collections import Counter

import pytest
from builders import WHOLE, sliced
from placement.limited import asking, gpus, queue

from jobs.world import World, servers
from kubexpu.placement.jobs.account import Outlook


def cards(count):
    return f"{WHOLE}: {count}"


def offer(world, counts, asks=1, **more):
    """So many pods for each queue, all at once."""
    for name, count in counts.items():
        for _ in range(count):
            world.submit(f"{name}-{world.now:.0f}", asks, queue=name, run=False, **more)
    world.run()


def held(world):
    return Counter(pod.queue for pod in world.pods.values() if pod.node)


def come_to_rest(world):
    """Evicted pods end and are made again, as by their controllers. Returns how many were."""
    for _ in range(5):
        victims = [world.pods[name] for name in world.evicted if name in world.pods]
        world.end(*(each.name for each in victims))
        offer(world, Counter(each.queue for each in victims))
        world.wait(100)
    return len(world.evicted)


THIRTY_EACH = {"a": 30, "b": 30}
DIVISIONS = {
    "equally": ({}, {}, THIRTY_EACH, (12, 12)),
    "by weight": ({"weight": 3}, {}, THIRTY_EACH, (18, 6)),
    "lending what is not wanted": ({"weight": 3}, {}, {"a": 4, "b": 30}, (4, 20)),
    "up to a cap": ({"weight": 3, "cap": cards(5)}, {}, THIRTY_EACH, (5, 19)),
    "whatever a huge cap says": ({"cap": cards(10**6)}, {}, THIRTY_EACH, (12, 12)),
    "whatever a cap on other cards says": ({"cap": "nvidia.com/gpu: 0"}, {}, THIRTY_EACH, (12, 12)),
    "with a guarantee first": ({}, {"guarantee": cards(20)}, THIRTY_EACH, (4, 20)),
    "keeping a guarantee idle": ({}, {"guarantee": cards(10)}, {"a": 30, "b": 2}, (14, 2)),
    "as stated": ({"deserved": cards(7)}, {"deserved": cards(17)}, THIRTY_EACH, (7, 17)),
}


@pytest.mark.parametrize(("a", "b", "counts", "shares"), DIVISIONS.values(), ids=DIVISIONS)
@pytest.mark.parametrize("a_came_first", [False, True])
def test_24_cards_are_divided(a, b, counts, shares, a_came_first):
    world = World(*servers(3), queue("a", **a), queue("b", **b))
    if a_came_first:
        offer(world, {"a": counts["a"]})
    borrowed = max(held(world)["a"] - shares[0], 0)
    offer(world, {"b": counts["b"]} if a_came_first else counts)
    assert come_to_rest(world) == borrowed
    assert (held(world)["a"], held(world)["b"]) == shares


def test_a_queue_of_higher_priority_goes_first():
    world = World(*servers(1), queue("a"), queue("b", priority=1, reclaimable=False))
    offer(world, {"a": 8, "b": 8})
    assert held(world) == {"b": 8}


@pytest.mark.parametrize(
    ("spec", "fields"), [({"reclaimable": False}, {}), ({}, {"preemptable": False})]
)
@pytest.mark.parametrize("sizes", [(1, 1), (4, 4), (1, 8), (4, 1)])
def test_what_cannot_be_reclaimed_comes_back_as_its_pods_end(spec, fields, sizes):
    world = World(*servers(2), queue("a", **spec), queue("b"))
    offer(world, {"a": 100}, sizes[0], **fields)
    offer(world, {"b": 16}, sizes[1])
    for name in [name for name in world.named("a") if world.pods[name].node]:
        world.wait(45)
        world.end(name)
    assert not world.evicted
    assert held(world) == {"a": 8 // sizes[0], "b": 8 // sizes[1]}


def test_each_borrower_gives_back_only_what_it_borrowed():
    world = World(*servers(3), queue("a"), queue("b"), queue("c"))
    offer(world, {"a": 12, "b": 12})
    offer(world, {"c": 12})
    assert Counter(name[0] for name in world.evicted) == {"a": 4, "b": 4}
    assert come_to_rest(world) == 8
    assert held(world) == {"a": 8, "b": 8, "c": 8}


def test_a_gang_that_borrowed_is_reclaimed_whole():
    world = World(*servers(2), queue("a"), queue("b"))
    world.gang("borrower", [8, 8], group={"queue": "a"}, priority=9)
    world.submit("owner", queue="b")
    assert sorted(world.evicted) == ["borrower-0", "borrower-1"]


@pytest.mark.parametrize(
    ("sizes", "fields", "victims"),
    [([8], {}, 1), ([8, 1], {}, 0), ([8], {"preempts": False}, 0), ([8, 8], {"priority": 9}, 0)],
)
def test_a_queue_takes_back_no_more_than_its_share(sizes, fields, victims):
    world = World(*servers(2), queue("a"), queue("b"))
    offer(world, {"a": 2}, 8)
    world.gang("owner", sizes, group={"queue": "b"}, **fields)
    assert len(world.evicted) == victims


def test_the_borrowers_priority_does_not_win_back_the_room_that_was_reclaimed():
    world = World(*servers(1), queue("a"), queue("b"))
    offer(world, {"a": 8}, priority=9)
    world.submit("owner", 4, queue="b")
    first, *rest = world.evicted
    world.end(first)
    world.submit("again", queue="a", priority=9)
    world.end(*rest)
    assert (len(world.evicted), held(world)) == (4, {"a": 4, "b": 1})


def test_a_slice_is_reclaimed_for_a_slice():
    world = World(*servers(1, chips=1), queue("a"), queue("b"))
    offer(world, {"a": 4}, sliced(15))
    offer(world, {"b": 4}, sliced(15))
    world.end(*world.evicted)
    assert held(world) == {"a": 2, "b": 2}


def test_priority_preempts_inside_a_cap_though_cards_are_idle():
    world = World(*servers(2), queue("a", cards(4)))
    offer(world, {"a": 4})
    world.submit("urgent", 2, queue="a", priority=5)
    assert len(world.evicted) == 2
    world.end(*world.evicted)
    assert "urgent" in world.running()


GPU, MEMORY, CORES = "nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpucores"
CHARGES = {
    "whole cards": (f"{GPU}: 4", {GPU: 2}, 2),
    "a quarter of the memory": (f"{GPU}: 2", {GPU: 1, MEMORY: 20480}, 8),
    "the larger of memory and cores": (f"{GPU}: 2", {GPU: 1, MEMORY: 1024, CORES: 50}, 4),
    "on each of two cards": (f"{GPU}: 2", {GPU: 2, MEMORY: 20480}, 4),
    "memory on each of two cards": (f"{MEMORY}: 40960", {GPU: 2, MEMORY: 10240}, 2),
    "all the memory, if none is named": (f"{MEMORY}: 163840", {GPU: 1, CORES: 10}, 2),
    "one card, if no count is named": (f"{GPU}: 1", {MEMORY: 40960}, 2),
    "across dialects": ("volcano.sh/vgpu-cores: 100", {GPU: 2, MEMORY: 1024, CORES: 25}, 2),
}


@pytest.mark.parametrize(("cap", "limits", "fit"), CHARGES.values(), ids=CHARGES)
def test_a_slice_is_charged_as_cards_times_its_share(cap, limits, fit):
    world = World(gpus(), queue("lab", cap))
    text = ", ".join(f"{name}: {amount}" for name, amount in limits.items())
    world.set(*(asking(text, "lab", schedulerName="kubexpu") for _ in range(10)))
    world.run()
    assert held(world) == {"lab": fit}


@pytest.mark.parametrize(
    ("sizes", "minimum", "started", "outlook"),
    [
        ([4, 4], 2, 0, Outlook.LATER),
        ([4, 4, 4], 3, 0, Outlook.NEVER),
        ([2] * 4, 2, 3, Outlook.LATER),
    ],
)
def test_a_gang_is_held_to_the_cap_as_a_whole(sizes, minimum, started, outlook):
    world = World(*servers(3), queue("lab", cards(8)))
    world.submit("first", 2, queue="lab")
    world.gang("g", sizes, minimum=minimum, group={"queue": "lab"})
    assert world.running().get("g", 0) == started
    assert world.account("g").outlook is outlook
    assert f"queue lab allows 8 {WHOLE}" in world.account("g").summary


def test_a_raised_cap_lets_a_waiting_job_start():
    world = World(*servers(1), queue("a", cards(2)))
    offer(world, {"a": 8})
    world.set(queue("a", cards(5)))
    world.run()
    assert held(world) == {"a": 5}


def test_a_job_that_fits_the_cap_but_no_node_takes_nothing_from_its_queue():
    world = World(*servers(2), queue("a", cards(12)), reserve_after_seconds=0)
    world.submit("wide", 12, queue="a")
    offer(world, {"a": 12})
    assert held(world) == {"a": 12}


def test_a_job_that_can_never_start_earns_its_queue_no_share():
    world = World(*servers(3), queue("a"), queue("b"), queue("c"))
    world.submit("wide", 12, queue="c")
    offer(world, {"a": 30})
    offer(world, {"b": 30})
    come_to_rest(world)
    assert held(world) == {"a": 12, "b": 12}


def test_a_reservation_gives_way_to_a_guarantee():
    world = World(*servers(2), queue("a"), queue("b", guarantee=cards(4)))
    world.submit("busy", 4, queue="a")
    world.gang("large", [6, 6], group={"queue": "a"})
    world.wait(30)
    world.submit("small", queue="a")
    assert "small" not in world.running()
    world.submit("promised", 4, queue="b")
    assert "promised" in world.running()


def test_a_reservation_leaves_the_shares_as_they_were():
    world = World(*servers(2), queue("a"), queue("b"))
    world.submit("busy", 2, queue="b")
    world.gang("large", [7, 7, 1], group={"queue": "a"})
    world.wait(30)
    before = world.account("large").queue
    world.submit("small", 4, queue="a")
    assert "small" not in world.running()
    assert world.account("large").queue == before


def keep_b_busy(world, rounds):
    """Every 100 seconds one of its pods ends, and another comes."""
    for _ in range(rounds):
        world.wait(100)
        world.end(*[name for name in world.named("b") if world.pods[name].node][:1])
        offer(world, {"b": 1}, 8)


def test_a_job_above_its_queues_share_gets_a_turn_as_long_as_its_wait():
    world = World(*servers(2), queue("a"), queue("b"), turn_after_seconds=450)
    offer(world, {"b": 4}, 8)
    world.gang("large", [8, 8], group={"queue": "a"})
    keep_b_busy(world, 4)
    assert held(world) == {"b": 2}
    keep_b_busy(world, 2)
    assert world.running() == {"large": 2}
    world.wait(550)
    assert not world.evicted
    world.wait(100)
    assert sorted(world.evicted) == ["large-0", "large-1"]


@pytest.mark.parametrize("reclaimable", [False, True])
def test_a_backlog_of_such_jobs_leaves_the_other_queue_its_time(reclaimable):
    queues = queue("a", reclaimable=reclaimable), queue("b")
    world = World(*servers(2), *queues, turn_after_seconds=450)
    offer(world, {"b": 4}, 8)
    for name in ("first", "second"):
        world.gang(name, [8, 8], group={"queue": "a"})
    keep_b_busy(world, 6)
    world.end("first")
    keep_b_busy(world, 4)
    assert (held(world), world.evicted) == ({"b": 2}, [])
    keep_b_busy(world, 2)
    assert world.running() == {"second": 2}


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([], "queue lab does not exist"),
        ([queue("lab", state="Closed")], "queue lab is Closed"),
        ([queue("lab", state="Closing", guarantee=cards(8))], "queue lab is Closing"),
        ([queue("lab", parent="gone")], "queue lab is under queue gone, which does not exist"),
    ],
)
def test_a_queue_that_takes_no_pods_blocks_nobody_else(objects, reason):
    world = World(*servers(1), *objects, reserve_after_seconds=0)
    world.gang("g", [4, 4], group={"queue": "lab"}, priority=5)
    offer(world, {"default": 8})
    assert (world.account("g").summary, held(world)) == (reason, {"default": 8})
    world.set(queue("lab"))
    world.end("default")
    assert world.running() == {"g": 2}


def test_a_closed_queue_lets_a_running_gang_replace_a_member():
    world = World(*servers(2), queue("lab"))
    world.gang("g", [8, 8], group={"queue": "lab"})
    world.set(queue("lab", state="Closed"))
    world.end("g-1")
    world.member("g", 1, 8)
    assert world.running() == {"g": 2}
