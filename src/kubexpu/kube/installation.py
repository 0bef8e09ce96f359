"""The names of an install's objects, the namespace that they are in, and those that it routes."""

import msgspec

from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.mirror import list_items
from kubexpu.model.selectors import LabelSelector

DEFAULT_LEASE = ("kubexpu", "kubexpu-scheduler")
AGENT_LABELS = {"app.kubernetes.io/name": "kubexpu", "app.kubernetes.io/component": "agent"}
AGENT_PODS = ",".join(f"{key}={value}" for key, value in AGENT_LABELS.items())
WEBHOOK = "kubexpu-webhook"
"""The Service, and the Secret with its certificates."""
CONFIGURATION = "kubexpu"
"""The mutating and the validating configuration of the webhooks."""
ROUTING_HOOK = "pods.kubexpu.io"
MUTATING, VALIDATING = (
    f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations"
    for kind in ("mutating", "validating")
)


async def find_lease(api: Api, lease: tuple[str, str] = DEFAULT_LEASE) -> tuple[str, str]:
    """The default one stands for the install's, in whatever namespace that is.

    The webhook's Service tells. A tenant can make a Lease or a pod of any name, and not that.
    """
    if lease != DEFAULT_LEASE:
        return lease
    try:
        configuration = await api.get(f"{MUTATING}/{CONFIGURATION}")
    except ApiError:
        return lease
    services = (hook["clientConfig"].get("service") for hook in configuration.get("webhooks", ()))
    return next(((each["namespace"], lease[1]) for each in services if each), lease)


async def routed_namespaces(api: Api, **query: str) -> list[str] | None:
    """None if none of the configurations that the query lists has our webhook."""
    configurations = (await api.get(MUTATING, **query))["items"]
    hooks = {hook["name"]: hook for each in configurations for hook in each.get("webhooks", ())}
    if ROUTING_HOOK not in hooks:
        return None
    selector = msgspec.convert(hooks[ROUTING_HOOK].get("namespaceSelector", {}), LabelSelector)
    return [
        item["metadata"]["name"]
        for item in await list_items(api, "/api/v1/namespaces", fieldSelector="status.phase=Active")
        if selector.matches(item["metadata"].get("labels", {}))
    ]
