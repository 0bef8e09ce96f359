"""Reads the limiter's running totals, from a file in which a tenant may have put anything."""

import os
import struct
from typing import NamedTuple

# native/limiter/core/tally.h holds the writer's side of these.
_OFFSET = 129 * 4096
_FORMAT = b"kbxputa1"
_STRIDE = 64
_TALLY = struct.Struct("=Qqqq")

_NANO = 1e-9
_MOST_REFUSALS_A_SECOND = 10**8


class Tally(NamedTuple):
    refusals: int = 0
    held_seconds: float = 0
    timed_seconds: float = 0
    estimated_seconds: float = 0


UNUSED = Tally()
"""No process has reached a card through the limiter yet."""


def read_tally(path: str, position: int) -> Tally | None:
    """None if the limiter is of a release that keeps none, or the file cannot be read."""
    start = _STRIDE * (1 + position)
    try:
        # A blocking open would wait for a lease that the tenant has taken on its file.
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW | os.O_CLOEXEC)
        try:
            content = os.pread(file, start + _TALLY.size, _OFFSET)
            if not content and os.fstat(file).st_size == 0:
                return UNUSED
        finally:
            os.close(file)
    except OSError:
        return None
    if len(content) < start + _TALLY.size or not content.startswith(_FORMAT):
        return None
    refusals, held, timed, estimated = _TALLY.unpack_from(content, start)
    return Tally(refusals, held * _NANO, timed * _NANO, estimated * _NANO)


def growth(before: Tally, after: Tally, seconds: float) -> Tally:
    """What is credible of the difference: nothing goes back, or takes longer than has passed."""
    refusals = after.refusals - before.refusals
    return Tally(
        refusals if 0 <= refusals <= _MOST_REFUSALS_A_SECOND * seconds else 0,
        min(max(after.held_seconds - before.held_seconds, 0), seconds),
        min(max(after.timed_seconds - before.timed_seconds, 0), seconds),
        min(max(after.estimated_seconds - before.estimated_seconds, 0), seconds),
    )
