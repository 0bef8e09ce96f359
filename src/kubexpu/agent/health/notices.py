"""Tells the node, and the pods on a chip, what has happened to it."""

import asyncio
import logging
from collections import Counter
from collections.abc import Coroutine
from typing import Any

from kubexpu.agent.grants import LocalPod
from kubexpu.agent.ledger import Ledger
from kubexpu.kube.events import Events
from kubexpu.kube.mirror import Mirror
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Pod
from kubexpu.vendors.faults import Diagnosis, Effect

_HEADLINES = {
    Effect.OUTAGE: ("ChipFault", "is out of service:"),
    Effect.NETWORK: ("ChipNetworkFault", "cannot reach other nodes:"),
    Effect.WARNING: ("ChipWarning", "stays in service, but reports"),
    Effect.APPLICATION: ("ApplicationFault", "is sound, but a program on it caused"),
}

FLUSH_SECONDS = 3

log = logging.getLogger(__name__)


class Notices:
    """Only `flush` waits for the API server."""

    def __init__(
        self,
        tasks: asyncio.TaskGroup,
        events: Events,
        node: str,
        ledger: Ledger,
        pods: Mirror[LocalPod],
    ) -> None:
        self._tasks = tasks
        self._events = events
        self._node = node
        self._ledger = ledger
        self._pods = pods
        self._sending: set[asyncio.Task[None]] = set()
        self.counts: Counter[tuple[str, str, Effect]] = Counter()
        """How often each chip, by UUID, has been diagnosed with each code; the latest last."""

    def warn(self, reason: str, problem: str) -> None:
        log.warning("%s", problem)
        self._send(self._events.on_node(self._node, reason, problem))

    def diagnosed(self, chip: Chip, diagnosis: Diagnosis) -> None:
        key = chip.uuid, diagnosis.code, diagnosis.effect
        self.counts[key] = self.counts.pop(key, 0) + 1
        reason, headline = _HEADLINES[diagnosis.effect]
        advice = diagnosis.advice.removesuffix(".")
        news = f"{headline} {diagnosis.code} ({diagnosis.meaning}). {advice}."
        for_pods = ""
        if diagnosis.effect is Effect.OUTAGE:
            for_pods = " Delete this pod to have its work placed on another chip."
        self.tell(chip, reason, news, for_pods)

    def recovered(self, chip: Chip, what: str) -> None:
        self.tell(chip, "ChipRecovered", f"{what}.", warning=False)

    def tell(
        self, chip: Chip, reason: str, news: str, for_pods: str = "", *, warning: bool = True
    ) -> None:
        """`news` goes on from the chip's name."""
        self._send(self._tell(chip, reason, news, for_pods, warning=warning))

    def warn_pod(self, pod: Pod, reason: str, message: str) -> None:
        self._send(self._events.on_pod(pod, reason, message))

    def inform(self, reason: str, message: str) -> None:
        log.info("%s", message)
        self._send(self._events.on_node(self._node, reason, message, warning=False))

    async def flush(self) -> None:
        if self._sending:
            await asyncio.wait(self._sending, timeout=FLUSH_SECONDS)

    def _send(self, sending: Coroutine[Any, Any, None]) -> None:
        self._sending.add(task := self._tasks.create_task(sending))
        task.add_done_callback(self._sending.discard)

    async def _tell(
        self, chip: Chip, reason: str, news: str, for_pods: str, *, warning: bool
    ) -> None:
        message = f"Chip {chip.index} ({chip.id}) {news}"
        log.log(logging.WARNING if warning else logging.INFO, "%s", message)
        holders = [uid for uid, grant in self._ledger.grants.items() if chip.id in grant.booking]
        await self._pods.synced.wait()
        pods = [local.pod for uid in holders if (local := self._pods.items.get(uid))]
        listed = f" Pods on it: {', '.join(map(str, pods))}." if pods else ""
        await asyncio.gather(
            self._events.on_node(self._node, reason, message + listed, warning=warning),
            *(
                self._events.on_pod(pod, reason, message + for_pods, warning=warning)
                for pod in pods
            ),
        )
