"""Waiting with a deadline."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from kubexpu.errors import KubexpuError

T = TypeVar("T")


async def at_most(seconds: float | None, result: Awaitable[T]) -> T:
    """Raises TimeoutError. Python 3.11's `asyncio.wait_for` drops a cancellation that comes
    together with the result, and the task that was to end then runs on."""
    async with asyncio.timeout(seconds):
        return await result


async def wait_until(
    obstacle: Callable[[], Awaitable[str | None]], *, seconds: float, interval: float = 0.2
) -> None:
    """Polls until `obstacle` names none. Past the deadline, the last one is the error."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while reason := await obstacle():
        if loop.time() > deadline:
            raise KubexpuError(f"{reason}, after {seconds:g} s")
        await asyncio.sleep(interval)
