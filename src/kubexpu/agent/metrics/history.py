"""What a chip or a tenant has used: lately in detail, and for a day by the hour."""

from collections import deque
from dataclasses import dataclass
from itertools import islice

from kubexpu.model.readings import (
    LARGEST_RATIO,
    MOST_BYTES,
    RECENT_POINTS,
    SAMPLE_SECONDS,
    WINDOW_SECONDS,
    Recent,
    Window,
    if_credible,
)
from kubexpu.model.units import MIB

HOUR = 3600
POINTS_A_MINUTE = 60 // SAMPLE_SECONDS


@dataclass(slots=True)
class _Hour:
    began: float
    watched_seconds: float = 0
    memory_peak: int | None = None
    compute_peak: float | None = None
    compute_seconds: float = 0
    compute_watched_seconds: float = 0


class History:
    __slots__ = ("_compute_percent", "_hours", "_idle_seconds", "_memory_mib")

    def __init__(self) -> None:
        self._compute_percent: deque[int | None] = deque(maxlen=RECENT_POINTS)
        self._memory_mib: deque[int | None] = deque(maxlen=RECENT_POINTS)
        self._hours: list[_Hour] = []
        self._idle_seconds: float | None = None

    def add(self, now: float, seconds: float, memory: int | None, compute: float | None) -> None:
        """The figures stand for the `seconds` up to `now`."""
        memory, compute = if_credible(memory, MOST_BYTES), if_credible(compute, LARGEST_RATIO)
        self._memory_mib.append(None if memory is None else -(-memory // MIB))
        self._compute_percent.append(None if compute is None else round(compute * 100))
        if not self._hours or now - self._hours[-1].began >= HOUR:
            kept = (each for each in self._hours if now - each.began < WINDOW_SECONDS)
            self._hours = [*kept, _Hour(now)]
        hour = self._hours[-1]
        if memory is not None or compute is not None:
            hour.watched_seconds += seconds
        if memory is not None:
            hour.memory_peak = max(memory, hour.memory_peak or 0)
        if compute is not None:
            hour.compute_peak = max(self._last_minute() if compute else 0, hour.compute_peak or 0)
            hour.compute_seconds += compute * seconds
            hour.compute_watched_seconds += seconds
            self._idle_seconds = 0 if compute else (self._idle_seconds or 0) + seconds

    @property
    def idle_seconds(self) -> int | None:
        return None if self._idle_seconds is None else round(self._idle_seconds)

    def recent(self, points: int) -> Recent:
        start = max(len(self._memory_mib) - points, 0)
        return Recent(
            compute_percent=tuple(islice(self._compute_percent, start, None)),
            memory_mib=tuple(islice(self._memory_mib, start, None)),
        )

    def window(self) -> Window:
        hours = self._hours
        memory_peaks = (each.memory_peak for each in hours if each.memory_peak is not None)
        compute_peaks = (each.compute_peak for each in hours if each.compute_peak is not None)
        busy = sum(each.compute_seconds for each in hours)
        watched = sum(each.compute_watched_seconds for each in hours)
        return Window(
            watched_seconds=round(sum(each.watched_seconds for each in hours)),
            memory_peak_bytes=max(memory_peaks, default=None),
            compute_peak_ratio=max(compute_peaks, default=None),
            compute_mean_ratio=round(busy / watched, 4) if watched else None,
            idle_seconds=self.idle_seconds,
        )

    def _last_minute(self) -> float:
        points = islice(reversed(self._compute_percent), POINTS_A_MINUTE)
        known = [each for each in points if each is not None]
        return round(sum(known) / len(known) / 100, 4)
