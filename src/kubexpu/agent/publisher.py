"""Keeps the node's labels and report on its Node object, writing only when they differ."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from http import HTTPStatus
from operator import itemgetter
from typing import NoReturn

from kubexpu.agent.labels import plan_labels
from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.cordons import without_pardons
from kubexpu.kube.keys import NODE_REPORT
from kubexpu.kube.mirror import Mirror
from kubexpu.kube.nodes import read_node, report_annotation
from kubexpu.model.cluster import NodeReport

RETRY_SECONDS = 1

log = logging.getLogger(__name__)


class NodePublisher:
    def __init__(
        self, api: Api, node: str, labels: Mapping[str, str], observe: Callable[[Json], None]
    ) -> None:
        self._api = api
        self._labels = labels
        self._observe = observe
        self._report: dict[str, str] = {}
        self._has_cards = False
        self._stirred = asyncio.Event()
        self.node: Mirror[Json] = Mirror(
            api,
            "/api/v1/nodes",
            itemgetter("metadata"),
            self._on_node,
            field_selector=f"metadata.name={node}",
        )

    def label(self, labels: Mapping[str, str]) -> None:
        self._labels = labels
        self._stirred.set()

    def report(self, report: NodeReport) -> None:
        self._report, self._has_cards = report_annotation(report), bool(report.inventories)
        self._stirred.set()

    def published(self) -> NodeReport:
        """The report that the API server has."""
        nodes = (read_node({"metadata": metadata}) for metadata in self.node.items.values())
        return next((node.report for node in nodes), NodeReport())

    async def run(self) -> NoReturn:
        while True:
            await self._stirred.wait()
            self._stirred.clear()
            try:
                for metadata in list(self.node.items.values()):
                    await self._publish(metadata)
            except ApiError as error:
                # After a conflict, the watch brings the newer node and with it another round.
                if error.status != HTTPStatus.CONFLICT:
                    log.warning("updating the node: %s", error)
                    await asyncio.sleep(RETRY_SECONDS)
                    self._stirred.set()

    def _on_node(self, _: Json | None, metadata: Json | None) -> None:
        if metadata is not None:
            self._observe(metadata)
        self._stirred.set()

    async def _publish(self, metadata: Json) -> None:
        present = metadata.get("annotations", {})
        if not (self._has_cards or self._labels or NODE_REPORT in present):
            return  # A node that has never had cards is left as it is.
        labels, owned = plan_labels(self._labels, metadata.get("labels", {}), present)
        # `observe` has seen this very version, and has acted on its pardons.
        annotations = {**owned, **self._report, **without_pardons(metadata)}
        if labels or not annotations.items() <= present.items():
            # The version makes the write fail if an operator has set a label meanwhile.
            version = metadata["resourceVersion"]
            change = {"resourceVersion": version, "labels": labels, "annotations": annotations}
            await self._api.patch(f"/api/v1/nodes/{metadata['name']}", {"metadata": change})
