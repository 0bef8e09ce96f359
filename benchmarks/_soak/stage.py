"""What the parts of a soak share: the sandbox, the scene, and the auditor that watches it."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from benchmarks._soak.auditor.api import NAMESPACE, PODS, Api, Json, NoAnswer
from benchmarks._soak.auditor.audit import Auditor
from benchmarks._soak.auditor.machines import Machine
from benchmarks._soak.auditor.observation import Observation, Scene
from benchmarks._soak.auditor.observer import Observer
from benchmarks._soak.auditor.verdicts import Rule, Verdict
from benchmarks._soak.evidence import Evidence
from benchmarks._soak.kubelets import Kubelets
from benchmarks._soak.workloads import NODES, WORKLOAD_LABEL
from kubexpu.native import native_path
from kubexpu.sandbox.layout import Layout

JOBS = f"/apis/batch/v1{NAMESPACE}/jobs"
ROUND_SECONDS = 0.5
STARTING_SECONDS = 15
"""What a component gets after a blow, or after the API server's return, before all is calm."""
LONGEST_WAIT_SECONDS = 180


class Stage:
    def __init__(self, api: Api, layout: Layout, evidence: Evidence) -> None:
        self.api = api
        self.layout = layout
        self.evidence = evidence
        self.cgroup = Path(layout.read_plan().cgroups[0])
        control = native_path("simcard/simcard-control")
        self.machines = {
            name: Machine(name, layout.node(name), self.cgroup / name, control) for name in NODES
        }
        self.wanted: set[str] = set()
        self.faults: set[tuple[str, int]] = set()
        self.blackout: str | None = None
        self.tally: dict[str, Counter[str]] = {"blows": Counter(), "faults": Counter()}
        self.auditor = Auditor()
        self.seen = Observation(0, Scene(), [], None)
        self.followers: list[Callable[[Observation], None]] = []
        self.observer = Observer(api, list(self.machines.values()), self._scene)
        self.kubelets = Kubelets(api, self._wait_for_kubelet)
        self._observed = asyncio.Condition()
        self._calm_from = 0.0

    async def watch(self) -> NoReturn:
        while True:
            self.seen = await self.observer.observe()
            if self.seen.pods is None:
                self.disturb()
            self.auditor.judge(self.seen)
            self.evidence.keep(self.seen, self.auditor.violations, self.observer.objects)
            for follower in self.followers:
                follower(self.seen)
            async with self._observed:
                self._observed.notify_all()
            await asyncio.sleep(ROUND_SECONDS)

    async def next_round(self) -> None:
        async with self._observed:
            await self._observed.wait()

    async def until(self, goal: str, obstacle: Callable[[Observation], object]) -> bool:
        """Waits for an observation without the obstacle. To wait in vain is a violation."""
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        await self.next_round()  # This one may have begun before the call.
        while True:
            await self.next_round()
            found = "the API server" if self.seen.pods is None else obstacle(self.seen)
            if not found or time.monotonic() > deadline:
                problem = f"after {LONGEST_WAIT_SECONDS} s, still waits for {found}"
                self.auditor.record(Verdict(Rule.SERVICE, goal, problem if found else None))
                self.evidence.note(f"{'not ' if found else ''}reached: {goal}")
                return not found

    async def create(self, manifests: list[Json]) -> bool:
        self.wanted.update(each["metadata"]["labels"][WORKLOAD_LABEL] for each in manifests)
        try:
            for manifest in manifests:
                await self.api.call("POST", JOBS if manifest["kind"] == "Job" else PODS, manifest)
        except NoAnswer as error:
            self.evidence.note(f"not created: {manifests[0]['metadata']['name']}: {error}")
            return False
        self.evidence.note(f"created {manifests[0]['metadata']['name']}")
        return True

    def disturb(self) -> None:
        self._calm_from = time.monotonic() + STARTING_SECONDS

    def _wait_for_kubelet(self, node: str) -> None:
        self.evidence.note(f"kubelet of {node} does not watch its pods yet")
        self.disturb()

    def _scene(self) -> Scene:
        calm = time.monotonic() >= self._calm_from and not self.blackout
        return Scene(frozenset(self.wanted), frozenset(self.faults), calm, self.blackout)
