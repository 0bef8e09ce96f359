"""Makes and deletes workloads, as many users would, and forges their annotations."""

import asyncio
import itertools
import random
import time
from contextlib import suppress
from typing import NoReturn

from benchmarks._soak import workloads
from benchmarks._soak.auditor.api import PODS, NoAnswer
from benchmarks._soak.auditor.observer import ASSIGNMENT
from benchmarks._soak.stage import JOBS, Stage

MOST_PODS = 30
ARRIVAL_SECONDS = (0.2, 1.8)
LIFE_SECONDS = (2, 30)
FORGERY_SECONDS = (3, 12)
FORCED_SHARE = 0.2


class Traffic:
    def __init__(self, stage: Stage, seed: int) -> None:
        self._stage = stage
        self._dice = random.Random(f"{seed} traffic")
        self._forgers_dice = random.Random(f"{seed} forgeries")
        self._numbers = itertools.count()
        self._due: dict[str, float] = {}
        self._forced: set[str] = set()

    async def arrive(self) -> NoReturn:
        stage, dice = self._stage, self._dice
        while True:
            await asyncio.sleep(dice.uniform(*ARRIVAL_SECONDS))
            while stage.seen.pods is None or len(stage.seen.pods) >= MOST_PODS:
                await stage.next_round()
            manifests = workloads.draw(dice, next(self._numbers))
            name = manifests[0]["metadata"]["labels"][workloads.WORKLOAD_LABEL]
            self._due[name] = time.monotonic() + dice.uniform(*LIFE_SECONDS)
            if dice.random() < FORCED_SHARE:
                self._forced.add(name)
            await stage.create(manifests)

    async def forge(self) -> NoReturn:
        """The webhook refuses a changed assignment, unless it happens to be down."""
        stage, dice = self._stage, self._forgers_dice
        while True:
            await asyncio.sleep(dice.uniform(*FORGERY_SECONDS))
            pods = [pod for pod in stage.seen.all_pods() if pod.running]
            forgers = [pod for pod in pods if pod.order.forges]
            if not forgers or stage.auditor.doubts_about(
                (pod := dice.choice(forgers)).order.workload
            ):
                continue
            others = [chip for each in pods if each.node == pod.node for chip in each.assignment]
            marks = dice.choice((workloads.forged(pod.uid, others[:1]), {ASSIGNMENT: None}))
            with suppress(NoAnswer):
                change = {"metadata": {"annotations": marks}}
                await stage.api.call("PATCH", f"{PODS}/{pod.name}", change)
                stage.evidence.note(f"forged {pod.name}: {marks}")

    async def depart(self) -> NoReturn:
        """Deletes whatever is not wanted, for as long as it is seen: any write may be lost."""
        stage = self._stage
        while True:
            await stage.next_round()
            now = time.monotonic()
            over = {
                name
                for name, due in self._due.items()
                if due <= now and not stage.auditor.doubts_about(name)
            }
            stage.wanted -= over
            self._due = {name: due for name, due in self._due.items() if name not in over}
            present = {pod.order.workload for pod in stage.seen.all_pods() if not pod.terminating}
            with suppress(NoAnswer):
                for name in sorted(over | (present - stage.wanted)):
                    await self._delete(name)

    def end_all(self) -> None:
        self._due = dict.fromkeys(self._due, 0)

    async def _delete(self, name: str) -> None:
        api, query = self._stage.api, {"labelSelector": f"{workloads.WORKLOAD_LABEL}={name}"}
        if name.startswith("job"):
            await api.call("DELETE", JOBS, {"propagationPolicy": "Background"}, **query)
        is_forced = name in self._forced
        await api.call("DELETE", PODS, {"gracePeriodSeconds": 0} if is_forced else {}, **query)
        self._stage.evidence.note(f"deleted {name}{' by force' * is_forced}")
