import asyncio

import pytest

from kubexpu.waiting import at_most


@pytest.mark.parametrize("turns", range(3))
def test_a_cancellation_that_comes_with_the_result_ends_the_task(turns):
    """As when a frozen leader wakes to new pods and a lost lease at once."""

    async def lead(stirred):
        await at_most(60, stirred.wait())
        await asyncio.sleep(0.05)

    async def play():
        leading = asyncio.create_task(lead(stirred := asyncio.Event()))
        await asyncio.sleep(0.01)
        stirred.set()
        for _ in range(turns):
            await asyncio.sleep(0)
        leading.cancel()
        await asyncio.wait([leading])
        return leading.cancelled()

    assert asyncio.run(play())


def test_a_result_is_returned_and_a_late_one_is_a_timeout():
    assert asyncio.run(at_most(None, asyncio.sleep(0, "done"))) == "done"
    with pytest.raises(TimeoutError):
        asyncio.run(at_most(0.01, asyncio.sleep(60)))
