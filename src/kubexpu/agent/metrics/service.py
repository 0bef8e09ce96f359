"""Puts this package together for the agent. Nothing that goes wrong here stops the agent."""

import asyncio
import errno
import logging
import os
from collections.abc import Mapping

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.health.service import Health
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.metrics.exporter import Exporter
from kubexpu.agent.metrics.routes import exporter_app
from kubexpu.agent.settings import Settings
from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.nodes import NODES
from kubexpu.listening import RETRY_SECONDS, serve_patiently
from kubexpu.model.chips import Chip

log = logging.getLogger(__name__)


class Metrics:
    def __init__(
        self,
        api: Api,
        settings: Settings,
        cards: NodeCards,
        ledger: Ledger,
        pods: Mapping[str, LocalPod],
        health: Health,
    ) -> None:
        self._api = api
        self._settings = settings
        self._notices = health.notices
        claims, names = settings.state_dir / "claims", settings.metrics_names
        self._exporter = Exporter(settings.node, cards, ledger, pods, health, claims, names)

    async def watch(self, chip: Chip) -> None:
        if self._settings.metrics_port:
            await self._exporter.watch(chip)

    async def run(self) -> None:
        if not (port := self._settings.metrics_port):
            return
        chosen = self._settings.metrics_addresses
        finding = asyncio.create_task(self._find_addresses())
        try:
            addresses = chosen or await finding
            await serve_patiently(exporter_app(self._exporter), addresses, port, self._complain)
        finally:
            finding.cancel()

    async def _find_addresses(self) -> list[str]:
        """Waits until kubelet or the cloud has given the node one."""
        while not (addresses := await _addresses_of(self._api, self._settings.node)):
            await asyncio.sleep(RETRY_SECONDS)
        self._exporter.address = addresses[0]
        return addresses

    def _complain(self, url: str, error: OSError) -> None:
        reason, cause = _obstacle(error)
        ending = "Cards are served all the same, and the agent keeps trying."
        self._notices.warn(reason, f"No metrics are served at {url}: {cause}. {ending}")


async def _addresses_of(api: Api, node: str) -> list[str]:
    """Never an external one: the metrics name pods, and ask for no credentials."""
    try:
        found = await api.get(NODES, fieldSelector=f"metadata.name={node}")
    except ApiError as error:
        log.warning("reading the node's address: %s", error)
        return []
    listed = (each for item in found["items"] for each in item["status"].get("addresses", ()))
    addresses = [each["address"] for each in listed if each["type"] == "InternalIP"]
    if found["items"] and not addresses:
        log.warning("no metrics until the node has an InternalIP, or --metrics-address is set")
    return list(dict.fromkeys(addresses))


def _obstacle(error: OSError) -> tuple[str, str]:
    if error.errno == errno.EADDRINUSE:
        return "MetricsPortTaken", (
            "another program has the port, perhaps dcgm-exporter. Remove that, since the agent "
            "serves its names too, or set --metrics-port"
        )
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
    advice = "Run the agent with hostNetwork, or set --metrics-address to an address that it has"
    return "MetricsUnavailable", f"{cause}. {advice}"
