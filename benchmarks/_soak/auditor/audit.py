"""Runs every check on each observation, and tells a violation from a read that raced."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct

from benchmarks._soak.auditor import chips, upkeep
from benchmarks._soak.auditor.histories import Blackouts, Gangs, Shares, Survival
from benchmarks._soak.auditor.observation import Observation
from benchmarks._soak.auditor.verdicts import Rule, Verdict

PATIENCE_SECONDS = 45
"""Of calm."""
LONGEST_STEP_SECONDS = 5
"""A machine that stalls the auditor has stalled the services too."""


class Violation(Struct, frozen=True):
    seconds: float
    since: float
    """When the problem was first seen."""
    rule: Rule
    subject: str
    problem: str
    workloads: list[str] = []

    def __str__(self) -> str:
        when = f"at {self.seconds:.0f} s, since {self.since:.0f} s"
        return f"{when}, against '{self.rule}': {self.subject}: {self.problem}"


class Doubt(Struct):
    verdict: Verdict
    since: float
    calm_seconds: float = 0


class Auditor:
    def __init__(self) -> None:
        gangs = Gangs()
        self._checks: list[Callable[[Observation], Iterable[Verdict]]] = [
            chips.promises,
            chips.holdings,
            chips.own_chips,
            chips.memory_limits,
            upkeep.explanations,
            upkeep.fault_reports,
            upkeep.leaks,
            gangs,
            Survival(gangs),
            Shares(),
            Blackouts(),
        ]
        self._seconds = 0.0
        self._reported: set[tuple[Rule, str]] = set()
        self.doubts: dict[tuple[Rule, str], Doubt] = {}
        """The problems that may yet be mended."""
        self.violations: list[Violation] = []
        self.checks: Counter[Rule] = Counter()
        self.subjects: dict[Rule, set[str]] = defaultdict(set)
        self.longest_lag: dict[Rule, float] = defaultdict(float)
        """The most calm seconds that a problem has lasted."""

    def judge(self, seen: Observation) -> None:
        step = min(seen.seconds - self._seconds, LONGEST_STEP_SECONDS)
        self._seconds, doubts = seen.seconds, {}
        for verdict in (each for check in self._checks for each in check(seen)):
            key = verdict.rule, verdict.subject
            if not (verdict.problem and verdict.may_lag) or key in self._reported:
                self.record(verdict)
                continue
            doubt = self.doubts.get(key) or Doubt(verdict, seen.seconds, -step * seen.scene.calm)
            doubt.verdict = verdict
            doubt.calm_seconds += step * seen.scene.calm
            self.longest_lag[key[0]] = max(self.longest_lag[key[0]], doubt.calm_seconds)
            if doubt.calm_seconds >= PATIENCE_SECONDS:
                self.record(verdict, doubt.since)
            else:
                doubts[key] = doubt
        if seen.pods is not None:  # Otherwise no doubt can be judged, and all stand.
            self.doubts = doubts

    def record(self, verdict: Verdict, since: float | None = None) -> None:
        """A subject breaks a rule once, however long that goes on."""
        rule, subject, problem, orders, _ = verdict
        self.checks[rule] += 1
        self.subjects[rule].add(subject)
        if problem and (rule, subject) not in self._reported:
            self._reported.add((rule, subject))
            began = self._seconds if since is None else since
            workloads = sorted({each.workload for each in orders})
            self.violations.append(
                Violation(self._seconds, began, rule, subject, problem, workloads)
            )

    def doubts_about(self, name: str) -> bool:
        """Of a workload or a subject. To remove it now would hide the answer."""
        verdicts = (doubt.verdict for doubt in self.doubts.values())
        return any(
            name in (each.subject, *(order.workload for order in each.orders)) for each in verdicts
        )
