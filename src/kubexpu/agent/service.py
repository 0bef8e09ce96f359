"""`kubexpu agent`: finds the node's cards and serves them."""

import asyncio
import logging

from kubexpu.agent.allocator import Allocator
from kubexpu.agent.cards import NodeCards
from kubexpu.agent.health.notices import Notices
from kubexpu.agent.health.watch import ChipWatch
from kubexpu.agent.kubelet.plugin import DevicePlugin
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.overruns import OverrunWatch
from kubexpu.agent.publisher import NodePublisher
from kubexpu.agent.resources import advertised_devices
from kubexpu.agent.settings import Settings
from kubexpu.agent.sharing import read_sharing
from kubexpu.kube.api import Json, connect
from kubexpu.kube.events import Events
from kubexpu.vendors.discovery import find_drivers

log = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    drivers = find_drivers(
        settings.host_root, cce_names=settings.cce_names, notes=settings.state_dir / "chips"
    )
    cards = NodeCards(drivers, settings.slices_per_card)
    ledger = Ledger(settings.state_dir / "ledger")
    for inventory in cards.inventories:
        log.info(
            "found %d chips; the server's profile is %s", len(inventory.chips), inventory.server
        )

    async with connect(settings.kubeconfig) as api, asyncio.TaskGroup() as tasks:
        events = Events(api, "kubexpu-agent")

        def follow_labels(metadata: Json) -> None:
            if (sharing := read_sharing(metadata.get("labels", {}))) != cards.sharing:
                cards.share(sharing)
                for problem in sharing.problems:
                    notices.warn("BadLabel", problem)

        publisher = NodePublisher(api, settings.node, cards.labels(), follow_labels)
        allocator = Allocator(api, settings, cards, ledger, publisher)
        notices = Notices(tasks, events, settings.node, ledger, allocator.pods)
        for driver in drivers:
            for chip in driver.inventory.chips:
                watch = ChipWatch(driver, chip, cards, notices, settings.state_dir / "faults")
                tasks.create_task(watch.run())
        await cards.examined.wait()

        # Kubelet is served at once: the ledger is enough to restart what already runs.
        for resource in advertised_devices(cards.inventories):
            tasks.create_task(DevicePlugin(resource, allocator, settings.kubelet_dir).run())

        # Nothing new is granted before the operator's labels are known.
        tasks.create_task(publisher.node.run())
        await publisher.node.synced.wait()
        for job in (publisher.run, allocator.pods.run, allocator.reconcile):
            tasks.create_task(job())
        overruns = OverrunWatch(api, events, cards, ledger, allocator.pods.items)
        for driver in drivers:
            for chip in driver.inventory.chips:
                tasks.create_task(overruns.run(driver, chip))
