"""The table of what can be wrong, in which every finding has its words."""

import enum
from functools import cache
from importlib import resources

import msgspec
from msgspec import Struct

from kubexpu.host.doctor.report import Finding
from kubexpu.model.units import first_lines

MOST_EVIDENCE = 16


class Layer(enum.StrEnum):
    """Each depends on those before it."""

    PCI = "pci"
    MODULE = "module"
    VERSIONS = "versions"
    NETWORK = "network"
    ACCESS = "access"
    LIBRARIES = "libraries"
    RUNTIME = "runtime"
    KUBELET = "kubelet"
    AGENT = "agent"
    SCHEDULER = "scheduler"
    METRICS = "metrics"


HOST_LAYERS = tuple(Layer)[: tuple(Layer).index(Layer.KUBELET)]
"""Those that only the host itself can show."""


class Failure(Struct, frozen=True, forbid_unknown_fields=True):
    layer: Layer
    problem: str
    fix: str
    messages: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    """Messages that show that a log is about something else."""


@cache
def failures() -> dict[str, Failure]:
    table = resources.files(__package__) / "failures.toml"
    return msgspec.toml.decode(table.read_bytes(), type=dict[str, Failure])


def found(kind: str, *evidence: str, fix: str | None = None) -> list[Finding]:
    """No finding without evidence. `fix` is for a check that knows better than the table."""
    row, shown = failures()[kind], tuple(first_lines(evidence, MOST_EVIDENCE))
    finding = Finding(kind=kind, problem=row.problem, evidence=shown, fix=fix or row.fix)
    return [finding] if evidence else []
