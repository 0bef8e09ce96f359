"""Holds an agent's evictions to the pods of its own node."""

from http import HTTPStatus

from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.scheduler.admission import Denied

NODE_CLAIM = "authentication.kubernetes.io/node-name"


async def check_agents_eviction(api: Api, review: Json) -> None:
    own = review["userInfo"].get("extra", {}).get(NODE_CLAIM)
    if not own:
        raise Denied("an agent's token must be that of a pod on a node")
    try:
        pod = await api.get(f"/api/v1/namespaces/{review['namespace']}/pods/{review['name']}")
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return  # The API server will tell the agent so.
        raise
    if own != [pod["spec"].get("nodeName")]:
        raise Denied(f"the agent of {own[0]} may evict only that node's pods")
