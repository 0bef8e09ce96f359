"""The planner with a clock that tests move, and its decisions carried out at once."""

from collections import Counter
from datetime import UTC, datetime

from builders import WHOLE, node, pod, whole
from msgspec.structs import replace

from kubexpu.model.gangs import GangKind, Membership
from kubexpu.model.groups import VolcanoGroup
from kubexpu.placement.jobs.account import account_for
from kubexpu.placement.jobs.job import job_key
from kubexpu.placement.jobs.planner import Evict, LetGo, Planner, Start
from kubexpu.placement.jobs.roster import Roster, Terms

EPOCH = 1_800_000_000


def servers(count, chips=8, prefix="n", super_pod=None, **more):
    nodes = [node(f"{prefix}{number}", chips, **more) for number in range(count)]
    for each in nodes:
        inventory = replace(each.report.inventories[0], super_pod=super_pod)
        yield replace(each, report=replace(each.report, inventories=(inventory,)))


class World:
    def __init__(self, *items, **terms):
        self.now = float(EPOCH)
        self.roster = Roster(Terms(**terms), lambda: self.now)
        self.planner = Planner(self.roster)
        self.pods = {}
        self.evicted = []
        self.let_go = []
        self.set(*items)

    def set(self, *items):
        for item in items:
            self.roster.set(item)
            if hasattr(item, "requests"):
                self.pods[item.name] = item

    def submit(self, name, request=None, *, run=True, **more):
        """A pod, a second younger than the last."""
        self.now += 1
        self.set(self._pod(name, request, **more))
        if run:
            self.run()

    def gang(self, name, sizes, *, minimum=None, run=True, group=None, tasks=(), **more):
        """A PodGroup, and members NAME-0, NAME-1, ... of so many chips each."""
        self.now += 1
        fields = {"minimum": minimum or len(sizes), "created": self._stamp(), **(group or {})}
        self.set(VolcanoGroup(name=name, namespace="default", **fields))
        for index, size in enumerate(sizes):
            self.member(name, index, size, task=tasks[index] if tasks else "", run=False, **more)
        if run:
            self.run()

    def member(self, gang, index, size, *, task="", name=None, run=True, **more):
        membership = Membership(kind=GangKind.VOLCANO, name=gang, task=task, index=index)
        self.set(self._pod(name or f"{gang}-{index}", size, gang=membership, **more))
        if run:
            self.run()

    def end(self, *prefixes, run=True):
        for name in self.named(*prefixes):
            self.roster.remove(self.pods.pop(name))
        if run:
            self.run()

    def change(self, name, **fields):
        self.set(replace(self.pods[name], **fields))
        self.run()

    def wait(self, seconds):
        self.now += seconds
        self.run()

    def run(self):
        """Until nothing is left to decide within the next second."""
        until = self.now + 1
        while True:
            while decision := self.planner.step():
                self._carry_out(decision)
            if self.planner.next_time() > until:
                return
            self.now = max(self.now, self.planner.next_time())

    def named(self, *prefixes):
        return [
            name for name in self.pods if name in prefixes or name.rpartition("-")[0] in prefixes
        ]

    def nodes(self, *prefixes):
        return [self.pods[name].node for name in self.named(*prefixes)]

    def running(self):
        """How many pods of each job have a node."""
        bound = (pod for pod in self.pods.values() if pod.node and not pod.finished)
        return dict(Counter(pod.gang.name if pod.gang else pod.name for pod in bound))

    def account(self, name):
        job = self.roster.jobs[job_key(self.pods[self.named(name)[0]])]
        return account_for(job, self.planner.judge)

    def _carry_out(self, decision):
        match decision:
            case Start(job, pods):
                self.set(*pods)
                self.roster.settle(job)
            case Evict(_, victims):
                self.evicted += [victim.name for victim in victims]
                self.set(*(replace(self.pods[each.name], held_back=True) for each in victims))
            case LetGo(job):
                names = [member.name for member in job.running()]
                self.let_go += names
                self.end(*names, run=False)

    def _pod(self, name, request, demand=None, **more):
        request = 1 if request is None else request
        requests = (
            ((whole(request),) if request else ()) if isinstance(request, int) else (request,)
        )
        cards = {WHOLE: request} if request and isinstance(request, int) else {}
        fields = {"scheduler": "kubexpu", "created": self._stamp(), **more}
        return replace(
            pod(*requests, demand=cards | {"pods": 1} | (demand or {}), **fields), name=name
        )

    def _stamp(self):
        return datetime.fromtimestamp(self.now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
