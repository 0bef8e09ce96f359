"""Writes Queues' status: the part of Volcano's scheduler, and of its controller if it is absent."""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus

from kubexpu.kube.api import ApiError, Json, unless_missing
from kubexpu.kube.custom import Misshapen
from kubexpu.kube.gangs import VOLCANO_API
from kubexpu.kube.keys import VOLCANO_SCHEDULER
from kubexpu.kube.mirror import Mirror
from kubexpu.kube.queues import QUEUES, read_queue
from kubexpu.model.gangs import DEFAULT_QUEUE
from kubexpu.model.groups import VolcanoGroup
from kubexpu.model.meters import Amount
from kubexpu.model.quantity import InvalidQuantity, parse_quantity
from kubexpu.model.queues import OPEN, ROOT_QUEUE
from kubexpu.scheduler.term import Term

INTERVAL_SECONDS = 1
CONTROLLER_SECONDS = 60
VOLCANO_JOBS = "/apis/batch.volcano.sh/v1alpha1"
"""Volcano installs its Job together with the controller that also looks after queues."""
PHASES = ("pending", "inqueue", "running", "unknown", "completed")

log = logging.getLogger(__name__)


class QueueStatus:
    def __init__(self, term: Term) -> None:
        self._term = term
        self._api, self._cluster = term.api, term.roster.cluster
        self._queues = Mirror(term.api, QUEUES, _name_and_content, lambda *_: None, optional=True)
        self._controller = -math.inf, False
        self._counts: tuple[int, Counter[tuple[str | None, str]]] = 0, Counter()

    async def run(self) -> None:
        if VOLCANO_SCHEDULER not in self._term.roster.terms.schedulers:
            return  # Volcano's own scheduler may be writing it.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queues.run())
            await self._queues.synced.wait()
            while True:
                await self._make_standard_queues()
                for item in [item for _, item in self._queues.items.values() if item]:
                    await self._write(item)
                    await asyncio.sleep(0)
                await asyncio.sleep(INTERVAL_SECONDS)

    async def _make_standard_queues(self) -> None:
        """Volcano's webhook and controller need them as objects, and its scheduler made them."""
        names = {name for name, _ in self._queues.items.values()}
        for name in (ROOT_QUEUE, DEFAULT_QUEUE):
            with _logging_failure(f"making queue {name}"):
                if name not in names and await self._has_controller():
                    body = {
                        "apiVersion": VOLCANO_API,
                        "kind": "Queue",
                        "metadata": {"name": name},
                        "spec": {"weight": 1},
                    }
                    await self._term.writer.politely(partial(self._api.create, QUEUES, body))

    async def _write(self, item: Json) -> None:
        metadata, status = item["metadata"], item.get("status") or {}
        name = metadata["name"]
        with _logging_failure(f"writing the status of queue {name}"):
            change = {} if await self._has_controller() else self._controllers_part(name, status)
            allocated = _changes(status.get("allocated") or {}, self._allocated(name))
            if allocated or change:
                body = {
                    # Or an operator's `Closed` could be overwritten.
                    "metadata": {"resourceVersion": metadata["resourceVersion"]},
                    # Some releases of Volcano's definition require `allocated`, even if empty.
                    "status": {**change, "allocated": allocated},
                }
                path = f"{QUEUES}/{name}/status"
                await self._term.writer.politely(partial(self._api.merge, path, body))

    def _allocated(self, name: str) -> dict[str, str]:
        amounts = self._term.roster.shares.allocated(name)
        return {resource: _quantity(resource, amount) for resource, amount in amounts.items()}

    def _controllers_part(self, name: str, status: Json) -> Json:
        if self._counts[0] != (edition := self._cluster.edition(VolcanoGroup)):
            groups = self._cluster.objects(VolcanoGroup).values()
            phases = ((each.queue, each.phase.lower() or "pending") for each in groups)
            self._counts = edition, Counter(phases)
        counts = {phase: self._counts[1][name, phase] for phase in PHASES}
        change: Json = {phase: n for phase, n in counts.items() if n != status.get(phase, 0)}
        return change if status.get("state") else change | {"state": OPEN}

    async def _has_controller(self) -> bool:
        now = asyncio.get_running_loop().time()
        if now - self._controller[0] > CONTROLLER_SECONDS:
            self._controller = now, await unless_missing(self._api.get(VOLCANO_JOBS)) is not None
        return self._controller[1]


def _name_and_content(item: Json) -> tuple[str, Json | None]:
    """One that cannot be read is left alone, and is not made again either."""
    try:
        read_queue(item)
    except Misshapen:
        return item["metadata"]["name"], None
    return item["metadata"]["name"], item


@contextmanager
def _logging_failure(doing: str) -> Iterator[None]:
    """The next round tries again."""
    try:
        yield
    except ApiError as error:
        if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            log.warning("%s: %s", doing, error)


def _quantity(resource: str, amount: Amount) -> str:
    thousandths = math.ceil(amount if resource == "cpu" else amount * 1000)
    return f"{thousandths}m" if thousandths % 1000 else str(thousandths // 1000)


def _changes(written: Json, wanted: Mapping[str, str]) -> Json:
    """By value, because other clients respell what they write back."""

    def is_current(name: str) -> bool:
        with suppress(InvalidQuantity):
            return parse_quantity(written.get(name)) == parse_quantity(wanted.get(name))
        return False

    return {name: wanted.get(name) for name in {*written, *wanted} if not is_current(name)}
