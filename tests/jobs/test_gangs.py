import pytest
from builders import sliced
from msgspec.structs import replace

from jobs.world import World, servers
from kubexpu.model.cluster import Fault
from kubexpu.model.gangs import GangKind, Membership, Rank
from kubexpu.model.groups import CoschedulingGroup
from kubexpu.placement.jobs.account import Outlook
from kubexpu.placement.jobs.planner import Start


@pytest.mark.parametrize(
    ("sizes", "minimum", "started"),
    [
        ([8, 8], None, 2),
        ([8, 8, 1], None, 0),
        ([8, 8, 8], 2, 2),
        ([8, 8], 3, 0),
        ([8, 8, 0], None, 3),
        ([2, 6, 2, 6], None, 4),
        ([3, 3, 5, 5], None, 4),
        ([9, 8, 8], 2, 2),
        ([sliced(30, 50)] * 32, None, 32),
        ([sliced(30, 50)] * 33, None, 0),
    ],
)
def test_a_gang_starts_whole_or_not_at_all(sizes, minimum, started):
    world = World(*servers(2))
    world.gang("g", sizes, minimum=minimum)
    assert world.running().get("g", 0) == started


def test_a_member_without_cards_can_hold_the_gang_back():
    world = World(*servers(2))
    world.gang("g", [8], minimum=2)
    assert "needs 2 members, and has 1 so far" in world.account("g").summary
    world.member("g", 1, 0, demand={"cpu": 9000})
    assert not world.running()
    assert "For g-1" in world.account("g").summary
    assert "8 of 8 cpu free, and the pod needs 9" in world.account("g").summary


def test_each_task_has_its_minimum():
    world = World(*servers(2))
    group = {"task_minimums": {"ps": 1, "worker": 1}}
    world.gang("g", [8, 8], minimum=2, tasks=["worker", "worker"], group=group)
    assert "lacks 1 of the task ps" in world.account("g").summary
    world.member("g", 2, 8, task="ps")
    assert world.pods["g-2"].node
    assert world.running() == {"g": 2}


def test_interleaved_gangs_that_each_need_everything_run_one_after_the_other():
    world = World(*servers(3))
    for name in "ab":
        world.gang(name, [], minimum=3)
    for index in range(3):
        for name in "ba":
            world.member(name, index, 8)
    assert world.running() == {"b": 3}
    world.end("b")
    assert world.running() == {"a": 3}


def test_a_gang_that_can_never_fit_is_told_so_and_holds_nothing():
    world = World(*servers(2), reserve_after_seconds=0)
    world.submit("old")
    world.gang("g", [8, 8, 8])
    account = world.account("g")
    assert (account.outlook, account.members_fitting) == (Outlook.NEVER, 2)
    assert "needs 3 members; 2 would fit even when the cluster is empty" in account.summary
    world.submit("small", 8)
    world.submit("smaller", 7)
    assert world.running().keys() == {"old", "small", "smaller"}
    world.end("old", "small", "smaller")
    world.set(*servers(1, prefix="new"))
    world.run()
    assert world.running() == {"g": 3}


def test_a_daemon_is_not_waited_for():
    world = World(*servers(2))
    world.submit("daemon", 0, node="n0", resident=True, demand={"cpu": 100})
    world.gang("g", [1, 1], demand={"cpu": 8000})
    assert world.account("g").outlook is Outlook.NEVER
    world.change("daemon", resident=False)
    assert world.account("g").outlook is Outlook.LATER


def test_a_waiting_gang_is_told_how_many_fit_and_who_is_ahead():
    world = World(*servers(3))
    world.submit("busy", 4)
    world.gang("first", [8, 8, 8])
    world.gang("second", [8, 8, 8])
    account = world.account("second")
    assert (account.outlook, account.members_fitting, account.members_needed) == ("later", 2, 3)
    assert account.ahead == ("the gang default/first",)
    assert "needs 8 chips to itself; 4 of 8 are free" in account.summary


def test_a_group_that_does_not_exist_blocks_nobody_else():
    world = World(*servers(1), reserve_after_seconds=0)
    world.member("missing", 0, 8)
    world.submit("other", 1)
    assert world.account("missing").summary == "its PodGroup missing does not exist"
    assert world.running() == {"other": 1}


