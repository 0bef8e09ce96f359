"""Explains, or clears away, the card pods that kubelet has failed for good.

Kubelet admits every pod again when it starts, and does not wait for device plugins.
"""

import asyncio
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import NoReturn

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.grants import LocalPod
from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.events import Events
from kubexpu.kube.pod_writes import evict_pod
from kubexpu.kube.pods import pod_path
from kubexpu.model.cluster import Pod

EXPLANATION = "kubexpu.io/rejection"
"""An annotation, since the pod outlasts its events."""
RETRY_SECONDS = 5

_AGENT_AWAY = (
    "kubelet admitted it while kubexpu's agent was not connected, as after a reboot or a restart "
    "of either, or while its chips were out of service"
)
_TAKEN = "the cards that it was bound for were taken or withdrawn before kubelet admitted it"
_WITHDRAWN = (
    "kubelet admitted it again, as it does when it starts, while a chip that the pod held was "
    "faulty, cordoned or otherwise withheld"
)
_SIGNS_OF_ABSENCE = (
    "unhealthy devices",
    "unregistered device",
    "rpc error",
    "unknown device plugin",
)

log = logging.getLogger(__name__)


def explain(rejection: str, pod: Pod) -> str | None:
    """None if the pod's cards were not the cause: kubelet hands out other things too."""
    words = rejection.lower()
    names = {name.lower() for request in pod.requests for name in request.names}
    names_none = "rpc error" in words  # Kubelet passes on a failed call as it is.
    if not (pod.requests and (names_none or any(name in words for name in names))):
        return None
    cause = _AGENT_AWAY if any(sign in words for sign in _SIGNS_OF_ABSENCE) else _TAKEN
    if "no longer healthy" in words:
        cause = _WITHDRAWN
    return (
        f"This pod has failed through no fault of its own: {cause}. "
        "Kubelet will not try it again. A controller replaces it; a bare pod must be made anew."
    )


class Rejections:
    def __init__(
        self, api: Api, events: Events, cards: NodeCards, pods: Mapping[str, LocalPod]
    ) -> None:
        self._api = api
        self._events = events
        self._cards = cards
        self._pods = pods
        self._explained: set[str] = set()
        self._stirred = asyncio.Event()
        cards.follow(self.stir)

    def stir(self) -> None:
        self._stirred.set()

    async def run(self) -> NoReturn:
        while True:
            await self._stirred.wait()
            self._stirred.clear()
            self._explained &= self._pods.keys()
            # Where the agent serves no cards, they are another plugin's.
            served = self._cards.drivers.keys() - self._cards.ceded.keys()
            for local in list(self._pods.values()):
                if served.isdisjoint(request.vendor for request in local.pod.requests):
                    continue
                try:
                    if local.rejection and (why := explain(local.rejection, local.pod)):
                        await self._attend(local, why)
                except ApiError as error:
                    if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                        log.warning("attending to the rejected %s: %s", local.pod, error)
                        await asyncio.sleep(RETRY_SECONDS)
                        self.stir()

    async def _attend(self, local: LocalPod, explanation: str) -> None:
        pod = local.pod
        if EXPLANATION not in local.annotations and pod.uid not in self._explained:
            metadata = {"uid": pod.uid, "annotations": {EXPLANATION: explanation}}
            await self._api.patch(pod_path(pod), {"metadata": metadata})
            self._explained.add(pod.uid)
            await self._events.on_pod(pod, "RejectedByKubelet", explanation)
        if self._cards.sharing.clears_rejected and not pod.terminating:
            await evict_pod(self._api, pod)  # No budget protects a pod that has failed.
