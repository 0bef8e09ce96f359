import asyncio
import gc
import os
import weakref

from benchmarks._soak.components import status_of
from kubexpu.scheduler.garbage import collect_garbage


class Knot:
    def __init__(self):
        self.itself = self


def collect_until(is_done):
    async def idle():
        assert not is_done()
        collecting = asyncio.create_task(collect_garbage(least_seconds=0))
        async with asyncio.timeout(30):
            while not is_done():
                await asyncio.sleep(0.01)
        collecting.cancel()

    gc.disable()
    try:
        asyncio.run(idle())
    finally:
        gc.enable()


def test_cycles_go_though_nothing_is_allocated_and_they_have_grown_old():
    knot = Knot()
    gc.collect()
    left = weakref.ref(knot)
    del knot
    collect_until(lambda: left() is None)


def test_buffers_go_back_to_the_system_though_some_between_them_stay():
    def resident_mib():
        return int(status_of(os.getpid())["RssAnon"].split()[0]) / 1024

    buffers = [bytearray(b"x") * 2**16 for _ in range(1024)]
    peak, buffers = resident_mib(), buffers[15::16]
    collect_until(lambda: resident_mib() < peak - 32)
