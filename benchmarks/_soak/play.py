"""The course of a soak: acts of traffic and havoc, each with a rest after it, and a finale."""

import asyncio
import json
import random
import time
from collections.abc import Collection
from subprocess import CalledProcessError

from benchmarks._soak import plant, vitals, workloads
from benchmarks._soak.auditor.api import Json, NoAnswer
from benchmarks._soak.auditor.audit import Auditor, Violation
from benchmarks._soak.auditor.observation import Observation
from benchmarks._soak.auditor.verdicts import Rule, Verdict
from benchmarks._soak.components import SCHEDULER, Component
from benchmarks._soak.havoc import Havoc
from benchmarks._soak.report import Census, Report, coverage
from benchmarks._soak.stage import LONGEST_WAIT_SECONDS, Stage
from benchmarks._soak.traffic import Traffic
from benchmarks._soak.workloads import HARD, MIG_INSTANCES, NODES, NVIDIA

MOST_ACTS = 6
SHORTEST_ACT_MINUTES = 1
STORM_SECONDS = 65
"""About. None is begun with less of its act left, except the act's first."""
LULL_SECONDS = 20


class Play:
    def __init__(self, stage: Stage, seed: int, minutes: float) -> None:
        self._stage = stage
        self._seed = seed
        self._seconds = minutes * 60
        self._acts = max(1, min(MOST_ACTS, int(minutes / SHORTEST_ACT_MINUTES)))
        self._mortal_acts = max(1, self._acts // 3)
        """In these nobody is spared. The next warms up those who are, and gives the baseline."""
        self._spared = (SCHEDULER, Component(random.Random(seed).choice(NODES), "agent"))
        self._traffic, self._havoc = Traffic(stage, seed), Havoc(stage, seed)
        self._rests: list[dict[str, vitals.Vitals]] = []
        self._census = Census()
        stage.followers.append(self._census)

    async def run(self) -> Report:
        stage = self._stage
        async with asyncio.TaskGroup() as tasks:
            watchers = (stage.watch, stage.observer.follow_bindings, stage.kubelets.run)
            jobs = (*watchers, self._traffic.depart)
            always = [tasks.create_task(job()) for job in jobs]
            await self._prepare()
            start = time.monotonic()
            for act in range(1, self._acts + 1):
                stage.evidence.note(f"act {act} of {self._acts}", aloud=True)
                spared = self._spared if act > self._mortal_acts else ()
                await self._act(start + self._seconds * act / self._acts, spared)
                await self._rest(f"rest {act}")
            minutes = (time.monotonic() - start) / 60
            await self._finale()
            auditor, planted = stage.auditor, await self._plant()
            for task in always:
                task.cancel()
        return self._report(minutes, auditor, planted)

    async def _prepare(self) -> None:
        stage = self._stage
        layout = [{"devices": [7], "mig-enabled": True, "mig-devices": MIG_INSTANCES}]
        text = json.dumps({"version": "v1", "mig-configs": {"soak": layout}})
        layouts = {"metadata": {"name": "kubexpu-mig-layouts"}, "data": {"config.yaml": text}}
        await stage.api.call("POST", "/api/v1/namespaces/kubexpu/configmaps", layouts)
        labels = {
            HARD: {"kubexpu.io/split-mode": "hard"},
            NVIDIA: {"nvidia.com/mig.config": "soak"},
        }
        for node, own in labels.items():
            await stage.api.call("PATCH", f"/api/v1/nodes/{node}", {"metadata": {"labels": own}})
        await stage.until(
            "the MIG layout",
            lambda seen: len(seen.nodes[-1].chips[-1].partitions) < sum(MIG_INSTANCES.values()),
        )
        await self._start("the keepers run", workloads.keepers())

    async def _act(self, end: float, spared: Collection[Component]) -> None:
        over = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            users = [
                tasks.create_task(job()) for job in (self._traffic.arrive, self._traffic.forge)
            ]
            tasks.create_task(self._havoc.sicken(over))
            await self._havoc.storm(spared)
            while end - time.monotonic() > LULL_SECONDS + STORM_SECONDS:
                await asyncio.sleep(LULL_SECONDS)
                await self._havoc.storm(spared)
            await asyncio.sleep(end - time.monotonic())
            over.set()
            for task in users:
                task.cancel()

    async def _rest(self, name: str) -> None:
        """With only the keepers left, each rest finds the services in the same state."""
        stage = self._stage
        self._traffic.end_all()
        await stage.until(name, lambda seen: self._unsettled(seen, "keeper"))
        readings = {str(each): await self._measure(each) for each in vitals.SERVICES}
        self._rests.append({service: each for service, each in readings.items() if each})
        stage.evidence.save("vitals.json", self._rests)

    async def _measure(self, service: Component) -> vitals.Vitals | None:
        """On a busy machine, one that was killed last may still be starting."""
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while True:
            try:
                return await asyncio.to_thread(vitals.measure, self._stage, service)
            except (OSError, CalledProcessError) as error:
                if time.monotonic() > deadline:
                    problem = f"cannot be measured: {getattr(error, 'stderr', None) or error}"
                    self._stage.auditor.record(Verdict(Rule.SERVICE, str(service), problem))
                    return None
            await asyncio.sleep(1)

    async def _finale(self) -> None:
        stage = self._stage
        stage.evidence.note("finale", aloud=True)
        stage.wanted.clear()
        await stage.until("all is cleared away", self._unsettled)
        await self._start("every chip can be had", workloads.full_house())
        verdicts = list(vitals.crashes(stage.layout.logs))
        if (baseline := self._baseline()) is not None:
            spared = list(map(str, self._spared))
            verdicts += vitals.flatness(self._rests[baseline], self._rests[-1], spared)
        for verdict in verdicts:
            stage.auditor.record(verdict)
        await stage.next_round()

    async def _plant(self) -> list[Violation]:
        """Before a second auditor, whose findings do not count against the run."""
        stage = self._stage
        stage.followers.clear()
        stage.evidence.note("planting a double booking", aloud=True)
        stage.auditor = auditor = Auditor()
        stage.evidence.expects_violations = True
        try:
            await plant.plant_double_booking(stage)
        except NoAnswer as error:
            stage.evidence.note(f"not planted: {error}", aloud=True)
            return []
        await stage.until(
            "the planted booking is caught",
            lambda _: set(plant.EXPECTED) - {each.rule for each in auditor.violations},
        )
        firsts = {each.rule: each for each in reversed(auditor.violations)}
        return [firsts[rule] for rule in plant.EXPECTED if rule in firsts]

    async def _start(self, goal: str, manifests: list[Json]) -> None:
        await self._stage.create(manifests)
        names = {each["metadata"]["name"] for each in manifests}

        def missing(seen: Observation) -> list[str]:
            told = {pod.name: pod.told for pod in seen.all_pods()}
            running = {pod.name for pod in seen.all_pods() if pod.running}
            return [f"{name} ({told.get(name)})" for name in sorted(names - running)]

        await self._stage.until(goal, missing)

    def _unsettled(self, seen: Observation, *staying: str) -> list[str]:
        pods = [pod.name for pod in seen.all_pods() if not pod.name.startswith(staying)]
        doubts = [subject for _, subject in self._stage.auditor.doubts]
        return pods + doubts + ["calm"] * (not seen.scene.calm)

    def _baseline(self) -> int | None:
        return self._mortal_acts if self._acts > self._mortal_acts + 1 else None

    def _report(self, minutes: float, auditor: Auditor, planted: list[Violation]) -> Report:
        return Report(
            seed=self._seed,
            minutes=round(minutes, 1),
            pods_run=self._census.ran(),
            pods=self._census.fates(),
            blows=dict(sorted(self._stage.tally["blows"].items())),
            faults=dict(sorted(self._stage.tally["faults"].items())),
            rules=coverage(auditor),
            rests=[{name: each.figures() for name, each in rest.items()} for rest in self._rests],
            baseline_rest=self._baseline(),
            spared=list(map(str, self._spared)),
            violations=auditor.violations,
            planted_caught=planted,
            planted_missed=sorted(set(plant.EXPECTED) - {each.rule for each in planted}),
            evidence=str(self._stage.evidence.directory),
        )
