"""What `kubexpu explain` says about a pod, a gang or a queue."""

import enum
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.kube.keys import DEFAULT_SCHEDULER
from kubexpu.model.assignment import describe_place
from kubexpu.model.cluster import Pod
from kubexpu.model.groups import GROUP_MODELS
from kubexpu.model.queues import Queue
from kubexpu.model.units import counted
from kubexpu.placement.explanation import Blocker
from kubexpu.placement.jobs.account import account_for
from kubexpu.placement.jobs.job import Job, job_key
from kubexpu.placement.queues import refuse_queue
from kubexpu.scheduler.explain.replay import Replay
from kubexpu.scheduler.warnings import missed_routing

NAMED_JOBS = 20


class Verdict(enum.StrEnum):
    PLACED = "placed"
    FITS = "fits"
    LATER = "later"
    NEVER = "never"
    HELD = "held"
    """Gated, being deleted, or another scheduler's."""


class Answer(Struct, frozen=True, kw_only=True):
    subject: str
    verdict: Verdict
    summary: str
    change: str | None = None
    blockers: tuple[Blocker, ...] = ()
    members_needed: int | None = None
    members_fitting: int | None = None
    queue: str | None = None
    ahead: tuple[str, ...] = ()
    jobs: tuple["Answer", ...] = ()
    """Of a queue: the first that wait, in their order."""
    notes: tuple[str, ...] = ()


class Explainer:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._roster = replay.roster
        self._started = replay.plan()

    def pod(self, name: str, namespace: str | None) -> Answer:
        named = [pod for pod in self._replay.pods if pod.name == name]
        pod, *_ = _in_one_namespace(named, f"pod {name}", namespace)
        return self._noted(self._of_pod(pod), pod)

    def gang(self, name: str, namespace: str | None) -> Answer:
        members = [pod for pod in self._replay.pods if pod.gang and pod.gang.name == name]
        if not members and self._has_group(name, namespace):
            summary = "Its PodGroup has no pods yet"
            return self._noted(
                Answer(subject=f"gang {name}", verdict=Verdict.LATER, summary=summary)
            )
        members = _in_one_namespace(members, f"gang {name}", namespace)
        unplaced = [pod for pod in members if not pod.node]
        pod = min(unplaced or members, key=lambda each: (each.held_back, each.name))
        answer = replace(self._of_pod(pod), subject=f"gang {pod.namespace}/{name}")
        if not unplaced:
            nodes = counted(len({each.node for each in members}), "node")
            answer = replace(answer, summary=f"It has {counted(len(members), 'member')} on {nodes}")
        return self._noted(answer, pod)

    def queue(self, name: str) -> Answer:
        roster = self._roster
        jobs = [job for job in roster.jobs.values() if job.waiting and job.queue == name]
        refusal = refuse_queue(name, roster.cluster)
        if refusal and not jobs and name not in roster.cluster.objects(Queue):
            raise KubexpuError(f"there is no queue {name}")
        jobs.sort(key=lambda job: job.order)
        waits = f"{counted(len(jobs), 'job')} waiting"
        answer = Answer(
            subject=f"queue {name}",
            verdict=Verdict.NEVER if refusal else Verdict.LATER if jobs else Verdict.PLACED,
            summary=f"It has {waits}, and {refusal}" if refusal else f"It has {waits}",
            queue=str(roster.shares.describe(name)),
            jobs=tuple(self._of_job(job, str(job)) for job in jobs[:NAMED_JOBS]),
        )
        return self._noted(answer)

    def _of_pod(self, pod: Pod) -> Answer:
        def answer(verdict: Verdict, summary: str) -> Answer:
            return Answer(subject=f"pod {pod}", verdict=verdict, summary=summary)

        if pod.node:
            return answer(Verdict.PLACED, f"It {'ran' if pod.finished else 'is'} {_place(pod)}")
        if pod.held_back or pod.finished:
            return answer(Verdict.HELD, "It has scheduling gates, or is being deleted or has ended")
        if pod.scheduler not in self._roster.terms.schedulers:
            whose = f"It is for the scheduler {pod.scheduler}, which kubexpu does not serve"
            if pod.scheduler == DEFAULT_SCHEDULER:
                whose = missed_routing(pod) or "It is for the default scheduler"
            return answer(Verdict.HELD, whose)
        if started := self._started.get(pod.uid):
            return answer(Verdict.FITS, f"It would start {_place(started)}")
        return self._of_job(self._roster.jobs[job_key(pod)], f"pod {pod}")

    def _of_job(self, job: Job, subject: str) -> Answer:
        account = account_for(job, self._replay.planner.judge)
        why, is_gang = account.explanation, job.sample.gang is not None
        return Answer(
            subject=subject,
            verdict=Verdict(account.outlook),
            summary=account.summary,
            change=why.change if why else None,
            blockers=why.blockers if why else (),
            members_needed=account.members_needed if is_gang else None,
            members_fitting=account.members_fitting if is_gang else None,
            queue=account.queue,
            ahead=account.ahead,
        )

    def _noted(self, answer: Answer, pod: Pod | None = None) -> Answer:
        notes = list(self._replay.notes)
        said = self._replay.last_said.get(pod.uid) if pod else None
        # The scheduler alone knows of the places that it keeps for a gang's lost members.
        if said and answer.verdict in (Verdict.FITS, Verdict.HELD):
            notes.append(f"Its scheduler last said: {said}")
        return replace(answer, notes=tuple(notes))

    def _has_group(self, name: str, namespace: str | None) -> bool:
        return any(
            group.name == name and namespace in (None, group.namespace)
            for model in GROUP_MODELS.values()
            for group in self._roster.cluster.objects(model).values()
        )


def _in_one_namespace(pods: Sequence[Pod], what: str, namespace: str | None) -> list[Pod]:
    spaces = sorted({pod.namespace for pod in pods})
    if namespace is None and len(spaces) > 1:
        raise UsageError(f"there is a {what} in each of {', '.join(spaces)}; choose one with -n")
    if found := [pod for pod in pods if namespace in (None, pod.namespace)]:
        return found
    where = f" in the namespace {namespace}" if namespace else ""
    raise KubexpuError(f"there is no {what}{where}{f'; try -n {spaces[0]}' if spaces else ''}")


def _place(pod: Pod) -> str:
    return f"on {describe_place(pod.node, pod.assignment)}"
