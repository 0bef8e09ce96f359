"""Removes what the services have written, once they are gone. What people wrote stays."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus

from kubexpu.agent.labels import plan_labels
from kubexpu.kube.api import Api, ApiError, Json, unless_missing
from kubexpu.kube.checkups import CHECKUP, CHECKUP_REQUEST
from kubexpu.kube.installation import WEBHOOK
from kubexpu.kube.keys import NODE_REPORT, OWNED_LABELS, RANK_TABLE
from kubexpu.kube.lease import lease_path
from kubexpu.kube.mirror import list_items
from kubexpu.kube.nodes import NODES, read_node
from kubexpu.kube.rank_tables import config_maps_path
from kubexpu.waiting import wait_until

AGENTS_ANNOTATIONS = (NODE_REPORT, OWNED_LABELS, CHECKUP, CHECKUP_REQUEST)
WRITERS = 16


async def clean_cluster(api: Api, lease: tuple[str, str], seconds: float) -> list[str]:
    """Returns the names of the nodes that were changed."""
    namespace = lease[0]
    nodes = await list_items(api, NODES)
    await _until_gone(api, namespace, "agent,scheduler", nodes, seconds)
    maps = config_maps_path(namespace)
    tables = [
        f"{maps}/{item['metadata']['name']}"
        for item in await list_items(api, maps, labelSelector=RANK_TABLE)
    ]
    for path in (lease_path(*lease), f"/api/v1/namespaces/{namespace}/secrets/{WEBHOOK}", *tables):
        await unless_missing(api.delete(path, {}))
    return await _clean_all(api, nodes)


async def clean_nodes(api: Api, namespace: str, names: Sequence[str], seconds: float) -> list[str]:
    """For nodes that have left the agents' DaemonSet. Returns those that were changed."""
    nodes = [await api.get(f"{NODES}/{name}") for name in dict.fromkeys(names)]
    await _until_gone(api, namespace, "agent", nodes, seconds)
    return await _clean_all(api, nodes)


async def _until_gone(
    api: Api, namespace: str, components: str, nodes: Sequence[Json], seconds: float
) -> None:
    """One that runs would write it all again. On a node that is down, a pod never ends."""
    places = {node.name for node in map(read_node, nodes) if not node.down}
    selector = f"app.kubernetes.io/name=kubexpu,app.kubernetes.io/component in ({components})"

    async def obstacle() -> str | None:
        path = f"/api/v1/namespaces/{namespace}/pods"
        for pod in (await api.get(path, labelSelector=selector))["items"]:
            is_over = pod["status"].get("phase") in ("Succeeded", "Failed")
            if (node := pod["spec"].get("nodeName")) in places and not is_over:
                return f"nothing was removed: {pod['metadata']['name']} still runs on {node}"
        return None

    await wait_until(obstacle, seconds=seconds, interval=0.5)


async def _clean_all(api: Api, nodes: Sequence[Json]) -> list[str]:
    writers = asyncio.Semaphore(WRITERS)

    async def clean(name: str) -> str | None:
        async with writers:
            return name if await _clean_node(api, f"{NODES}/{name}") else None

    names = await asyncio.gather(*(clean(node["metadata"]["name"]) for node in nodes))
    return list(filter(None, names))


async def _clean_node(api: Api, path: str) -> bool:
    while True:
        try:
            metadata = (await api.get(path))["metadata"]
            present = metadata.get("annotations", {})
            if not (annotations := dict.fromkeys(present.keys() & AGENTS_ANNOTATIONS)):
                return False
            labels, _ = plan_labels({}, metadata.get("labels", {}), present)
            version = metadata["resourceVersion"]
            change = {"resourceVersion": version, "labels": labels, "annotations": annotations}
            await api.patch(path, {"metadata": change})
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return False
            if error.status != HTTPStatus.CONFLICT:
                raise
        else:
            return True
