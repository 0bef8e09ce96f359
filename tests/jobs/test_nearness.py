import pytest

from jobs.world import World, servers
from kubexpu.model.gangs import Nearness

RACK, SWITCH = "kubexpu.io/rack", "kubexpu.io/switch"


def super_pods(**sizes):
    for number, (name, count) in enumerate(sizes.items()):
        yield from servers(count, 16, name, super_pod=number)


def racks():
    """Racks a and b of 2 nodes share a switch. Rack c of 3 has its own."""
    for rack, count, switch in (("a", 2, "x"), ("b", 2, "x"), ("c", 3, "y")):
        yield from servers(count, prefix=rack, labels={RACK: rack, SWITCH: switch})


def places(world, gang="g"):
    members = sorted((world.pods[name] for name in world.named(gang)), key=rank)
    return "".join(member.node[0] for member in members if member.node)


def rank(member):
    return member.rank.number if member.rank else 0


@pytest.mark.parametrize(
    ("sizes", "members", "nearness", "expected"),
    [
        ({"a": 3, "b": 3}, 4, Nearness(block_chips=32), "aabb"),
        ({"a": 3, "b": 3}, 4, Nearness(block_chips=64), ""),
        ({"a": 3, "b": 1}, 4, Nearness(block_chips=32), ""),
        ({"a": 9, "b": 5}, 2, Nearness(block_chips=32), "bb"),
        ({"a": 9, "b": 2}, 2, Nearness(block_chips=32), "aa"),
        ({"a": 1, "b": 2}, 2, Nearness(block_chips=32), "bb"),
        ({"a": 9, "b": 5}, 2, Nearness(block_chips=32, idlest=True), "aa"),
        ({"a": 2, "b": 3}, 3, None, "bbb"),
        ({"a": 2, "b": 2}, 3, None, "aab"),
    ],
)
def test_blocks_of_consecutive_ranks_lie_in_one_super_pod(sizes, members, nearness, expected):
    world = World(*super_pods(**sizes))
    world.gang("g", [16] * members, nearness=nearness)
    assert places(world) == expected
    if expected and nearness:
        assert [world.pods[f"g-{n}"].rank.block for n in range(members)] == [0, 0, 1, 1][:members]


@pytest.mark.parametrize(
    ("sizes", "block", "words"),
    [
        ([16] * 3, 32, "sp-block 32 does not divide the job's 48 chips"),
        ([16] * 3, 24, "sp-block 24 is no multiple of a member's 16 chips"),
        ([16, 8, 8], 16, "sp-block 16 needs members of one size"),
        ([16] * 5, 80, "with each block of 80 chips in one super pod; 0 would fit even when"),
    ],
)
def test_a_block_that_cannot_be_is_named_and_blocks_nobody(sizes, block, words):
    world = World(*super_pods(a=4, b=4), reserve_after_seconds=0)
    world.gang("g", sizes, group={"nearness": Nearness(block_chips=block)})
    world.gang("other", [16] * 8)
    assert words in world.account("g").summary
    assert world.account("g").outlook == "never"
    assert world.running() == {"other": 8}


def test_a_replacement_stays_in_its_blocks_super_pod():
    world = World(*super_pods(a=3, b=3))
    block = Nearness(block_chips=32)
    world.gang("g", [16] * 4, nearness=block)
    world.roster.remove(world.roster.cluster.load(world.pods["g-3"].node).node)
    world.end("g-3")
    world.member("g", 3, 16, nearness=block)
    assert (places(world), world.pods["g-3"].node) == ("aabb", "b2")


@pytest.mark.parametrize(
    ("sizes", "highest", "expected"),
    [
        ([4, 4], 0, "aa"),
        ([8, 8], 0, ""),
        ([8, 8], 1, ""),
        ([8, 8], 2, "aa"),
        ([8] * 3, "rack", "ccc"),
        ([8] * 4, "rack", ""),
        ([8] * 4, 3, "aabb"),
        ([8] * 5, 3, ""),
        ([8] * 3, None, "ccc"),
        ([8] * 4, None, "aabb"),
        ([8] * 5, None, "aabbc"),
    ],
)
def test_a_gang_takes_the_lowest_tier_that_holds_it(sizes, highest, expected):
    world = World(*racks())
    world.gang("g", sizes, group={"nearness": Nearness(by_tier=True, highest_tier=highest)})
    assert places(world) == expected


def test_a_gang_that_no_domain_holds_is_told_of_the_roomiest():
    world = World(*racks())
    world.submit("busy", 1, node="c0")
    world.gang("g", [8] * 3, nearness=Nearness(by_tier=True, highest_tier=2))
    assert (
        f"needs 3 members in one rack (the label {RACK}); 2 would fit now"
        in world.account("g").summary
    )
    world.gang("h", [8], nearness=Nearness(by_tier=True, highest_tier="hall"))
    assert "there is no network tier hall; there are nvlink, rack" in world.account("h").summary


def test_preemption_keeps_to_the_tier():
    world = World(*racks())
    for name in ("a0", "b0", "c0", "c1"):
        world.submit(f"on-{name}", 8, node=name)
    world.gang("g", [8, 8], priority=5, nearness=Nearness(by_tier=True, highest_tier=2))
    assert len(world.evicted) == 1
    world.end(*world.evicted)
    assert len(set(places(world))) == 1
