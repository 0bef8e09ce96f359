"""Writes Prometheus's text format.

prometheus-client takes several times as long (`scripts/bench metrics`), since it escapes the labels
of every line anew, and it would append `_total` to dcgm-exporter's counters.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from msgspec import Struct

from kubexpu.model.metrics import Metric

PERCENT = 0.01


class Gauge(Struct, frozen=True):
    """A metric that is one of a chip's figures, in another unit."""

    metric: Metric
    figure: str
    unit: float = 1


class Page:
    def __init__(self) -> None:
        self._families: dict[str, list[str]] = {}

    def add(self, metric: Metric, labels: str, value: float | None) -> None:
        """A value of None adds nothing."""
        if value is None:
            return
        name = metric.name
        if (lines := self._families.get(name)) is None:
            head = f"# HELP {name} {metric.help}\n# TYPE {name} {metric.kind}\n"
            lines = self._families[name] = [head]
        lines.append(f"{name}{{{labels}}} {+value}\n")

    def add_figures(self, gauges: Iterable[Gauge], labels: str, of: Mapping[str, float]) -> None:
        for gauge in gauges:
            self.add(gauge.metric, labels, in_unit(of.get(gauge.figure), gauge.unit))

    def encode(self) -> bytes:
        return "".join(map("".join, self._families.values())).encode()


def in_unit(value: float | None, unit: float) -> float | None:
    return value if value is None or unit == 1 else round(value / unit, 2)


@lru_cache(maxsize=8192, typed=True)
def labels(*common: str, **values: object) -> str:
    """`common` are results of earlier calls. Nearly all are the same as at the last scrape."""
    return ",".join((*common, *map(_pair, values.keys(), values.values())))


def _pair(name: str, value: object) -> str:
    escaped = str(value).replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
    return f'{name}="{escaped}"'
