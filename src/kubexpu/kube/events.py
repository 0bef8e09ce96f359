"""Tells users what happened, where `kubectl describe` shows it."""

import logging
import textwrap
from datetime import UTC, datetime

from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.model.cluster import Pod

LONGEST_MESSAGE = 1024

log = logging.getLogger(__name__)


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Events:
    """Best effort: an event that cannot be written is logged, and stops nothing."""

    def __init__(self, api: Api, component: str) -> None:
        self._api = api
        self._component = component

    async def on_pod(self, pod: Pod, reason: str, message: str, *, warning: bool = True) -> None:
        subject = {"kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        await self.on_object(subject, reason, message, warning=warning)

    async def on_node(self, node: str, reason: str, message: str, *, warning: bool = True) -> None:
        # Kubelet puts the name where the uid belongs, and `kubectl describe node` looks for that.
        subject = {"kind": "Node", "name": node, "uid": node}
        await self.on_object(subject, reason, message, warning=warning)

    async def on_object(
        self, subject: Json, reason: str, message: str, *, warning: bool = True
    ) -> None:
        """`subject` has its kind, name and uid, and may have a namespace and an apiVersion."""
        now = timestamp()
        event = {
            "metadata": {"generateName": "kubexpu-"},
            "involvedObject": {"apiVersion": "v1", **subject},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": textwrap.shorten(message, LONGEST_MESSAGE),
            "source": {"component": self._component},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        namespace = subject.get("namespace", "default")
        try:
            await self._api.create(f"/api/v1/namespaces/{namespace}/events", event)
        except ApiError as error:
            log.warning("event %s on %s was not recorded: %s", reason, subject["name"], error)
