"""Kills components and makes chips sick, at seeded random moments."""

import asyncio
import itertools
import random
import signal
import time
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from benchmarks._soak import workloads
from benchmarks._soak.auditor.upkeep import chip_subject
from benchmarks._soak.auditor.verdicts import Rule, Verdict
from benchmarks._soak.components import HUB, ON_HUB, ON_NODES, SCHEDULER, Component
from benchmarks._soak.stage import LONGEST_WAIT_SECONDS, Stage
from benchmarks._soak.workloads import NODES, NVIDIA

BLOW_SECONDS = (1, 9)
FREEZE_SECONDS = 9
"""Enough to lose the lease."""
BLACKOUT_SECONDS = 120
FAULT_SECONDS = (3, 15)
CODES = {"ascend": ("80E01801", "80E18402", "lost", "hang"), "nvidia": ("48", "lost", "hang")}


class Havoc:
    def __init__(self, stage: Stage, seed: int) -> None:
        self._stage = stage
        self._dice = random.Random(f"{seed} blows")
        self._faults_dice = random.Random(f"{seed} faults")
        self._blackouts = itertools.count()

    async def storm(self, spared: Collection[Component]) -> None:
        """Strikes every kind of component, and two agents, in a random order."""
        dice = self._dice
        agents = [each for node in NODES if (each := Component(node, "agent")) not in spared]
        victims = [
            *(Component(HUB, name) for name in ON_HUB),
            *(Component(dice.choice(NODES), name) for name in ON_NODES if name != "agent"),
            *dice.sample(agents, 2),
        ]
        blows: list[Callable[[], Awaitable[None]]] = [
            partial(self._freeze if each in spared else self._kill, each) for each in victims
        ]
        blows.append(partial(self._black_out, dice.choice(agents)))
        for blow in dice.sample(blows, len(blows)):
            await asyncio.sleep(dice.uniform(*BLOW_SECONDS))
            await blow()

    async def sicken(self, over: asyncio.Event) -> None:
        """Returns once `over` is set and every chip is healed."""
        dice = self._faults_dice
        async with asyncio.TaskGroup() as tasks:
            while not over.is_set():
                node, index = dice.choice(NODES), dice.randrange(8)
                code = dice.choice(CODES["nvidia" if node == NVIDIA else "ascend"])
                tasks.create_task(self._fault(node, index, code, dice.uniform(*FAULT_SECONDS)))
                await asyncio.sleep(dice.uniform(*FAULT_SECONDS))

    async def _fault(self, node: str, index: int, code: str, seconds: float) -> None:
        stage = self._stage
        if (node, index) in stage.faults:
            return
        if stage.auditor.doubts_about(chip_subject(node, index, is_sick=False)):
            return
        stage.faults.add((node, index))
        stage.machines[node].control("fault", str(index), code)
        stage.evidence.note(f"raised {code} on {node} chip {index}")
        await asyncio.sleep(seconds)
        subject = chip_subject(node, index, is_sick=True)
        await stage.until(f"{subject}, is judged", lambda _: stage.auditor.doubts_about(subject))
        stage.machines[node].control("fault", str(index), "clear")
        stage.faults.remove((node, index))
        stage.evidence.note(f"healed {node} chip {index}")
        stage.tally["faults"][code] += 1

    async def _kill(self, victim: Component) -> None:
        await self._signal(victim, signal.SIGKILL)
        if victim.name in ("etcd", "kube-apiserver"):
            self._stage.kubelets.cut_off()
        self._stage.tally["blows"][victim.name] += 1

    async def _freeze(self, victim: Component) -> None:
        await self._signal(victim, signal.SIGSTOP)
        await asyncio.sleep(FREEZE_SECONDS)
        await self._signal(victim, signal.SIGCONT)
        self._stage.tally["blows"][f"{victim.name} frozen"] += 1

    async def _black_out(self, agent: Component) -> None:
        """A frozen webhook is worse than a dead one, since the API server waits for it."""
        stage, name = self._stage, f"blackout-{next(self._blackouts)}"
        (held := stage.layout.held(agent.place)).mkdir(exist_ok=True)
        await self._signal(SCHEDULER, signal.SIGSTOP)
        await self._wait_for(agent)
        (held / agent.name).touch()
        await self._kill(agent)
        stage.blackout, deadline = name, time.monotonic() + BLACKOUT_SECONDS
        stage.wanted.add(name)
        while name not in stage.auditor.subjects[Rule.PLAIN_PODS] and time.monotonic() < deadline:
            if stage.seen.pods is not None and all(
                pod.name != name for pod in stage.seen.all_pods()
            ):
                await stage.create([workloads.pod(workloads.plain(name, agent.place))])
            await stage.next_round()
        stage.blackout = None
        stage.wanted.remove(name)
        (held / agent.name).unlink()
        await self._signal(SCHEDULER, signal.SIGCONT)
        stage.tally["blows"]["blackout"] += 1

    async def _signal(self, victim: Component, number: signal.Signals) -> None:
        stage = self._stage
        await self._wait_for(victim)
        stage.disturb()
        was_sent = victim.send(stage.cgroup, number)
        stage.evidence.note(f"{'sent' if was_sent else 'could not send'} {number.name} to {victim}")

    async def _wait_for(self, victim: Component) -> None:
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while not victim.pid(self._stage.cgroup):
            if time.monotonic() > deadline:
                self._stage.auditor.record(Verdict(Rule.SERVICE, str(victim), "does not start"))
                return
            await asyncio.sleep(0.2)
