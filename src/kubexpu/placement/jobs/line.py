"""The order in which waiting jobs are tried, and when those that failed are tried again."""

import enum
import heapq
import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from kubexpu.placement.jobs.job import Job, Order

REST_SECONDS = 0.002
"""After a retry, for each pod that it tried. It keeps retries to a small part of the time."""


class Cure(enum.IntEnum):
    """What a job that failed is waiting for. Whatever stirs one of these stirs the later ones."""

    NODES = 0
    """A change to a node, or to an object such as a queue."""
    ROOM = 1
    """That, or the end of a pod."""
    NEIGHBOURS = 2
    """Any change to the pods on any node."""


class _Ticket(NamedTuple):
    """It is void once its job has been given another."""

    order: Order
    number: int
    job: Job


Bench = tuple[Cure, Hashable]


class Line:
    """It goes in rounds, so jobs that keep failing starve no others. In a round the queues take
    turns, and within a queue jobs go by priority and then age.

    Failed jobs that ask for the same sit on one bench. Only its first is tried again, and the next
    if that one then leaves.
    """

    def __init__(self, queue_order: Callable[[str], Any]) -> None:
        self._queue_order = queue_order
        self._numbers = itertools.count()
        self._tickets: dict[str, _Ticket] = {}
        self._round: dict[str, list[_Ticket]] = {}
        self._next: list[_Ticket] = []
        self._benches: dict[Bench, list[_Ticket]] = {}
        self._bench_of: dict[str, Bench] = {}
        """For the jobs that are being tried on behalf of their bench."""
        self._stirred: set[Cure] = set()
        self._rest_until = dict.fromkeys(Cure, -math.inf)
        self._later: list[tuple[float, _Ticket]] = []
        self._parked: set[str] = set()
        self._untried: set[str] = set()
        self._last_start: dict[str, int] = {}
        self._hopeful: list[Job] | None = None
        self.on_work: Callable[[], None] = lambda: None

    def add(self, job: Job, *, at: float | None = None) -> None:
        ticket = self._issue(job)
        if at is None:
            self._next.append(ticket)
            self._untried.add(job.key)
        else:
            heapq.heappush(self._later, (at, ticket))
        self.on_work()

    def park(self, job: Job, cure: Cure, likeness: Hashable) -> None:
        if self._bench_of.get(job.key) == (cure, likeness):
            del self._bench_of[job.key]
        ticket = self._issue(job)
        bench = self._benches.setdefault((cure, likeness), [])
        heapq.heappush(bench, ticket)
        if len(bench) > 2 * len(self._tickets):  # Void ones pile up behind a job that stays.
            bench[:] = sorted(filter(self._is_valid, bench))
        self._parked.add(job.key)
        self._hopeful = None

    def remove(self, job: Job) -> None:
        self._tickets.pop(job.key, None)
        self._untried.discard(job.key)
        if bench := self._bench_of.pop(job.key, None):
            self._hopeful = None
            self._call_first(bench)
        if job.key in self._parked:
            self._parked.remove(job.key)
            self._hopeful = None

    def note_start(self, job: Job) -> None:
        """Among queues that stand alike, its queue now goes last."""
        self._last_start[job.queue] = next(self._numbers)

    def stir(self, cure: Cure) -> None:
        if self._benches:
            self._stirred.update(each for each in Cure if each >= cure)
            self.on_work()

    def take(self, now: float) -> Job | None:
        """The caller must then park, add or remove the job."""
        if not (job := self._take_from_round()):
            self._start_round(now)
            job = self._take_from_round()
        return job

    def is_untried(self, job: Job) -> bool:
        """Since it was last added for at once."""
        return job.key in self._untried

    def next_time(self) -> float:
        """When `take` may have a job again, if nothing changes."""
        rests = (self._rest_until[cure] for cure in self._stirred)
        return min((*rests, *(time for time, _ in self._later[:1])), default=math.inf)

    def hopeful(self) -> list[Job]:
        """In order, the first of each bench that waits for other pods to end, be it seated there
        or about to be tried."""
        if self._hopeful is None:
            firsts = (self._first(bench) for bench in list(self._benches) if bench[0] > Cure.NODES)
            called = (key for key, bench in self._bench_of.items() if bench[0] > Cure.NODES)
            tickets = (*filter(None, firsts), *map(self._tickets.__getitem__, called))
            self._hopeful = [ticket.job for ticket in sorted(tickets)]
        return self._hopeful

    def _issue(self, job: Job) -> _Ticket:
        self.remove(job)
        ticket = self._tickets[job.key] = _Ticket(job.order, next(self._numbers), job)
        return ticket

    def _is_valid(self, ticket: _Ticket) -> bool:
        return self._tickets.get(ticket.job.key) is ticket

    def _take_from_round(self) -> Job | None:
        while self._round:
            queues = self._round
            queue = min(queues, key=self._turn) if len(queues) > 1 else next(iter(queues))
            ticket = heapq.heappop(queues[queue])
            if not queues[queue]:
                del queues[queue]
            if self._is_valid(ticket):
                return ticket.job
        return None

    def _turn(self, queue: str) -> tuple[Any, int, Order]:
        return (
            self._queue_order(queue),
            self._last_start.get(queue, -1),
            self._round[queue][0].order,
        )

    def _start_round(self, now: float) -> None:
        while self._later and self._later[0][0] <= now:
            self._next.append(heapq.heappop(self._later)[1])
        for ticket in filter(self._is_valid, self._next):
            heapq.heappush(self._round.setdefault(ticket.job.queue, []), ticket)
        self._next = []
        for cure in [cure for cure in self._stirred if self._rest_until[cure] <= now]:
            self._stirred.remove(cure)
            benches = [bench for bench in self._benches if bench[0] is cure]
            pods = sum(len(job.waiting) for job in filter(None, map(self._call_first, benches)))
            self._rest_until[cure] = now + pods * REST_SECONDS

    def _call_first(self, bench: Bench) -> Job | None:
        if not (ticket := self._first(bench)):
            return None
        heapq.heappop(self._benches[bench])
        self._parked.remove(ticket.job.key)
        self._bench_of[ticket.job.key] = bench
        heapq.heappush(self._round.setdefault(ticket.job.queue, []), ticket)
        self._hopeful = None
        return ticket.job

    def _first(self, bench: Bench) -> _Ticket | None:
        tickets = self._benches.get(bench, [])
        while tickets and not self._is_valid(tickets[0]):
            heapq.heappop(tickets)
        if not tickets:
            self._benches.pop(bench, None)
        return tickets[0] if tickets else None
