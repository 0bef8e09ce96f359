"""Puts the parts of this package together for the agent."""

import asyncio
import time
from collections.abc import Callable, Collection
from typing import NoReturn

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.health.evictions import Evictions
from kubexpu.agent.health.holds import Holds, all_fell_silent
from kubexpu.agent.health.idleness import Idleness
from kubexpu.agent.health.notices import Notices
from kubexpu.agent.health.occupancy import Occupancy
from kubexpu.agent.health.policy import read_policy
from kubexpu.agent.health.processes import Census
from kubexpu.agent.health.resets import Resets
from kubexpu.agent.health.tenure import Tenure, start_afresh
from kubexpu.agent.health.watch import ChipWatch
from kubexpu.agent.health.withdrawal import Withdrawal
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.publisher import NodePublisher
from kubexpu.agent.settings import Settings
from kubexpu.kube.api import Api, Json
from kubexpu.kube.cordons import Cordons, read_cordons
from kubexpu.kube.mirror import Mirror
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Fault
from kubexpu.vendors.driver import Driver
from kubexpu.vendors.faults import HUNG, LOST, Diagnosis

SWEEP_SECONDS = 2
SILENCE_SECONDS = 10
COMPANY_SECONDS = 2
"""For the other chips to fall silent too, if the cause is their driver or their server."""


class Health:
    def __init__(
        self,
        api: Api,
        tasks: asyncio.TaskGroup,
        settings: Settings,
        cards: NodeCards,
        ledger: Ledger,
        pods: Mirror[LocalPod],
        publisher: NodePublisher,
        notices: Notices,
        being_cut: Collection[str],
        heirs: Callable[[Chip], Collection[str]],
    ) -> None:
        self._tasks = tasks
        self._settings = settings
        self._cards = cards
        self._pods = pods
        self._node = publisher.node
        self.notices = notices
        self.fault_counts = self.notices.counts
        self.census = Census()
        self._policy = settings.health
        self._problems: list[str] = []
        self._pardons: dict[str, str] = {}
        self._watches: dict[str, ChipWatch] = {}
        self._holds = Holds(cards, settings.state_dir / "holds.json")
        self._withdrawal = Withdrawal(self._holds, publisher)
        self._evictions = Evictions(api, cards, ledger, pods.items, self.notices)
        self._occupancy = Occupancy(self.census, ledger, pods, self._holds, notices, heirs)
        idleness = Idleness(
            cards, ledger, pods, self.census, lambda: publisher.published().partitions, being_cut
        )
        tries = settings.state_dir / "resets.json"
        self._resets = Resets(
            cards, self._watches, self._holds, self._withdrawal, idleness, self.notices, tries
        )

    @property
    def diagnoses(self) -> dict[str, list[Diagnosis]]:
        """By UUID."""
        return {uuid: watch.diagnoses for uuid, watch in self._watches.items()}

    async def run(self, tenure: Tenure) -> None:
        await asyncio.gather(self._renew(tenure), self._evict(), self._reset(tenure))

    async def watch(self, driver: Driver, chip: Chip) -> None:
        directory = self._settings.state_dir / "faults"
        self._watches[chip.uuid] = watch = ChipWatch(
            driver, chip, self._cards, self.notices, directory, self.census, self._on_outage
        )
        await asyncio.gather(self._occupancy.follow(chip, self._policy.tolerated), watch.run())

    def on_node(self, metadata: Json) -> None:
        self._policy, problems = read_policy(self._settings.health, metadata.get("labels", {}))
        notices = [("BadLabel", problem) for problem in problems]
        try:
            self._obey(read_cordons(metadata))
        except ValueError as error:
            notices.append(("BadCordons", f"The cordons stay as they were, since {error}"))
        for reason, problem in notices:
            if problem not in self._problems:
                self.notices.warn(reason, problem)
        self._problems = [problem for _, problem in notices]

    def _obey(self, cordons: Cordons) -> None:
        pardons = dict(cordons.pardons.items() - self._pardons.items())
        self._pardons = cordons.pardons
        for chip in self._cards.chips.values():
            if chip.uuid in pardons and (watch := self._watches.get(chip.uuid)):
                watch.pardon()
            was_cordoned = chip.uuid in self._holds.cordons
            if hold := cordons.hold_on(chip.uuid):
                if not was_cordoned:
                    news = f"is {hold}. It takes no new pod; those on it stay."
                    self.notices.tell(chip, "ChipCordoned", news, warning=False)
            elif was_cordoned or (chip.uuid in pardons and self._holds.is_set_aside(chip)):
                self.notices.tell(chip, "ChipUncordoned", "is uncordoned.", warning=False)
        self._holds.obey(Cordons(reasons=cordons.reasons, pardons=pardons))

    def _on_outage(self, chip: Chip, fault: Fault) -> None:
        async def count() -> None:
            if fault.code in (LOST, HUNG):
                await asyncio.sleep(COMPANY_SECONDS)
                if all_fell_silent(self._cards, chip):
                    return
            await self._node.synced.wait()  # Its labels have a say.
            if reason := self._holds.count_outage(chip, fault, self._policy, time.time()):
                remedy = f"kubexpu uncordon {self._settings.node} {chip.index}"
                news = f"is quarantined after {reason}. Have it checked, then run `{remedy}`."
                self.notices.tell(chip, "ChipQuarantined", news)

        self._tasks.create_task(count())

    async def _evict(self) -> NoReturn:
        await self._pods.synced.wait()
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            if self._policy.evicts:
                await self._evictions.sweep()

    async def _reset(self, tenure: Tenure) -> NoReturn:
        await self._cards.examined.wait()
        if tenure.reset_failure:
            self.notices.warn("ChipResetFailed", tenure.reset_failure)
        for uuid in self._watches.keys() & tenure.was_reset:
            self._watches[uuid].resume(was_reset=True)
        await self._pods.synced.wait()
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            await self._resets.sweep(allowed=self._policy.resets)

    async def _renew(self, tenure: Tenure) -> NoReturn:
        for shortfall in tenure.shortfalls():
            self.notices.warn("ChipsMissing", shortfall)
        why = await tenure.ending(self._silent)
        chips = list(self._cards.chips.values())
        # Kubelet fails a pod for good that arrives while its plugin is away.
        async with self._withdrawal.of(chips, "while the agent restarts"):
            self.notices.inform("AgentRestarting", f"The agent starts afresh {why}.")
            await self.notices.flush()
            start_afresh()

    def _silent(self) -> list[str]:
        long_ago = time.monotonic() - SILENCE_SECONDS
        return [
            uuid
            for uuid, watch in self._watches.items()
            if watch.silent_since and watch.silent_since < long_ago
        ]
