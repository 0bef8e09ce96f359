"""Has pods made again that missed the webhook while no replica ran.

After a reboot a controller replaces its pods before the schedulers are back. A slice among them
would wait for the stock scheduler for good, since a pod's scheduler cannot be changed.
"""

import asyncio
import logging
from functools import partial

from kubexpu.kube.api import ApiError, unless_missing
from kubexpu.kube.installation import CONFIGURATION, routed_namespaces
from kubexpu.kube.keys import WEBHOOK_LABEL
from kubexpu.kube.pod_writes import remove_member
from kubexpu.kube.pods import pod_path
from kubexpu.kube.references import controller_of
from kubexpu.model.cluster import Pod
from kubexpu.scheduler.term import Term
from kubexpu.scheduler.warnings import missed_routing

SETTLING_SECONDS = 10
"""For the API server to learn that the webhook is ready."""
REPLACING_CONTROLLERS = ("ReplicaSet", "StatefulSet", "DaemonSet", "Job")

log = logging.getLogger(__name__)


async def replace_strays(term: Term) -> None:
    """Once in a term, so that a webhook that cannot be reached starts no endless round."""
    await asyncio.sleep(SETTLING_SECONDS)
    strays = [pod for pod in term.picture.pods.items.values() if _is_stray(pod)]
    if not strays:
        return
    # The scheduler may list no configuration but its own.
    ours = f"metadata.name={CONFIGURATION}"
    try:
        routed = set(await routed_namespaces(term.api, fieldSelector=ours) or ())
    except ApiError as error:
        log.warning("pods that missed the webhook are left as they are: %s", error)
        return
    for pod in (each for each in strays if each.namespace in routed):
        try:
            await term.writer.now(partial(_replace, term, pod))
        except ApiError as error:
            log.warning("replacing %s: %s", pod, error)


def _is_stray(pod: Pod) -> bool:
    is_waiting = pod.node is None and not pod.held_back
    return is_waiting and pod.labels.get(WEBHOOK_LABEL) != "ignore" and bool(missed_routing(pod))


async def _replace(term: Term, pod: Pod) -> None:
    item = await unless_missing(term.api.get(pod_path(pod)))
    if not item or item["spec"].get("nodeName"):
        return
    owner = controller_of(item["metadata"])
    if owner and owner["kind"] in REPLACING_CONTROLLERS:
        await remove_member(term.api, pod)
        message = f"Deleted {pod.name}, which missed kubexpu's webhook and could never have started"
        term.tell_object(owner | {"namespace": pod.namespace}, "NotRouted", message)
