import pytest
from builders import sliced

from jobs.world import World, servers
from kubexpu.kube.gangs import read_volcano_group
from kubexpu.model.groups import Budget, PriorityClass
from kubexpu.model.selectors import LabelSelector


def tenant(name, chip, request, priority=0, node="n0", **more):
    ids = tuple(f"c{n}" for n in (chip if isinstance(chip, range) else [chip]))
    return name, request, {"node": node, "assignment": {"main": ids}, "priority": priority, **more}


def world_with(tenants, nodes=1, chips=2, *objects):
    world = World(*servers(nodes, chips), *objects)
    for name, request, fields in tenants:
        world.submit(name, request, **fields)
    return world


CASES = {
    "one slice on one card": (
        [tenant("a", 0, sliced(30)), tenant("b", 0, sliced(20)), tenant("w", 1, 1, 9)],
        sliced(25),
        ["a"],
    ),
    "one large slice rather than three small ones": (
        [tenant("big", 1, sliced(60)), *(tenant(f"s{n}", 0, sliced(10)) for n in range(6))],
        sliced(30),
        ["big"],
    ),
    "many of low priority rather than one of higher": (
        [tenant("big", 1, sliced(60), 2), *(tenant(f"s{n}", 0, sliced(20)) for n in range(3))],
        sliced(30),
        ["s1", "s2"],
    ),
    "for cores, where memory is free": (
        [tenant("a", 0, sliced(1, 80)), tenant("b", 0, sliced(1, 0)), tenant("w", 1, 1, 9)],
        sliced(1, 50),
        ["a"],
    ),
    "the card with the fewest slices, for a whole card": (
        [tenant("a", 0, sliced(1)), tenant("b", 0, sliced(1)), tenant("c", 1, sliced(50))],
        1,
        ["c"],
    ),
    "the youngest among equals": ([tenant("old", 1, 1), tenant("young", 0, 1)], 1, ["young"]),
    "nobody, if it would not fit even then": ([tenant("a", 0, 1), tenant("b", 1, 1, 9)], 2, []),
    "nobody, if the room is split between cards": (
        [
            tenant(f"{name}{chip}", chip, sliced(30), p)
            for chip in (0, 1)
            for name, p in (("l", 0), ("h", 9))
        ],
        sliced(40),
        [],
    ),
    "nobody of equal priority": ([tenant("a", range(2), 2, 5)], 1, []),
    "nobody who may not be preempted": ([tenant("a", range(2), 2, preemptable=False)], 1, []),
    "no daemon": ([tenant("a", range(2), 2, resident=True)], 1, []),
    "another scheduler's pod": ([tenant("a", range(2), 2, scheduler="other")], 1, ["a"]),
    "nobody, while one that is ending will do": (
        [tenant("a", 0, 1), tenant("ending", 1, 1, 9, held_back=True)],
        1,
        [],
    ),
}


@pytest.mark.parametrize(("tenants", "request_", "victims"), CASES.values(), ids=CASES)
def test_who_is_evicted(tenants, request_, victims):
    world = world_with(tenants)
    world.submit("urgent", request_, priority=5)
    assert sorted(world.evicted) == victims
    assert "urgent" not in world.running()
    world.end(*victims)
    assert ("urgent" in world.running()) == bool(victims)


def test_a_pod_without_cards_is_evicted_for_its_cpu():
    world = World(*servers(1))
    world.submit("small", 0, demand={"cpu": 1000})
    world.submit("hog", 0, demand={"cpu": 7000})
    world.submit("urgent", 1, demand={"cpu": 4000}, priority=5)
    assert world.evicted == ["hog"]


def test_the_node_with_the_cheapest_victims_is_chosen():
    tenants = [
        tenant("dear", range(2), 2, 3),
        tenant("x", 0, 1, node="n1"),
        tenant("y", 1, 1, node="n1"),
    ]
    world = world_with([*tenants, tenant("cheap", range(2), 2, node="n2")], 3)
    world.submit("urgent", 2, priority=5)
    assert world.evicted == ["cheap"]


def test_never_means_never():
    world = world_with([tenant("a", range(2), 2)])
    world.submit("patient", 1, priority=5, preempts=False)
    world.set(PriorityClass(name="patient", value=9, preempts=False))
    world.gang("g", [1], group={"priority_class": "patient"})
    assert not world.evicted


