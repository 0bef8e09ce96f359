"""Collects cyclic garbage by the clock.

The scheduler sets Python's collector to run seldom, and in a quiet cluster that is almost never.
Yet each call that the API server does not answer leaves some 10 KiB in cycles,
and each TLS connection that has closed leaves 256 KiB with the allocator.
"""

import asyncio
import gc
import time
from typing import NoReturn

from kubexpu.linux import return_free_memory

LEAST_SECONDS = 10
SHARE_OF_TIME = 0.001
"""A collection stops everything, and takes longer in a larger cluster."""


async def collect_garbage(least_seconds: float = LEAST_SECONDS) -> NoReturn:
    taken = 0.0
    while True:
        await asyncio.sleep(least_seconds + taken / SHARE_OF_TIME)
        began = time.thread_time()
        gc.collect()
        return_free_memory()
        taken = time.thread_time() - began
