"""Metrics and alerts: their surface, and their tables."""

from collections.abc import Iterator, Mapping

import yaml

from kubexpu.agent.metrics.names import dcgm, hami, npu, xpu
from kubexpu.agent.metrics.page import Gauge
from kubexpu.model.metrics import (
    AGENT,
    AGENT_METRICS,
    CHIP_LABELS,
    CONTAINER_LABELS,
    FOREIGN_NAMES,
    SCHEDULER_METRICS,
    Metric,
)
from kubexpu.monitoring.parts import FILES
from kubexpu.scheduler.metrics import gauges
from tools.markdown import code, table

OWN = (*AGENT_METRICS, *SCHEDULER_METRICS)
_SETS = {"dcgm": (dcgm,), "npu": (npu,), "xpu": (xpu,), "hami": (hami, gauges)}


def _metrics_in(value: object) -> Iterator[Metric]:
    if isinstance(value, Metric | Gauge):
        yield value if isinstance(value, Metric) else value.metric
    elif isinstance(value, Mapping | tuple | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _metrics_in(each)


def foreign(name: str) -> list[Metric]:
    found = set(_metrics_in([vars(module) for module in _SETS[name]])) - set(OWN)
    return sorted(found, key=lambda each: each.name)


def surface() -> Iterator[str]:
    for metric in (*OWN, *(each for name in FOREIGN_NAMES for each in foreign(name))):
        yield f"{metric.name} is a {metric.kind}"
        yield from (f"{metric.name} has {label}" for label in _own_labels(metric))
    yield from (f"{each.name} has node" for each in AGENT.values() if "node" in each.labels)
    yield from (f"each of a chip has {label}" for label in CHIP_LABELS)
    yield from (f"each of a container has {label}" for label in CONTAINER_LABELS)
    for group in yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"]:
        yield from (f"rule {rule.get('alert') or rule['record']}" for rule in group["rules"])


def _own_labels(metric: Metric) -> tuple[str, ...]:
    """Without those of its whole family."""
    for common in (CONTAINER_LABELS, CHIP_LABELS, ("node",)):
        if metric.labels[: len(common)] == common:
            return metric.labels[len(common) :]
    return metric.labels


def own_table(*families: str) -> Iterator[str]:
    rows = (
        (code(metric.name), metric.kind, code(*_own_labels(metric)), metric.help)
        for metric in OWN
        if metric.name.split("_")[1] in families
    )
    return table(("Name", "Type", "Further labels", "Meaning"), rows)


def foreign_lists() -> Iterator[str]:
    for name in FOREIGN_NAMES:
        metrics = foreign(name)
        yield f"<details><summary>The {len(metrics)} names of <code>{name}</code></summary>"
        yield from ("", code(*(each.name for each in metrics)), "", "</details>")
