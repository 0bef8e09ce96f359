"""What the checks of a cluster found, as a table with a row for each node's cards."""

import enum
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from kubexpu.host.verify.report import Check, Finding, Verdict, paragraph, summary
from kubexpu.model.chips import Vendor
from kubexpu.model.units import first_names

_NAMED_NODES = 5


class Column(enum.StrEnum):
    NODE = "node"
    WHOLE = "whole card"
    KERNELS = "kernels"
    GANG = "gang"
    SLICE = "slice"
    MEMORY = "memory cap"
    SHARE = "compute share"
    PARTITION = "partition"
    METRICS = "metrics"


class ClusterCheck(Check, frozen=True, kw_only=True):
    node: str | None
    """None for a check of the cluster as a whole."""

    @classmethod
    def of(
        cls, name: str, found: Finding, node: str | None = None, vendor: Vendor | None = None
    ) -> "ClusterCheck":
        verdict, detail, figures = found.verdict, found.detail, found.figures
        return cls(
            name=name, node=node, vendor=vendor, verdict=verdict, detail=detail, figures=figures
        )


def together(findings: Sequence[Finding]) -> Finding:
    """The worst verdict, with the details that led to it."""
    verdicts = {each.verdict for each in findings}
    worst = next(v for v in (Verdict.FAILED, Verdict.NOT_CHECKED, Verdict.PASSED) if v in verdicts)
    details = dict.fromkeys(each.detail for each in findings if each.verdict is worst)
    figures = {name: value for each in findings for name, value in each.figures.items()}
    return Finding(worst, "; ".join(details), figures)


class ClusterReport(Struct, frozen=True, kw_only=True):
    images: list[str]
    checks: list[ClusterCheck]

    @property
    def failed(self) -> bool:
        """A run in which no pod passed has proved nothing."""
        return Verdict.FAILED in (check.verdict for check in self.checks) or not self._has_proof

    def lines(self) -> Iterator[str]:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
        yield ""
        yield from self._notes()
        yield ""
        yield summary(self.checks) + ("" if self._has_proof else "; no card was verified")

    def _table(self) -> list[list[str]]:
        rows: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for check in self.checks:
            if check.node:
                verdict = "FAILED" if check.verdict is Verdict.FAILED else check.verdict
                rows[check.node, check.vendor or "-"][check.name] = verdict
        columns = [each for each in Column if any(each in row for row in rows.values())]
        return [
            ["NAME", "CARDS", *(column.upper() for column in columns)],
            *([*key, *(row.get(column, "-") for column in columns)] for key, row in rows.items()),
        ]

    def _notes(self) -> Iterator[str]:
        """What did not pass, each cause once. Of a single node, the figures that passed too."""
        is_single = len({check.node for check in self.checks} - {None}) == 1
        names: dict[tuple[Verdict, str, str | None], list[str]] = defaultdict(list)
        for check in self.checks:
            if is_single or not check.node or check.verdict is not Verdict.PASSED:
                names[check.verdict, check.detail, check.node].append(check.name)
        nodes: dict[tuple[Verdict, str, str], list[str]] = defaultdict(list)
        for (verdict, detail, node), own in names.items():
            nodes[verdict, detail, ", ".join(own)] += filter(None, [node])
        for (verdict, detail, subject), where in nodes.items():
            place = f"{first_names(where, _NAMED_NODES)}: " if where else ""
            yield from paragraph(verdict, place + subject, detail)

    @property
    def _has_proof(self) -> bool:
        of_pods = (check for check in self.checks if check.node and check.name != Column.NODE)
        return any(check.verdict is Verdict.PASSED for check in of_pods)