def test_a_podgroups_priority_class_is_its_pods():
    world = world_with([], 1, 2, PriorityClass(name="high", value=9))
    world.submit("a", 2, priority=3)
    world.gang("g", [1, 1], group={"priority_class": "high"})
    world.end(*world.evicted)
    world.submit("b", 1, priority=5)
    assert (world.evicted, world.running()) == (["a"], {"g": 2})


def test_the_freed_room_is_kept_and_nobody_more_is_evicted():
    world = world_with([tenant("a", 0, 1), tenant("b", 1, 1), tenant("c", range(2), 2, 1, "n1")], 2)
    world.submit("rival", 1, priority=5, preempts=False)
    world.submit("urgent", 2, priority=5)
    assert "Room on n0 is kept for it" in world.account("urgent").summary
    world.end("a")
    world.wait(20)
    assert "for which it was freed" in world.account("rival").summary
    world.end("b")
    assert (sorted(world.evicted), world.running()) == (["a", "b"], {"c": 1, "urgent": 1})


def test_two_pods_do_not_count_on_the_same_victim():
    world = world_with([tenant("a", 0, 1), tenant("b", 1, 1)])
    for name in ("x", "y", "z"):
        world.submit(name, 1, priority=5)
    world.end(*world.evicted)
    assert world.running() == {"x": 1, "y": 1}


def test_the_room_is_freed_for_all_if_its_pod_is_deleted():
    world = world_with([tenant("a", range(2), 2)])
    world.submit("urgent", 2, priority=5)
    world.submit("other", 1)
    world.end("urgent", "a")
    assert world.running() == {"other": 1}


def test_a_gang_is_taken_whole_and_only_if_nothing_cheaper_will_do():
    world = World(*servers(3))
    world.gang("g", [8, 8])
    world.submit("single", 8)
    world.submit("first", 8, priority=5)
    assert world.evicted == ["single"]
    world.submit("second", 8, priority=5)
    assert sorted(world.evicted) == ["g-0", "g-1", "single"]


def test_a_pod_is_spared_if_the_gang_that_had_to_go_leaves_room_enough():
    world = World(*servers(3))
    world.gang("g", [8, 8])
    world.submit("single", 8)
    world.gang("urgent", [8, 8], priority=5)
    assert sorted(world.evicted) == ["g-0", "g-1"]
    world.end("g")
    assert world.running() == {"single": 1, "urgent": 2}


def test_nobody_is_evicted_for_a_gang_that_would_still_not_fit():
    world = World(*servers(2))
    world.submit("low", 8)
    world.submit("high", 1, priority=9)
    world.gang("urgent", [8, 8], priority=5)
    assert not world.evicted


@pytest.mark.parametrize(
    ("allowed", "cards", "victims"),
    [(0, 1, ["dear"]), (1, 1, ["b"]), (1, 2, ["b", "dear"]), (2, 2, ["a", "b"]), (1, 3, [])],
)
def test_disruption_budgets_hold(allowed, cards, victims):
    web = {"app": "web"}
    budget = Budget(name="web", namespace="default", selector=LabelSelector(web), allowed=allowed)
    tenants = [
        tenant("a", 0, 1, labels=web),
        tenant("b", 1, 1, labels=web),
        tenant("dear", 2, 1, 3),
    ]
    world = world_with(tenants, 1, 3, budget)
    world.submit("urgent", cards, priority=5)
    assert sorted(world.evicted) == victims


def test_a_gang_of_mixed_priorities_takes_none_of_its_own_for_a_victim():
    world = World(*servers(2))
    for name in ("low-0", "low-1", "low-2", "low-3"):
        world.submit(name, 4)
    world.gang("g", [], minimum=3)
    for index, priority in enumerate((1, 1, 9)):
        world.member("g", index, 4, priority=priority)
    world.end(*world.evicted)
    assert (len(world.evicted), world.running()["g"]) == (3, 3)


def test_a_group_can_protect_its_pods():
    world = World(*servers(2))
    marks = {"annotations": {"volcano.sh/preemptable": "false"}, "creationTimestamp": ""}
    world.gang("kept", [8])
    metadata = {"name": "kept", "namespace": "default", "uid": "u", **marks}
    world.set(read_volcano_group({"metadata": metadata}))
    world.gang("dearer", [4, 4], priority=1)
    world.submit("urgent", 8, priority=9)
    assert world.evicted == ["dearer-0", "dearer-1"]
