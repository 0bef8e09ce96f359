from jobs.world import World, servers
from kubexpu.scheduler.guard import GuardedPlanner


def test_a_fault_in_one_decision_is_told_once_and_holds_up_no_other():
    world, told = World(*servers(1)), []
    world.planner = GuardedPlanner(world.roster, lambda _, message: told.append(message))

    world.submit("odd", liked_nodes=("not a term",))
    world.submit("plain", 8)
    assert world.running() == {"plain": 1}
    world.end("plain")

    (message,) = told
    assert "the pod default/odd" in message
    assert "AttributeError" in message

    world.change("odd", liked_nodes=())
    assert world.running() == {"odd": 1}
