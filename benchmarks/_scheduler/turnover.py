"""The scheduler's memory at rest, after each of many waves of pods and lost leases."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks._objects import GPU, pod
from benchmarks._scheduler import crowd
from benchmarks._scheduler.stage import PODS, Stage, memory_mib, on_a_stage
from kubexpu.kube.api import Json
from kubexpu.kube.lease import HOLD_SECONDS
from kubexpu.scheduler.garbage import LEAST_SECONDS
from kubexpu.waiting import at_most

NODES, WAVES = 200, 10
SINGLES, GANGS, MEMBERS = 800, 50, 4
STALL_SECONDS = 60


def measure(progress: Callable[[str], None]) -> Json:
    return {"resting_mib": on_a_stage(partial(_turn_over, progress))}


async def _turn_over(progress: Callable[[str], None], stage: Stage) -> Json:
    await stage.create(crowd.nodes(NODES))
    scheduler, figures = stage.start("kubexpu"), {}
    for number in range(1, WAVES + 1):
        progress(f"wave {number} of {WAVES}, from {memory_mib(scheduler, 'RssAnon'):.1f} MiB")
        pods, since = list(_wave(number)), await stage.version()
        scheduler.send_signal(signal.SIGSTOP)
        await asyncio.gather(stage.create(pods), asyncio.sleep(HOLD_SECONDS + 1))
        scheduler.send_signal(signal.SIGCONT)
        try:
            await at_most(STALL_SECONDS, stage.binding_times(since, len(pods)))
        except TimeoutError:
            log = (stage.cluster.layout.logs / "kubexpu-scheduler.log").read_text()
            raise SystemExit(f"Pods still wait. The scheduler's log ends:\n{log[-8000:]}") from None
        await stage.api.delete(PODS, {"gracePeriodSeconds": 0})
        await asyncio.sleep(2 * LEAST_SECONDS)
        figures[f"after_{number * len(pods)}_pods"] = round(memory_mib(scheduler, "RssAnon"), 1)
    return figures


def _wave(number: int) -> Iterator[Json]:
    """No name comes twice, so that whatever is kept by name adds up."""
    for item in crowd.arriving_pods(SINGLES):
        item["metadata"]["name"] += f"-{number}"
        yield item
    for gang in (f"gang-{number}-{each}" for each in range(GANGS)):
        marks = {"kubexpu.io/gang": str(MEMBERS), "kubexpu.io/gang-name": gang}
        yield from (pod(f"{gang}-{each}", {GPU: 1}, annotations=marks) for each in range(MEMBERS))
