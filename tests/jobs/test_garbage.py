import asyncio
import gc
import weakref

from kubexpu.scheduler.garbage import collect_garbage


class Knot:
    def __init__(self):
        self.itself = self


def test_cycles_go_though_nothing_is_allocated_and_they_have_grown_old():
    knot = Knot()
    gc.collect()
    left = weakref.ref(knot)
    del knot

    async def idle():
        assert left() is not None
        collecting = asyncio.create_task(collect_garbage(least_seconds=0))
        async with asyncio.timeout(30):
            while left():
                await asyncio.sleep(0.01)
        collecting.cancel()

    gc.disable()
    try:
        asyncio.run(idle())
    finally:
        gc.enable()
