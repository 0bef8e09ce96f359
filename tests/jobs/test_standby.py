"""A replica that follows the cluster, and never steps its planner."""

import weakref

from msgspec.structs import replace

from jobs.world import World, servers
from kubexpu.scheduler.standby import tidy


def test_it_keeps_nothing_of_pods_that_came_and_went():
    world = World(*servers(1))
    world.submit("gone", run=False)
    job = weakref.ref(world.roster.jobs[world.pods["gone"].uid])
    world.set(replace(world.pods["gone"], node="n0"))
    world.end("gone", run=False)

    tidy(world.roster)

    assert job() is None


def test_it_keeps_a_lost_members_place_no_longer_than_the_leader_does():
    world = World(*servers(2))
    world.gang("g", [8, 8])
    world.end("g-1", run=False)
    tidy(world.roster)
    assert world.roster.holds.by_job

    world.now += world.roster.terms.keep_place_seconds
    tidy(world.roster)

    assert sum(len(load.pods) for load in world.roster.cluster.loads) == 1


def test_it_forgets_no_pod_that_waits():
    world = World(*servers(1))
    world.submit("waits", run=False)
    tidy(world.roster)

    world.planner.take_over()
    world.run()

    assert world.nodes("waits") == ["n0"]
