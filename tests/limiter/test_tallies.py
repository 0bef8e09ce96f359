"""The totals that the limiter keeps for the agent."""

from limiter.harness import OUT

from kubexpu.agent.metrics.tallies import UNUSED, read_tally
from kubexpu.limiter import USAGE_NAME


def tally(slice, position=0):
    return read_tally(str(slice.directory / USAGE_NAME), position)


def test_each_refusal_counts_once_on_its_own_card_and_outlives_its_process(server):
    slice = server.slice({0: 2048, 1: 2048})
    assert tally(slice) is UNUSED
    slice.probe("alloc 100")
    assert tally(slice).refusals == 0
    slice.probe("alloc 4096 alloc 100 fill 64")
    slice.probe("--device 1 alloc 4096")
    assert (tally(slice).refusals, tally(slice, 1).refusals) == (2, 1)


def test_a_context_that_does_not_fit_is_a_refusal(server):
    slice = server.slice(16)
    slice.probe("info")
    assert tally(slice).refusals == 1


def test_a_pool_that_cannot_grow_is_a_refusal(nvidia):
    slice = nvidia.slice(2048)
    code, *_ = slice.puppet().call("cuMemAllocAsync", OUT, 4096 << 20, 0)
    assert code == nvidia.out_of_memory
    assert tally(slice).refusals == 1