@pytest.mark.parametrize("kind", [GangKind.COSCHEDULING, GangKind.ANNOTATION])
def test_the_other_ways_to_declare_a_gang(kind):
    world = World(*servers(2), CoschedulingGroup(name="g", namespace="default", minimum=2))
    gang = Membership(kind=kind, name="g", size=2 if kind is GangKind.ANNOTATION else None)
    world.submit("g-0", 8, gang=gang)
    assert not world.running()
    world.submit("g-1", 8, gang=gang)
    assert world.running() == {"g": 2}


def test_ranks_go_to_the_master_first_and_to_members_without_cards_last():
    world = World(*servers(2))
    world.gang("g", [0, 1, 1, 1], tasks=["launcher", "worker", "worker", "master"])
    assert [world.pods[f"g-{n}"].rank for n in (3, 1, 2, 0)] == [
        Rank(number=number, of=3) for number in range(4)
    ]


def test_a_lost_members_place_and_rank_are_kept_for_its_replacement():
    world = World(*servers(3))
    world.gang("g", [8, 8, 8])
    before = world.pods["g-1"]
    world.submit("rival", 1)
    world.end("g-1")
    assert (
        "is kept for the gang default/g, which is short of a member"
        in world.account("rival").summary
    )
    world.wait(50)
    world.member("g", 1, 8, name="g-1b")
    assert (world.pods["g-1b"].node, world.pods["g-1b"].rank) == (before.node, before.rank)


@pytest.mark.parametrize(
    "release",
    [
        lambda world: world.wait(61),
        lambda world: world.end("g"),
        lambda world: world.change("g-0", held_back=True),
        lambda world: world.submit("urgent", 1, priority=5),
    ],
)
def test_the_place_is_given_up_in_time_or_with_the_gang_or_to_higher_priority(release):
    world = World(*servers(2))
    world.gang("g", [8, 8])
    world.submit("rival", 1)
    world.change("g-1", finished=True)
    assert "rival" not in world.running()
    release(world)
    assert "rival" in world.running()


def test_a_member_that_has_succeeded_keeps_no_place_and_still_counts():
    world = World(*servers(2))
    world.gang("g", [8, 8])
    world.change("g-0", finished=True, succeeded=True)
    world.submit("other", 8)
    assert "other" in world.running()
    world.end("g-1")
    world.member("g", 1, 8)
    assert world.running() == {"other": 1, "g": 1}


def half_placed(world):
    """As a new leader finds it when the last one died between two Bindings."""
    first = World(*servers(2))
    first.gang("g", [8, 8], run=False)
    decision = first.planner.step()
    assert isinstance(decision, Start)
    world.gang("g", [], minimum=2)
    world.set(decision.pods[0], first.pods["g-1"])


def test_a_half_placed_gang_is_completed():
    world = World(*servers(2))
    half_placed(world)
    world.wait(60)
    assert world.running() == {"g": 2}
    assert world.pods["g-1"].rank.number == 1


def test_a_half_placed_gang_that_cannot_be_completed_lets_go():
    world = World(*servers(2))
    world.submit("stranger", 1, node="n1", scheduler="default-scheduler")
    half_placed(world)
    world.wait(10)
    assert world.running() == {"stranger": 1, "g": 1}
    world.wait(10)
    assert world.let_go == ["g-0"]


def test_a_gang_that_was_whole_is_never_let_go():
    world = World(*servers(2))
    world.submit("stranger", 1, node="n1", scheduler="default-scheduler")
    half_placed(world)
    world.change("g-0", gang=replace(world.pods["g-0"].gang, was_whole=True))
    world.wait(600)
    assert not world.let_go


def test_a_chip_with_a_faulty_network_is_withheld_from_gangs_alone():
    sound, cut_off = servers(2, chips=1)
    fault = Fault(code="81078603", meaning="RoCE link down", network_only=True)
    world = World(sound, replace(cut_off, report=replace(cut_off.report, faults={"c0": fault})))
    world.gang("g", [1, 1])
    assert "chip 0 has the fault 81078603 (RoCE link down)" in world.account("g").summary
    world.submit("a")
    world.submit("b")
    assert world.running() == {"a": 1, "b": 1}
