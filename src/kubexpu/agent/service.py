"""`kubexpu agent`: finds the node's cards and serves them."""

import asyncio
import logging
from functools import partial

from kubexpu.agent.allocator import Allocator
from kubexpu.agent.cards import NodeCards
from kubexpu.agent.checkups import Checkups
from kubexpu.agent.crew import Crew
from kubexpu.agent.health.service import Health
from kubexpu.agent.health.tenure import Tenure
from kubexpu.agent.kubelet.plugin import DevicePlugin
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.metrics.service import Metrics
from kubexpu.agent.mig.service import MigService
from kubexpu.agent.overruns import OverrunWatch
from kubexpu.agent.profile_watch import ProfileWatch
from kubexpu.agent.profiles import LastGood, ProfileKeeper
from kubexpu.agent.publisher import NodePublisher
from kubexpu.agent.rejections import Rejections
from kubexpu.agent.settings import Settings
from kubexpu.agent.sharing import read_sharing
from kubexpu.kube.api import Api, Json, connect
from kubexpu.kube.events import Events
from kubexpu.probes import serve_probes
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.patience import in_background

log = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    tenure, notes = Tenure(settings.host_root, settings.state_dir), settings.state_dir / "chips"
    drivers = tenure.load(
        partial(find_drivers, settings.host_root, cce_names=settings.cce_names, notes=notes)
    )
    last_good = LastGood(settings)
    last_good.restore(drivers)
    cards = NodeCards(drivers, settings.slices_per_card)
    for inventory in cards.inventories:
        log.info(
            "found %d chips; the server's profile is %s", len(inventory.chips), inventory.server
        )
    async with connect(settings.kubeconfig) as api, asyncio.TaskGroup() as tasks:
        started = tasks.create_task(_Agent(api, tasks, settings, cards, last_good).start(tenure))
        if settings.probe_port:
            tasks.create_task(serve_probes(settings.probe_port, started.done))


class _Agent:
    def __init__(
        self,
        api: Api,
        tasks: asyncio.TaskGroup,
        settings: Settings,
        cards: NodeCards,
        last_good: LastGood,
    ) -> None:
        self._tasks = tasks
        self._settings = settings
        self._cards = cards
        events, ledger = Events(api, "kubexpu-agent"), Ledger(settings.state_dir / "ledger")
        self._labels = cards.labels()
        self._publisher = NodePublisher(api, settings.node, self._labels, self._on_node)
        self._allocator = Allocator(api, settings, cards, ledger, self._publisher, self._warn)
        pods = self._allocator.pods
        self._health = Health(
            api, tasks, settings, cards, ledger, pods, self._publisher, self._allocator.vacating
        )
        self._notices = self._health.notices
        self._overruns = OverrunWatch(api, events, cards, ledger, pods.items)
        self._metrics = Metrics(api, settings, cards, ledger, pods.items, self._health)
        self._checkups = Checkups(api, settings)
        self._rejections = Rejections(api, events, cards, pods.items)
        self._allocator.pod_followers.append(self._rejections.stir)
        keeper = ProfileKeeper(settings, cards.drivers.values(), last_good, self._allocator.in_use)
        self._profiles = ProfileWatch(api, events, settings, keeper, self._on_profile)
        self._mig = MigService(api, settings, cards, self._allocator.vacated, self._relabel)

    async def start(self, tenure: Tenure) -> None:
        cards, tasks = self._cards, self._tasks
        watches, plugins = Crew(tasks, self._watch_chip), Crew(tasks, self._serve_resource)
        tasks.create_task(self._health.run(tenure))
        cards.follow(lambda: watches.keep(cards.chips))
        tasks.create_task(self._allocator.splits.run())
        await cards.examined.wait()
        await self._allocator.splits.surveyed()

        # Kubelet is served at once: the ledger is enough to restart what already runs.
        self._allocator.follow_resources(plugins.keep)
        tasks.create_task(self._metrics.run())

        # Nothing new is granted before the operator's labels are known.
        tasks.create_task(self._publisher.node.run())
        await self._publisher.node.synced.wait()
        for job in (
            self._allocator.pods.run,
            self._allocator.reconcile,
            self._allocator.tables.run,
            self._rejections.run,
            self._profiles.config_maps.run,
        ):
            tasks.create_task(job())
        await self._allocator.pods.synced.wait()
        tasks.create_task(self._profiles.run())
        tasks.create_task(self._checkups.run(unasked=tenure.has_cards))
        tasks.create_task(self._mig.run())
        await self._mig.labelled()
        tasks.create_task(self._publisher.run())

    async def _watch_chip(self, chip_id: str) -> None:
        chip, driver = self._cards.chips[chip_id], self._cards.driver_of(chip_id)
        await asyncio.gather(
            self._health.watch(driver, chip),
            self._overruns.run(driver, chip, self._health.census),
            self._metrics.watch(chip),
        )

    async def _serve_resource(self, resource: str) -> None:
        await DevicePlugin(
            resource, self._allocator, self._settings.kubelet_dir, self._notices.warn
        ).run()

    def _warn(self, reason: str, problem: str) -> None:
        self._notices.warn(reason, problem)

    def _on_node(self, metadata: Json) -> None:
        self._health.on_node(metadata)
        self._checkups.observe(metadata)
        self._mig.on_node(metadata)
        if (sharing := read_sharing(metadata.get("labels", {}))) != self._cards.sharing:
            self._cards.share(sharing)
            for problem in sharing.problems:
                self._notices.warn("BadLabel", problem)

    async def _on_profile(self) -> None:
        self._cards.refresh()
        self._labels = await asyncio.wrap_future(in_background(self._cards.labels))
        self._relabel()

    def _relabel(self) -> None:
        self._publisher.label(self._labels | self._mig.labels)
