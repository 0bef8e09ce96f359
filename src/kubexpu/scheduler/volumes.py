"""Binds the claims that have waited for their first pod, before the pod itself is bound."""

from collections.abc import Sequence
from functools import partial

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.storage import BOUND_BY_CONTROLLER, SELECTED_NODE, read_claim, read_volume
from kubexpu.model.cluster import Pod
from kubexpu.model.selectors import reaches
from kubexpu.model.storage import Claim, Volume
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.volume_stock import Choice, VolumeStock
from kubexpu.placement.volumes import claim_fault
from kubexpu.waiting import wait_until

BIND_SECONDS = 600
"""As long as kube-scheduler gives a provisioner."""
ASK_EVERY = 5
"""Polls of the scheduler's own copy for each one that asks the API server."""


async def bind_volumes(api: Api, cluster: Cluster, pod: Pod, node: str) -> None:
    """For a pod that is booked on the node. What it has written stays if it fails, as it does
    under kube-scheduler, and the next decision for the pod starts from there."""
    if not pod.mounts or not pod.mounts.all_claims:
        return
    with cluster.index(VolumeStock).binding(pod) as choices:
        chosen = {choice.claim.key for choice in choices}
        for key in pod.mounts.all_claims:
            claim = cluster.objects(Claim).get(key)
            if key not in chosen and not (claim and claim.bound):
                fault = claim_fault(pod, key, cluster) or f"no longer has a volume for {node}"
                raise KubexpuError(f"the claim {key} {fault}")
        if not choices:
            return
        for choice in choices:
            await _write(api, choice)
        progress = _Progress(api, cluster, pod, node)
        await wait_until(partial(progress.obstacle, choices), seconds=BIND_SECONDS)


def _claim_path(claim: Claim) -> str:
    return f"/api/v1/namespaces/{claim.namespace}/persistentvolumeclaims/{claim.name}"


async def _write(api: Api, choice: Choice) -> None:
    """Each write holds only if the object is still as it was read, so nothing is taken over."""
    try:
        await (_reserve(api, choice) if choice.volume else _select_node(api, choice))
    except ApiError as error:
        raise KubexpuError(f"cannot bind the claim {choice.claim.key}: {error}") from error


async def _reserve(api: Api, choice: Choice) -> None:
    claim, path = choice.claim, f"/api/v1/persistentvolumes/{choice.volume}"
    item = await api.get(path)
    volume = read_volume(item)
    if volume.claim is not None and not volume.is_kept_for(claim):
        raise KubexpuError(f"the volume {volume.name} went to {volume.claim}, not to {claim.key}")
    if volume.claim_uid is None:
        metadata = {"resourceVersion": item["metadata"]["resourceVersion"]}
        if volume.claim is None:
            metadata["annotations"] = {BOUND_BY_CONTROLLER: "yes"}
        reference = {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "namespace": claim.namespace,
            "name": claim.name,
            "uid": claim.uid,
        }
        await api.patch(path, {"metadata": metadata, "spec": {"claimRef": reference}})


async def _select_node(api: Api, choice: Choice) -> None:
    path = _claim_path(choice.claim)
    item = await api.get(path)
    claim = read_claim(item)
    if claim.selected_node not in (None, choice.node):
        raise KubexpuError(f"the claim {claim.key} is being provisioned for {claim.selected_node}")
    if claim.selected_node is None and claim.volume is None:
        metadata = {
            "uid": choice.claim.uid,
            "resourceVersion": item["metadata"]["resourceVersion"],
            "annotations": {SELECTED_NODE: choice.node},
        }
        await api.patch(path, {"metadata": metadata})


class _Progress:
    """Success is read from the scheduler's own copy, which later decisions rest on. A write that
    the copy lacks may be undone or merely on its way, and only the API server can tell which."""

    def __init__(self, api: Api, cluster: Cluster, pod: Pod, node: str) -> None:
        self._api = api
        self._cluster = cluster
        self._pod = pod
        self._node = node
        self._polls = 0

    async def obstacle(self, choices: Sequence[Choice]) -> str | None:
        self._polls += 1
        if self._cluster.pod(self._pod.uid) is None or self._node not in self._cluster.rows:
            raise KubexpuError(f"the pod or the node {self._node} went while its claims were bound")
        waiting = [choice for choice in choices if not self._is_bound(choice.claim)]
        for choice in waiting:
            if self._polls % ASK_EVERY == 0 and not self._shows(choice):
                await self._check_stands(choice)
        return f"the claim {waiting[0].claim.key} is still not bound" if waiting else None

    def _is_bound(self, chosen: Claim) -> bool:
        claim = self._cluster.objects(Claim).get(chosen.key)
        if claim is None or claim.uid != chosen.uid or claim.deleting:
            raise KubexpuError(f"the claim {chosen.key} was deleted")
        volume = self._cluster.objects(Volume).get(claim.volume or "")
        if not (claim.bound and volume and volume.is_kept_for(claim)):
            return False
        if not reaches(volume.reach, self._cluster.load(self._node).node.labels):
            raise KubexpuError(
                f"the claim {claim.key} got the volume {volume.name}, "
                f"which {self._node} cannot reach"
            )
        return True

    def _shows(self, choice: Choice) -> bool:
        if choice.volume is None:
            return self._cluster.objects(Claim)[choice.claim.key].selected_node == choice.node
        volume = self._cluster.objects(Volume).get(choice.volume)
        return volume is not None and volume.is_kept_for(choice.claim)

    async def _check_stands(self, choice: Choice) -> None:
        key = choice.claim.key
        if choice.volume is None:
            claim = read_claim(await self._api.get(_claim_path(choice.claim)))
            if claim.volume is None and claim.selected_node != choice.node:
                raise KubexpuError(f"the provisioner gave up on the claim {key} for {choice.node}")
        else:
            volume = read_volume(await self._api.get(f"/api/v1/persistentvolumes/{choice.volume}"))
            if not volume.is_kept_for(choice.claim):
                raise KubexpuError(
                    f"the volume {volume.name} is no longer kept for the claim {key}"
                )
