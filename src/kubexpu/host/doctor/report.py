"""What a diagnosis found: steps in the order in which each depends on the one before."""

import enum
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

_WIDTH = 100
_NO_BREAK = "\N{NO-BREAK SPACE}"
_INDENT = " " * 13


class State(enum.StrEnum):
    OK = "ok"
    BROKEN = "broken"
    NOT_CHECKED = "not checked"


class Finding(Struct, frozen=True, kw_only=True):
    kind: str
    """A stable name, such as `N2` or `link-down`."""
    problem: str
    evidence: tuple[str, ...] = ()
    """What was seen, and where."""
    fix: str


class Step(Struct, frozen=True, kw_only=True):
    """A layer of a node, or a hop of a metric's way."""

    name: str
    state: State
    detail: str = ""
    """What was found in order, or why nothing was checked."""
    findings: tuple[Finding, ...] = ()


def judged(name: str, findings: Iterable[Finding] = (), detail: str = "") -> Step:
    found = tuple(findings)
    state = State.BROKEN if found else State.OK
    return Step(name=name, state=state, detail=detail, findings=found)


def not_checked(name: str, why: str) -> Step:
    return Step(name=name, state=State.NOT_CHECKED, detail=why)


class Report(Struct, frozen=True, kw_only=True):
    subject: str
    """Such as `this host` or `node gpu-3`."""
    steps: tuple[Step, ...]

    @property
    def first_broken(self) -> Step | None:
        return next((step for step in self.steps if step.findings), None)

    def verdict(self) -> str:
        if step := self.first_broken:
            return f"first broken: {step.name}"
        unchecked = sum(step.state is State.NOT_CHECKED for step in self.steps)
        return "no finding" + (f", {unchecked} not checked" if unchecked else "")

    def lines(self) -> Iterator[str]:
        """They quote files and other programs, so escape each before a terminal sees it."""
        yield from _wrapped(f"{self.subject}: {self.verdict()}", "", "  ")
        for step in self.steps:
            state = step.state.upper() if step.findings else step.state
            title = f"{step.name}: {step.detail}" if step.detail else step.name
            yield from _wrapped(title, f"{state:<{len(_INDENT)}}", _INDENT + "  ")
            for finding in step.findings:
                yield from _wrapped(f"[{finding.kind}] {finding.problem}", _INDENT, _INDENT)
                for line in finding.evidence:
                    yield from _wrapped(line, f"{_INDENT}  seen: ", _INDENT + " " * 8)
                yield from _wrapped(finding.fix, f"{_INDENT}  fix:  ", _INDENT + " " * 8)


def as_lines(reports: Sequence[Report]) -> Iterator[str]:
    """Those that say the same are printed once, and those with findings last, near the prompt."""
    alike: dict[tuple[Step, ...], list[str]] = {}
    for report in sorted(reports, key=lambda each: each.first_broken is not None):
        alike.setdefault(report.steps, []).append(report.subject)
    for position, (steps, subjects) in enumerate(alike.items()):
        if position:
            yield ""
        yield from Report(subject=", ".join(subjects), steps=steps).lines()


def as_document(reports: Sequence[Report]) -> dict[str, Any]:
    entries = [
        {
            "subject": report.subject,
            "first_broken": step.name if (step := report.first_broken) else None,
            "steps": msgspec.to_builtins(report.steps),
        }
        for report in reports
    ]
    broken = any(entry["first_broken"] for entry in entries)
    return {"format": 1, "broken": broken, "reports": entries}


def _wrapped(text: str, first: str, rest: str) -> list[str]:
    """Paths, flags and `commands` stay whole, so that they can be copied."""
    lines = textwrap.wrap(
        re.sub(r"`[^`]*`", lambda command: command[0].replace(" ", _NO_BREAK), text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace(_NO_BREAK, " ") for line in lines]
