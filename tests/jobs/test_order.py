"""Who goes first, and how room is kept for a large job among small ones."""

import gc
import weakref

import pytest
from builders import WHOLE, sliced
from placement.limited import queue

from jobs.world import World, servers

PATIENT = {"preempts": False}


def crowded(nodes=2, *objects, **more):
    """Every node runs two pods of four chips: a and b on n0, c and d on n1, and so on."""
    world = World(*servers(nodes), *objects)
    for name in "abcdef"[: 2 * nodes]:
        world.submit(name, 4, **more)
    return world


@pytest.mark.parametrize(
    ("priorities", "order"),
    [((0, 0, 0), "zyx"), ((0, 1, 2), "xyz"), ((0, 1, 1), "yxz"), ((-1, 0, -1), "yzx")],
)
@pytest.mark.parametrize("as_gangs", [False, True])
def test_priority_and_then_age(priorities, order, as_gangs):
    world = World(*servers(1))
    world.submit("busy", 8)
    for name, priority in zip("zyx", priorities, strict=True):
        submit = world.gang if as_gangs else world.submit
        submit(name, [4, 4] if as_gangs else 8, priority=priority, **PATIENT)
    for ended, started in zip(("busy", *order), order, strict=False):
        world.end(ended)
        assert list(world.running()) == [started]


def test_a_gang_is_as_old_as_its_podgroup():
    world = World(*servers(1))
    world.submit("busy", 8)
    world.gang("old", [], minimum=1)
    world.submit("young", 8)
    world.member("old", 0, 8)
    world.end("busy")
    assert world.running() == {"old": 1}


@pytest.mark.parametrize(("waited", "overtaken"), [(0, True), (25, True), (30, False)])
def test_room_is_kept_once_a_job_has_waited_long_enough(waited, overtaken):
    world = crowded()
    world.gang("large", [8, 8])
    world.wait(waited)
    world.end("a")
    world.submit("small")
    assert ("small" in world.running()) == overtaken


def test_the_large_job_gets_the_room_however_long_it_takes():
    world = crowded()
    world.gang("large", [8, 8])
    for name in "abcd":
        world.wait(1000)
        world.submit(f"small-{name}")
        world.end(name)
    assert world.running() == {"large": 2}


BACKFILL = {
    "on another node": ("ace", {}, 4, True),
    "not on the nodes that are kept": ("ac", {}, 4, False),
    "nor as a slice": ("ac", {}, sliced(1), False),
    "there, if it ends before the pods that are awaited": ("ac", {"lifetime": 500}, 4, True),
    "not there, if it may end later": ("ac", {"lifetime": 5000}, 4, False),
    "there, with a higher priority": ("ac", {"priority": 1, **PATIENT}, 4, True),
    "there, if it needs no card": ("ac", {}, 0, True),
}


@pytest.mark.parametrize(("ended", "fields", "asks", "starts"), BACKFILL.values(), ids=BACKFILL)
def test_a_small_job_backfills(ended, fields, asks, starts):
    world = crowded(3)
    for name in "bd":
        world.change(name, ends_by=world.now + 1000)
    world.gang("large", [8, 8])
    world.wait(30)
    world.end(*ended)
    world.submit("small", asks, **fields)
    assert ("small" in world.running()) == starts
    if not starts:
        assert "kept for the gang default/large" in world.account("small").summary


def test_a_job_without_cards_does_not_take_the_cpu_that_a_large_job_waits_for():
    world = crowded(1, demand={"cpu": 4000})
    world.submit("large", 8, demand={"cpu": 8000})
    world.wait(30)
    world.end("a")
    world.submit("small", 0, demand={"cpu": 1000})
    world.end("b")
    assert world.running() == {"large": 1}


def test_only_the_oldest_job_has_room_kept_and_then_the_next():
    world = crowded(3)
    for name in ("first", "second"):
        world.submit(name, 8)
    world.wait(30)
    world.end("a", "c")
    world.submit("small", 4)
    assert world.nodes("small") == ["n1"]
    world.end("b", "small")
    world.submit("smaller")
    world.end("d")
    assert world.running().keys() == {"first", "second", "e", "f"}


