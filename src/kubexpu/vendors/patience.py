"""A call to a sick chip may never return, and cannot be interrupted."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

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
