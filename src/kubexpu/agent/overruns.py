"""Checks tenants from outside, by the driver's own figures, since the limiter can be avoided."""

import asyncio
import logging
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import NoReturn

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.health.processes import Census, Process, read_processes
from kubexpu.agent.ledger import Ledger
from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.events import Events
from kubexpu.kube.pod_writes import evict_pod
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Pod
from kubexpu.model.units import MIB, format_mib
from kubexpu.vendors.driver import Driver, DriverError
from kubexpu.vendors.patience import in_background

CHECK_SECONDS = 3
ROUNDS_TO_CONVICT = 2
"""The limiter itself passes a limit for a moment when it measures a context."""

log = logging.getLogger(__name__)


class OverrunWatch:
    def __init__(
        self,
        api: Api,
        events: Events,
        cards: NodeCards,
        ledger: Ledger,
        pods: Mapping[str, LocalPod],
    ) -> None:
        self._api = api
        self._events = events
        self._cards = cards
        self._ledger = ledger
        self._pods = pods

    async def run(self, driver: Driver, chip: Chip, census: Census | None = None) -> NoReturn:
        """One for each chip, so that a call that hangs stops no other. With a census that somebody
        else keeps up, it asks the driver nothing."""
        rounds_over: dict[str, int] = {}
        while True:
            held: Counter[str | None] = Counter()
            for process in await (census.next(chip) if census else _poll(driver, chip)):
                held[process.reference] += process.memory_bytes
            tenants = self._tenants(chip) if held else {}
            rounds_over = {
                reference: rounds_over.get(reference, 0) + 1
                for reference, (*_, limit_mib) in tenants.items()
                if held[reference] > limit_mib * MIB
            }
            for reference, rounds in rounds_over.items():
                pod, container, limit_mib = tenants[reference]
                if rounds == ROUNDS_TO_CONVICT:
                    message = (
                        f"Container {container} holds {format_mib(-(-held[reference] // MIB))} on "
                        f"{chip.id}, past its limit of {format_mib(limit_mib)}. It takes memory "
                        "in a way that the limiter does not see; ask for more, or for a whole card."
                    )
                    await self._events.on_pod(pod, "OverMemoryLimit", message)
                if rounds >= ROUNDS_TO_CONVICT and self._cards.sharing.evicts:
                    await self._evict(pod)

    def _tenants(self, chip: Chip) -> dict[str, tuple[Pod, str, int]]:
        """Pod, container and limit in MiB, by claim."""
        return {
            container.reference: (self._pods[uid].pod, name, limit.memory_mib)
            for uid, grant in self._ledger.grants.items()
            if chip.id in grant.booking and uid in self._pods
            for name, container in grant.containers.items()
            for limit in container.limits
            if limit.uuid == chip.uuid
        }

    async def _evict(self, pod: Pod) -> None:
        if pod.held_back:
            return
        try:
            await evict_pod(self._api, pod)
        except ApiError as error:  # A disruption budget, perhaps. The next round tries again.
            log.warning("evicting %s: %s", pod, error)
        else:
            await self._events.on_pod(pod, "Evicted", "Evicted for passing its card memory limit.")


async def _poll(driver: Driver, chip: Chip) -> tuple[Process, ...]:
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        try:
            return await asyncio.wrap_future(
                in_background(partial(read_processes, driver, chip, ()))
            )
        except DriverError as error:
            log.debug("reading the processes on %s: %s", chip.id, error)
