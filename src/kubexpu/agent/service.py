"""`kubexpu agent`: finds the node's cards and serves them."""

import asyncio
import logging
from functools import partial

from kubexpu.agent.allocator import Allocator
from kubexpu.agent.bookkeeper import Bookkeeper
from kubexpu.agent.cards import NodeCards
from kubexpu.agent.checkups import Checkups
from kubexpu.agent.claims import Claims
from kubexpu.agent.coexistence.inheritance import Inheritance
from kubexpu.agent.coexistence.rivals import Rivals
from kubexpu.agent.coexistence.service import Coexistence
from kubexpu.agent.crew import Crew
from kubexpu.agent.drafts import remove_all_drafts
from kubexpu.agent.grants import LocalPod, read_local_pod
from kubexpu.agent.health.notices import Notices
from kubexpu.agent.health.service import Health
from kubexpu.agent.health.tenure import Tenure
from kubexpu.agent.kubelet.plugin import DevicePlugin
from kubexpu.agent.kubelet.records import KubeletRecords
from kubexpu.agent.kubelet.root import find_root
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.metrics.service import Metrics
from kubexpu.agent.mig.service import MigService
from kubexpu.agent.overruns import OverrunWatch
from kubexpu.agent.profile_watch import ProfileWatch
from kubexpu.agent.profiles import LastGood, ProfileKeeper
from kubexpu.agent.publisher import NodePublisher
from kubexpu.agent.reconciler import Reconciler
from kubexpu.agent.rejections import Rejections
from kubexpu.agent.settings import Settings
from kubexpu.agent.sharing import read_sharing
from kubexpu.agent.splits.offers import Offers
from kubexpu.agent.tables import TableKeeper
from kubexpu.kube.api import Api, Json, connect
from kubexpu.kube.events import Events
from kubexpu.kube.mirror import Mirror
from kubexpu.kube.pods import PODS
from kubexpu.probes import serve_probes
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.patience import in_background

log = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    remove_all_drafts(settings)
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
        self._publisher = publisher = NodePublisher(api, settings.node, self._labels, self._on_node)
        here = f"spec.nodeName={settings.node}"
        self._pods = pods = Mirror(api, PODS, read_local_pod, self._on_pod, field_selector=here)
        self._notices = notices = Notices(tasks, events, settings.node, ledger, pods)

        self._kubelet = kubelet = KubeletRecords(find_root(settings), settings.plugins_dir)
        claims, offers = Claims(settings, cards.drivers), Offers(settings, cards, ledger)
        self._books = books = Bookkeeper(cards, pods.items, ledger, claims, kubelet, offers)
        self._inheritance = inheritance = Inheritance(cards, offers, pods.items, kubelet)
        rivals = Rivals(kubelet, cards.drivers.keys(), settings.state_dir / "rivals.json")
        self._coexistence = Coexistence(cards, ledger, rivals, inheritance, notices)
        self._tables = TableKeeper(api, settings, pods.items, ledger, claims)
        self._reconciler = reconciler = Reconciler(
            api, events, cards, offers, pods, kubelet, books, inheritance, publisher, notices.warn
        )
        self._allocator = Allocator(
            cards, offers, pods, kubelet, claims, books, inheritance, self._tables, reconciler
        )

        being_cut, heirs = offers.vacating, inheritance.pods_on
        self._health = Health(
            api, tasks, settings, cards, ledger, pods, publisher, notices, being_cut, heirs
        )
        self._overruns = OverrunWatch(api, events, cards, ledger, pods.items)
        self._metrics = Metrics(api, settings, cards, ledger, pods.items, self._health)
        self._checkups = Checkups(api, settings)
        self._rejections = Rejections(api, events, cards, pods.items)
        keeper = ProfileKeeper(settings, cards.drivers.values(), last_good, books.in_use)
        self._profiles = ProfileWatch(api, events, settings, keeper, self._on_profile)
        self._mig = MigService(
            api, events, settings, cards, reconciler.splits.vacated, self._relabel
        )

    async def start(self, tenure: Tenure) -> None:
        cards, tasks = self._cards, self._tasks
        # What is another plugin's must be known before any chip is touched.
        self._coexistence.look()
        self._inheritance.read_afresh()
        tasks.create_task(self._coexistence.run())

        watches = Crew(tasks, self._watch_chip)
        tasks.create_task(self._health.run(tenure))
        cards.follow(lambda: watches.keep(cards.chips))
        tasks.create_task(self._reconciler.splits.run())
        await cards.examined.wait()
        await self._reconciler.splits.surveyed()
        self._inheritance.review()

        # Kubelet is served at once: the ledger is enough to restart what already runs.
        tasks.create_task(self._serve_kubelet())
        tasks.create_task(self._metrics.run())

        # Nothing new is granted before the operator's labels are known.
        tasks.create_task(self._publisher.node.run())
        await self._publisher.node.synced.wait()
        for job in (
            self._pods.run,
            self._reconciler.run,
            self._tables.run,
            self._rejections.run,
            self._profiles.config_maps.run,
        ):
            tasks.create_task(job())
        await self._pods.synced.wait()
        self._check_kubelets_root()
        tasks.create_task(self._profiles.run())
        tasks.create_task(self._checkups.run(unasked=tenure.has_cards))
        tasks.create_task(self._mig.run())
        await self._mig.labelled()
        tasks.create_task(self._publisher.run())

    def _check_kubelets_root(self) -> None:
        started = [uid for uid, local in self._pods.items.items() if local.host_ip]
        if started and not any(map(self._kubelet.still_has, started)):
            self._notices.warn(
                "KubeletDirWrong",
                f"Kubelet does not keep its pods in {self._settings.kubelet_dir}, so the cards of "
                "a pod that is deleted by force may be given away while it runs. Set the agent's "
                "--kubelet-dir, or the chart's agent.kubeletDir, to kubelet's root directory.",
            )

    async def _watch_chip(self, chip_id: str) -> None:
        chip, driver = self._cards.chips[chip_id], self._cards.driver_of(chip_id)
        await asyncio.gather(
            self._health.watch(driver, chip),
            self._overruns.run(driver, chip, self._health.census),
            self._metrics.watch(chip),
        )

    async def _serve_kubelet(self) -> None:
        plugins = Crew(self._tasks, self._serve_resource)
        async for lists in self._reconciler.devices.states():
            plugins.keep(lists)

    async def _serve_resource(self, resource: str) -> None:
        directory, warn = self._settings.plugins_dir, self._notices.warn
        await DevicePlugin(resource, self._allocator, self._coexistence, directory, warn).run()

    def _on_pod(self, _: LocalPod | None, new: LocalPod | None) -> None:
        # Its deletion may come before the next round, and would look like a forced one.
        if new is not None and new.pod.finished and not new.rejection:
            self._books.release(new.pod.uid)
        self._tables.stir()
        self._rejections.stir()
        self._reconciler.stir()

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
