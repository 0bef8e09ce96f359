"""Checks that compare an observation with those before it."""

from collections import defaultdict
from collections.abc import Iterator

from benchmarks._soak.auditor.chips import describe
from benchmarks._soak.auditor.observation import Observation, Order, Pod
from benchmarks._soak.auditor.verdicts import Rule, Verdict

SHARE_SECONDS = 10
SHARE_SLACK_PERCENT = 5


class Gangs:
    def __init__(self) -> None:
        self._been_whole: set[str] = set()
        self.been_short: set[str] = set()
        """The scheduler may delete the members of these, to give their chips back."""

    def __call__(self, seen: Observation) -> Iterator[Verdict]:
        gangs: dict[str, list[Pod]] = defaultdict(list)
        for pod in seen.all_pods():
            if pod.order.gang_size:
                gangs[pod.order.workload].append(pod)
        for name, pods in gangs.items():
            size, bound = pods[0].order.gang_size, [pod for pod in pods if pod.node]
            holding = [pod for pod in bound if not (pod.finished or pod.terminating)]
            if bound and len([pod for pod in bound if not pod.finished]) < size:
                self.been_short.add(name)
            # A member that missed the webhook is the stock scheduler's, which knows no gangs.
            if len(bound) >= size or not all(pod.routed for pod in pods):
                self._been_whole.add(name)
            is_partial = holding and name not in self._been_whole
            problem = f"{len(bound)} of its {size} members are bound" if is_partial else None
            yield Verdict(Rule.GANGS, name, problem, [pods[0].order], may_lag=True)


class Survival:
    """A container counts from when kubelet calls it running. Until then a containerd that was
    killed may take the start for failed."""

    def __init__(self, gangs: Gangs) -> None:
        self._gangs = gangs
        self._running: dict[str, Order] = {}

    def __call__(self, seen: Observation) -> Iterator[Verdict]:
        alive = {describe(node, each): each for node, each in seen.containers()}
        for subject, order in list(self._running.items()):
            if order.workload not in seen.scene.wanted or order.workload in self._gangs.been_short:
                del self._running[subject]
            elif subject in alive:
                yield Verdict(Rule.UNDISTURBED, subject)
            else:
                del self._running[subject]
                yield Verdict(Rule.UNDISTURBED, subject, "has ended unasked", [order])
        for subject, container in alive.items():
            pod = (seen.pods or {}).get(container.pod_uid)
            if pod and pod.running and not container.order.may_end:
                self._running[subject] = container.order


class Shares:
    def __init__(self) -> None:
        self._marks: dict[str, tuple[int, int]] = {}

    def __call__(self, seen: Observation) -> Iterator[Verdict]:
        marks = {}
        for node, container in seen.containers():
            order, subject = container.order, describe(node, container)
            accounts = (
                (chip.sampled_ns, each.busy_ns)
                for chip in node.chips
                for each in chip.processes
                if each.pid == container.pid and each.busy_ns
            )
            if order.kind != "slice" or not order.core_percent or not (now := next(accounts, None)):
                continue
            marks[subject] = then = self._marks.get(subject, now)
            if (elapsed := now[0] - then[0]) >= SHARE_SECONDS * 1e9:
                marks[subject], percent = now, 100 * (now[1] - then[1]) / elapsed
                problem = f"asked for {order.core_percent}% of the cores, and took {percent:.0f}%"
                is_past = percent > order.core_percent + SHARE_SLACK_PERCENT
                yield Verdict(Rule.SHARE, subject, problem if is_past else None, [order])
        self._marks = marks


class Blackouts:
    def __init__(self) -> None:
        self._awaited: str | None = None
        self._started: set[str] = set()

    def __call__(self, seen: Observation) -> Iterator[Verdict]:
        name = seen.scene.blackout
        if self._awaited not in (None, name):
            yield Verdict(
                Rule.PLAIN_PODS, str(self._awaited), "did not start until kubexpu was back"
            )
        self._awaited = None if name in self._started else name
        if self._awaited and any(each.order.workload == name for _, each in seen.containers()):
            yield Verdict(Rule.PLAIN_PODS, self._awaited)
            self._started.add(self._awaited)
            self._awaited = None
