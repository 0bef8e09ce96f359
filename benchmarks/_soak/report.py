"""What a soak did and found."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from benchmarks._soak.auditor.audit import Auditor, Violation
from benchmarks._soak.auditor.observation import Observation
from benchmarks._soak.auditor.verdicts import Rule


class Census:
    """Counts pods by what the auditor saw of them, and not by what was asked for."""

    def __init__(self) -> None:
        self._ran: dict[str, str] = {}
        self._fates: dict[str, set[str]] = defaultdict(set)

    def __call__(self, seen: Observation) -> None:
        for _, container in seen.containers():
            self._ran[container.pod_uid] = container.order.kind
        for pod in seen.all_pods():
            fates = {
                "created": True,
                "ran in gangs": pod.order.gang_size and pod.uid in self._ran,
                "waited for room": pod.routed and not pod.node and pod.told,
                "rejected by kubelet": pod.rejected,
                "refused by the agent": "kubexpu:" in pod.told,
            }
            for fate in filter(fates.get, fates):
                self._fates[fate].add(pod.uid)

    def ran(self) -> dict[str, int]:
        return dict(Counter(self._ran.values()).most_common())

    def fates(self) -> dict[str, int]:
        return {fate: len(uids) for fate, uids in self._fates.items()}


class Coverage(Struct, frozen=True):
    subjects: int
    checks: int
    longest_lag_s: float
    violations: int


class Report(Struct, frozen=True, kw_only=True):
    simulated: bool = True
    seed: int
    minutes: float
    pods_run: dict[str, int]
    pods: dict[str, int]
    blows: dict[str, int]
    faults: dict[str, int]
    rules: dict[Rule, Coverage]
    rests: list[dict[str, dict[str, float]]]
    """The figures of each service, after each act."""
    baseline_rest: int | None
    """Its position in `rests`. None if the run is too short to compare two."""
    spared: list[str]
    violations: list[Violation]
    planted_caught: list[Violation]
    planted_missed: list[Rule]
    evidence: str

    @property
    def passed(self) -> bool:
        return not self.violations and not self.planted_missed

    def lines(self) -> Iterator[str]:
        yield f"{self.minutes} minutes on simulated cards, with the seed {self.seed}"
        totals = {"Pods run": self.pods_run, "Blows": self.blows, "Faults healed": self.faults}
        for title, counts in totals.items():
            yield f"{title}: {sum(counts.values())} ({_listed(counts)})"
        yield f"Pods: {_listed(self.pods)}"
        yield f"\n{'':38}{'subjects':>9}{'checks':>9}{'lag_s':>7}{'violations':>12}"
        for rule, each in self.rules.items():
            yield (
                f"{rule:38}{each.subjects:9}{each.checks:9}{each.longest_lag_s:7.0f}"
                f"{each.violations:12}"
            )
        yield from self._flatness()
        yield f"\nViolations: {len(self.violations)}"
        yield from (f"  {each}" for each in self.violations)
        yield f"The planted double booking was {'MISSED' if self.planted_missed else 'caught'}:"
        yield from (f"  {each}" for each in self.planted_caught)
        yield from (f"  nothing against '{rule}'" for rule in self.planted_missed)
        yield f"The evidence is in {self.evidence}"

    def _flatness(self) -> Iterator[str]:
        if self.baseline_rest is None:
            yield "\nToo short to judge growth."
            return
        yield "\nAt each rest, from the baseline on:"
        rests = self.rests[self.baseline_rest :]
        for name, figures in rests[0].items():
            for key in figures if name in self.spared else ["files"]:
                row = "".join(f"{rest.get(name, {}).get(key, '-'):>9}" for rest in rests)
                yield f"{name:18}{key:12}{row}"


def coverage(auditor: Auditor) -> dict[Rule, Coverage]:
    broken = Counter(each.rule for each in auditor.violations)
    return {
        rule: Coverage(
            len(auditor.subjects[rule]),
            auditor.checks[rule],
            round(auditor.longest_lag[rule], 1),
            broken[rule],
        )
        for rule in Rule
    }


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())
