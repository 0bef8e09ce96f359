"""Waiting for a condition that nothing announces."""

import asyncio
from collections.abc import Awaitable, Callable

from kubexpu.errors import KubexpuError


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
