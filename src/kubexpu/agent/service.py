"""`kubexpu agent`: finds the node's cards and serves them."""

import asyncio
import logging

from msgspec.structs import replace

from kubexpu.agent.allocator import Allocator
from kubexpu.agent.claims import Claims
from kubexpu.agent.kubelet.plugin import DevicePlugin
from kubexpu.agent.publisher import NodePublisher
from kubexpu.agent.resources import advertised_devices
from kubexpu.agent.settings import Settings
from kubexpu.kube.api import connect
from kubexpu.kube.events import Events
from kubexpu.model.chips import Inventory
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.driver import Driver, DriverError

log = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    drivers = find_drivers(settings.host_root, cce_names=settings.cce_names)
    problems: list[str] = []
    inventories = [_open_to_slices(each, settings.slices_per_card, problems) for each in drivers]
    labels = {key: value for driver in drivers for key, value in driver.labels().items()}
    claims = Claims(settings, {driver.inventory.vendor: driver for driver in drivers})
    for inventory in inventories:
        log.info("found %d chips of a %s server", len(inventory.chips), inventory.server)

    async with connect(settings.kubeconfig) as api, asyncio.TaskGroup() as tasks:
        publisher = NodePublisher(api, settings.node, labels)
        allocator = Allocator(api, settings, inventories, claims, publisher)
        for job in (publisher.node.run, publisher.run, allocator.pods.run, allocator.reconcile):
            tasks.create_task(job())
        for resource in advertised_devices(inventories):
            tasks.create_task(DevicePlugin(resource, allocator, settings.kubelet_dir).run())
        for problem in problems:
            log.warning("%s", problem)
            await Events(api, "kubexpu-agent").on_node(settings.node, "SharingUnavailable", problem)


def _open_to_slices(driver: Driver, slices_per_card: int, problems: list[str]) -> Inventory:
    chips = []
    for chip in driver.inventory.chips:
        slices = slices_per_card
        try:
            if slices > 1:
                driver.enable_sharing(chip)
        except DriverError as error:
            problems.append(f"{chip.id} takes one container at a time: {error}")
            slices = 1
        chips.append(replace(chip, max_slices=slices))
    return replace(driver.inventory, chips=tuple(chips))
