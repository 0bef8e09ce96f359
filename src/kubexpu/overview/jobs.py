"""Waiting pods, gangs and queues."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from kubexpu.model.queues import Queue
from kubexpu.overview.facts import Facts, Sighting
from kubexpu.overview.view import GangView, Outlook, QueueView, Waiting
from kubexpu.placement.jobs.account import Account, account_for
from kubexpu.placement.jobs.gang import Quorum, state_of_gang
from kubexpu.placement.jobs.job import job_key, seconds_of
from kubexpu.placement.jobs.judge import Judge
from kubexpu.placement.jobs.roster import Roster

JUDGING_SECONDS = 0.25
"""For each view. Jobs that it does not reach have their scheduler's words, and no outlook."""
JUDGEMENT_LASTS_SECONDS = 10

log = logging.getLogger(__name__)


class Judgements:
    """Whether each waiting job could ever start, which its scheduler says only in prose."""

    def __init__(self) -> None:
        self._made: dict[str, tuple[float, int, Account]] = {}

    def renew(self, roster: Roster) -> dict[str, Account]:
        """By job. Those that have gone longest without come first."""
        now, judge = time.monotonic(), Judge(roster)
        jobs = [job for job in roster.jobs.values() if job.waiting]
        made = self._made = {job.key: self._made[job.key] for job in jobs if job.key in self._made}
        jobs.sort(key=lambda job: (made[job.key][0] if job.key in made else 0, job.order))
        for job in jobs:
            if time.monotonic() - now > JUDGING_SECONDS:
                break
            at, members, _ = made.get(job.key, (0, 0, None))
            if members == len(job.waiting) and now - at < JUDGEMENT_LASTS_SECONDS:
                continue
            try:
                account = account_for(job, judge)
            except Exception:  # As in the scheduler, a fault in judging one job spares the rest.
                log.debug("judging %s", job, exc_info=True)
                continue
            made[job.key] = now, len(job.waiting), account
            roster.set_hopeless(job, account.outlook == "never")
        return {key: account for key, (_, _, account) in made.items()}


def waiting_of(
    pods: Sequence[Sighting], roster: Roster, accounts: dict[str, Account]
) -> Iterator[Waiting]:
    """By priority, then age."""
    jobs: dict[str, list[Sighting]] = defaultdict(list)
    unbound = (each for each in pods if not (each.pod.node or each.pod.finished))
    for seen in sorted(unbound, key=lambda s: (-s.pod.priority, s.pod.created, s.pod.name)):
        if seen.pod.requests or seen.pod.invalid or seen.pod.gang:
            jobs[job_key(seen.pod)].append(seen)
    for key, members in jobs.items():
        pod, account = members[0].pod, accounts.get(key)
        said = next(filter(None, (each.said for each in members)), None)
        yield Waiting(
            namespace=pod.namespace,
            name=pod.gang.name if pod.gang else pod.name,
            gang=pod.gang is not None,
            pods=len(members),
            queue=roster.pods[pod.uid].queue,
            seconds=max(round(roster.clock() - seconds_of(pod.created)), 0),
            outlook="held" if key not in roster.jobs else _outlook(account, said),
            explanation=said or (account.summary if account else pod.invalid),
        )


def gangs_of(roster: Roster, namespace: str | None) -> Iterator[GangView]:
    for job in roster.jobs.values():
        pod, running = job.sample, list(job.running())
        if pod.gang and namespace in (None, pod.namespace) and (running or job.waiting):
            quorum = Quorum.of(job, roster.cluster)
            yield GangView(
                namespace=pod.namespace,
                name=pod.gang.name,
                queue=job.queue,
                state=state_of_gang(job, roster.cluster),
                minimum=quorum.members if quorum else None,
                placed=len(running),
                waiting=len(job.waiting),
                nodes=tuple(sorted({each.node or "" for each in running})),
            )


def queues_of(facts: Facts) -> Iterator[QueueView]:
    """What a queue uses can be told only by one who sees every pod and node."""
    roster, waiting = facts.roster, Counter[str]()
    for job in roster.jobs.values():
        waiting[job.queue] += len(job.waiting)
    can_count = facts.only is None and bool(roster.cluster.loads)
    for name, queue in sorted(roster.cluster.objects(Queue).items()):
        yield QueueView(
            name=name,
            parent=queue.parent,
            state=queue.state,
            weight=queue.weight,
            waiting=waiting[name],
            standings=roster.shares.describe(name).standings if can_count else None,
        )


def _outlook(account: Account | None, said: str | None) -> Outlook | None:
    if account is None:
        return None
    if account.outlook == "never":
        return "never"
    # The scheduler alone knows of the room that it keeps for others.
    return "fits" if account.outlook == "fits" and not said else "later"
