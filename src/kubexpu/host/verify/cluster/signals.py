"""Turns the signals that would end the process into something to wait for, so it can clear up."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, Self, TypeVar

T = TypeVar("T")


class Interrupted(Exception):
    pass


class Signals:
    def __init__(self) -> None:
        self._arrived = asyncio.Semaphore(0)
        # Under nohup or in a script's background, one that is ignored must stay so.
        endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        self._numbers = [each for each in endings if signal.getsignal(each) is not signal.SIG_IGN]

    def __enter__(self) -> Self:
        for number in self._numbers:
            asyncio.get_running_loop().add_signal_handler(number, self._arrived.release)
        return self

    def __exit__(self, *_: object) -> None:
        for number in self._numbers:
            asyncio.get_running_loop().remove_signal_handler(number)

    async def interruptible(self, work: Coroutine[Any, Any, T]) -> T:
        """Each signal interrupts one piece of work, also one that begins later."""
        task, arrival = asyncio.create_task(work), asyncio.create_task(self._arrived.acquire())
        await asyncio.wait((task, arrival), return_when=asyncio.FIRST_COMPLETED)
        if arrival.cancel():
            return task.result()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        raise Interrupted
