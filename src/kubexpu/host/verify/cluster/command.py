"""Checks the chosen nodes side by side, and clears up however that ends."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.host.verify.cluster import manifests
from kubexpu.host.verify.cluster.choosing import choose_nodes, obstacle
from kubexpu.host.verify.cluster.manifests import Images
from kubexpu.host.verify.cluster.report import ClusterCheck, ClusterReport, Column
from kubexpu.host.verify.cluster.routing import check_routing
from kubexpu.host.verify.cluster.signals import Signals
from kubexpu.host.verify.cluster.stage import Stage
from kubexpu.host.verify.cluster.targets import Target, targets_on
from kubexpu.host.verify.cluster.trials import Trials
from kubexpu.host.verify.report import Verdict, judged
from kubexpu.kube.api import Api, connect
from kubexpu.kube.installation import find_lease

Progress = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Settings:
    kubeconfig: Path | None
    nodes: Sequence[str]
    selector: str
    lease: tuple[str, str]
    """Its namespace is also that of the agents' pods."""
    namespace: str | None
    image: str | None
    fallback_image: str | None
    """Stands in for the agent's where that is no pod. Its cardprobe needs no copying."""
    seconds: int
    timeout: int


async def verify_cluster(settings: Settings, progress: Progress) -> ClusterReport:
    async with connect(settings.kubeconfig, from_afar=True) as api:
        progress("Choosing nodes")
        home, _ = await find_lease(api, settings.lease)
        items, agents = await choose_nodes(api, settings.nodes, settings.selector, home)
        checks: list[ClusterCheck] = []
        ready: list[tuple[Target, Images]] = []
        for item in items:
            name = item["metadata"]["name"]
            if found := obstacle(item, named=bool(settings.nodes)):
                checks.append(ClusterCheck.of(Column.NODE, found, name))
                continue
            for target in targets_on(item, agents.get(name)):
                found, images = target.judge(), _images(target, settings)
                if found.verdict is Verdict.PASSED and images:
                    ready.append((target, images))
                elif found.verdict is Verdict.PASSED:
                    found = judged(False, _no_image(home))
                checks.append(ClusterCheck.of(Column.NODE, found, name, target.inventory.vendor))
        if ready:
            checks += await _stage_trials(
                api, settings.namespace or home, ready, settings, progress
            )
    return ClusterReport(
        images=sorted({images.workload for _, images in ready}),
        checks=sorted(checks, key=lambda check: (not check.node, check.node, check.vendor or "")),
    )


def _images(target: Target, settings: Settings) -> Images | None:
    own = target.agent_image or settings.fallback_image
    if not (workload := settings.image or own):
        return None
    return Images(workload, None if workload == settings.fallback_image == own else own or workload)


def _no_image(home: str) -> str:
    return f"it has no agent's pod in {home} to take an image from; give kubexpu's with --image"


async def _stage_trials(
    api: Api,
    namespace: str,
    ready: Sequence[tuple[Target, Images]],
    settings: Settings,
    progress: Progress,
) -> list[ClusterCheck]:
    stage = Stage(api, namespace, timeout=settings.timeout, nodes=len(ready))
    checks: list[ClusterCheck] = []

    async def try_cards(number: int, target: Target, images: Images) -> None:
        node, vendor = target.node.name, target.inventory.vendor
        trials = Trials(api, stage, target, images, number=number, seconds=settings.seconds)
        found = await trials.run(lambda trial: progress(f"Checking {node}: {trial}"))
        checks.extend(ClusterCheck.of(*each, node, vendor) for each in found.items())

    async def try_webhook(target: Target, images: Images) -> None:
        limits = manifests.slice_limits(target.inventory.vendor)
        found = await check_routing(api, namespace, images.workload, limits)
        checks.append(ClusterCheck.of("webhook", found))

    async def try_all() -> None:
        trials = (try_cards(number, *each) for number, each in enumerate(ready))
        await asyncio.gather(try_webhook(*ready[0]), *trials)

    with Signals() as signals:
        await stage.open()
        try:
            await signals.interruptible(try_all())
        finally:
            try:
                await stage.close()
                progress("Clearing up")
                await signals.interruptible(stage.emptied())
            except KubexpuError as error:
                progress(str(error))
                checks.append(ClusterCheck.of("clearing up", judged(False, str(error))))
    return checks
