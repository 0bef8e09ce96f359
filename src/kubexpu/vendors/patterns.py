"""An operator's regular expressions, which can backtrack for years even on a chip's short name."""

import re
import signal
import threading
from functools import lru_cache
from typing import NoReturn

from kubexpu.vendors.driver import DriverError

MOST_CPU_SECONDS = 1


@lru_cache(maxsize=1024)
def matches_whole(pattern: str, text: str) -> bool:
    """Only a signal can stop `re`, and Python hands signals to the main thread alone."""
    if threading.current_thread() is not threading.main_thread():
        return bool(re.fullmatch(pattern, text))

    def give_up(*_: object) -> NoReturn:
        raise DriverError(
            f"The profile's pattern {pattern!r} takes over {MOST_CPU_SECONDS} s on {text!r}; "
            "write it with fewer repeats, and none within another"
        )

    before = signal.signal(signal.SIGVTALRM, give_up)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_CPU_SECONDS)
        return bool(re.fullmatch(pattern, text))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
