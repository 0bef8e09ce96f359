"""Holds an agent's evictions to the pods of its own node."""

from kubexpu.kube.api import Api, Json, unless_missing
from kubexpu.scheduler.admission import Denied

NODE_CLAIM = "authentication.kubernetes.io/node-name"


async def check_agents_eviction(api: Api, review: Json) -> None:
    own = review["userInfo"].get("extra", {}).get(NODE_CLAIM)
    if not own:
        raise Denied("an agent's token must be that of a pod on a node")
    path = f"/api/v1/namespaces/{review['namespace']}/pods/{review['name']}"
    pod = await unless_missing(api.get(path))
    # Of one that is gone, the API server will tell the agent.
    if pod is not None and own != [pod["spec"].get("nodeName")]:
        raise Denied(f"the agent of {own[0]} may evict only that node's pods")