def test_a_reservation_does_not_wander_after_the_youngest_pod():
    world = World(*servers(3))
    for number in range(3):
        world.submit(f"small-{number}", 5)
    world.submit("large", 8)
    for number in range(3):
        world.wait(100)
        world.submit(f"small-{number + 3}", 5)
        world.end(f"small-{number}")
    assert "large" in world.running()


def test_room_is_kept_where_the_deadlines_come_soonest():
    world = World(*servers(2))
    for name, node, seconds in (("late", "n0", 9000), ("a", "n1", 500), ("b", "n1", 600)):
        world.submit(name, 2, node=node, ends_by=world.now + seconds)
    world.submit("large", 8)
    world.wait(30)
    world.submit("small", 4, lifetime=5000)
    assert "Room on n1 is kept for it" in world.account("large").summary
    assert world.nodes("small") == ["n0"]


def test_the_room_is_freed_when_its_job_is_deleted():
    world = crowded(1)
    world.submit("large", 8)
    world.wait(30)
    world.end("a")
    world.submit("small")
    world.end("large")
    assert world.running() == {"b": 1, "small": 1}


@pytest.mark.parametrize(("age", "starts"), [(100, False), (5000, True)])
def test_no_room_is_left_idle_behind_a_service_that_has_come_to_stay(age, starts):
    world = World(*servers(2))
    world.submit("service", endless=True)
    world.gang("large", [8, 8])
    world.wait(age)
    world.submit("small")
    assert ("small" in world.running()) == starts


def test_small_jobs_do_not_keep_a_large_one_from_its_queues_cap():
    world = World(*servers(3), queue("lab", f"{WHOLE}: 8"))
    for name in "ab":
        world.submit(name, 4, queue="lab")
    world.submit("large", 8, queue="lab")
    world.wait(30)
    world.end("a")
    world.submit("small", queue="lab")
    assert "waits its turn behind the pod default/large" in world.account("small").summary
    world.gang("outsider", [8, 8])
    world.end("b")
    assert world.running() == {"large": 1, "outsider": 2}


def test_nor_from_the_cap_of_their_common_parent():
    children = queue("x", parent="lab", weight=2), queue("y", parent="lab", reclaimable=False)
    world = World(*servers(3), queue("lab", f"{WHOLE}: 12"), *children)
    for name in "abc":
        world.submit(name, 4, queue="y")
    world.submit("large", 8, queue="x")
    world.wait(30)
    world.end("a")
    world.submit("small", queue="y")
    world.end("b")
    assert world.running() == {"c": 1, "large": 1}


STRICT = {
    "a later job waits, though it fits": ([8, 8], {}, False),
    "a job of higher priority is not later": ([8, 8], {"priority": 1}, True),
    "another queue goes on": ([8, 8], {"queue": "default"}, True),
    "a job that can never fit is passed": ([8, 8, 8], {}, True),
    "a gang that lacks members is passed": ([], {}, True),
}


@pytest.mark.parametrize(("sizes", "fields", "starts"), STRICT.values(), ids=STRICT)
def test_strict_order(sizes, fields, starts):
    world = World(*servers(2), queue("lab", dequeueStrategy="fifo"))
    world.submit("busy", queue="lab")
    world.gang("head", sizes, minimum=max(len(sizes), 2), group={"queue": "lab"})
    world.submit("small", **{"queue": "lab"} | fields)
    assert ("small" in world.running()) == starts


@pytest.mark.parametrize("ended", ["busy", "head"])
def test_a_strict_queue_moves_on_in_order_when_its_head_starts_or_goes(ended):
    world = World(*servers(3), queue("default", dequeueStrategy="fifo"))
    world.gang("busy", [8, 8])
    world.gang("head", [8, 8])
    for name, chips in (("z", 4), ("y", 2), ("x", 4), ("w", 1)):
        world.submit(name, chips)
    assert world.account("w").summary == (
        "It waits its turn behind the gang default/head in the queue default"
    )
    world.end(ended)
    assert world.running().keys() == {"busy", "head", "z", "y"} - {ended}


def test_jobs_that_came_and_went_behind_a_waiting_one_are_forgotten():
    world = World(*servers(1))
    world.submit("running", 8)
    world.submit("staying", 8)
    gone = weakref.WeakSet()
    for _ in range(100):
        world.submit("passing", 8)
        gone.add(world.roster.jobs[world.pods["passing"].uid])
        world.end("passing")
    gc.collect()

    assert len(gone) < 10
