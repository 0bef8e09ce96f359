"""A gang's name outlives its pods, and those that come later may say something else."""

import pytest

from jobs.world import World, servers
from kubexpu.model.gangs import GangKind, Membership


def of_size(world, names, size, **more):
    membership = Membership(kind=GangKind.ANNOTATION, name="train", size=size)
    for name in names:
        world.submit(name, 8, gang=membership, **more)


@pytest.mark.parametrize(("before", "after", "placed"), [(3, 2, 2), (1, 7, 0)])
def test_a_job_that_is_created_anew_has_its_new_size(before, after, placed):
    world = World(*servers(6))
    of_size(world, [f"old-{n}" for n in range(before)], before)
    for name in world.named("old"):
        world.change(name, held_back=True)
    of_size(world, [f"new-{n}" for n in range(after)], after)
    world.change("old-0", finished=True)
    world.end("old")
    assert sum(map(bool, world.nodes("new"))) == placed


def test_a_gang_that_was_scaled_down_can_replace_a_member():
    world = World(*servers(4))
    of_size(world, ["a", "b", "c", "d"], 4)
    world.end("b", "c", "d")
    of_size(world, ["b"], 2)
    assert world.running() == {"train": 2}


def test_it_does_not_evict_with_the_priority_of_the_job_before_it():
    world = World(*servers(2))
    world.submit("bystander", 8, priority=5)
    of_size(world, ["old"], 1, priority=9)
    world.change("old", held_back=True)
    of_size(world, ["new-0"], 2, priority=1)
    world.change("old", labels={"still": "ending"})
    of_size(world, ["new-1"], 2, priority=1)
    world.end("old")
    assert (world.evicted, world.running()) == ([], {"bystander": 1})


def test_a_group_that_comes_after_its_pods_gives_them_its_queue():
    world = World(*servers(1))
    world.member("late", 0, 8)
    world.gang("late", [], minimum=1, group={"queue": "missing"})
    assert world.running() == {}
