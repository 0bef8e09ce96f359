"""A call to a sick chip may never return, and cannot be interrupted."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from kubexpu.vendors.driver import DriverError

T = TypeVar("T")


def unless_hung(call: Callable[[], T], seconds: float = 15) -> T:
    """Leaves a hung call behind, in a thread that does not keep the process from ending."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise DriverError(f"the driver did not answer within {seconds:g} s") from None
