"""Keeps findings short in a large cluster."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from kubexpu.host.doctor.report import Finding
from kubexpu.model.units import first_lines, first_names

NAMED_AT_MOST = 5


def spelled(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items()) or "no labels"


def listed(names: Iterable[object]) -> str:
    return first_names([*dict.fromkeys(map(str, names))], NAMED_AT_MOST)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One for each problem, as the same is often on every node. It has the first one's fix."""
    alike = defaultdict(list)
    for finding in findings:
        alike[finding.kind, finding.problem].append(finding)
    result = []
    for group in alike.values():
        evidence = list(dict.fromkeys(line for each in group for line in each.evidence))
        result.append(replace(group[0], evidence=tuple(first_lines(evidence, NAMED_AT_MOST))))
    return result
