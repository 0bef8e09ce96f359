"""A call to a sick chip may never return, and cannot be interrupted."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from kubexpu.vendors.driver import DriverError

PATIENCE_SECONDS = 15

T = TypeVar("T")


def in_background(call: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one does not keep the process from ending."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome


def unless_hung(call: Callable[[], T], seconds: float = PATIENCE_SECONDS) -> T:
    """Leaves a hung call behind."""
    try:
        return in_background(call).result(seconds)
    except TimeoutError:
        raise DriverError(f"the driver did not answer within {seconds:g} s") from None


class Errands:
    """One lasting thread that makes calls in turn, for polling: starting a thread costs more than
    most calls do."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]
        self._queue = SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def run(self, call: Callable[[], T]) -> asyncio.Future[T]:
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queue.put((call, outcome))
        return outcome

    def close(self) -> None:
        self._queue.put(None)

    def _work(self) -> None:
        for call, outcome in iter(self._queue.get, None):
            result = error = None
            try:
                result = call()
            except Exception as raised:
                error = raised
            with suppress(RuntimeError):  # The loop has closed.
                outcome.get_loop().call_soon_threadsafe(_settle, outcome, result, error)


def _settle(outcome: asyncio.Future[T], result: T, error: Exception | None) -> None:
    if outcome.cancelled():
        return
    if error:
        outcome.set_exception(error)
    else:
        outcome.set_result(result)
