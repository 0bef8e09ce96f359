"""Checks the webhook, which the test pods do without, by a dry run in a namespace it serves."""

import msgspec

from kubexpu.host.verify.cluster import manifests
from kubexpu.host.verify.report import Finding, judged, not_checked
from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.installation import MUTATING
from kubexpu.kube.keys import SCHEDULER_NAME
from kubexpu.kube.mirror import pages
from kubexpu.model.selectors import LabelSelector

_HOOK = "pods.kubexpu.io"


async def check_routing(api: Api, namespace: str, image: str, limits: manifests.Limits) -> Finding:
    try:
        configurations = (await api.get(MUTATING))["items"]
        hooks = {hook["name"]: hook for each in configurations for hook in each.get("webhooks", ())}
        if _HOOK not in hooks:
            return judged(False, f"no MutatingWebhookConfiguration has {_HOOK}")
        selector = msgspec.convert(hooks[_HOOK].get("namespaceSelector", {}), LabelSelector)
        if not (served := await _namespaces(api, selector)):
            return not_checked("it is limited to chosen namespaces, and none is chosen")
        where = next((name for name in (namespace, "default") if name in served), served[0])
        spec = manifests.plain_spec(manifests.container(manifests.CONTAINER, image, limits, ""))
        pod = {"metadata": {"generateName": "kubexpu-verify-"}, "spec": spec}
        reply = await api.create(f"/api/v1/namespaces/{where}/pods", pod, dryRun="All")
    except ApiError as error:
        return not_checked(str(error))
    if reply["spec"]["schedulerName"] == SCHEDULER_NAME:
        return judged(True, f"a card pod in {where} is routed to kubexpu")
    return judged(
        False,
        f"a card pod in {where} is left to {reply['spec']['schedulerName']}: the API server does "
        "not reach the webhook, or does not trust its certificate",
    )


async def _namespaces(api: Api, selector: LabelSelector) -> list[str]:
    return [
        item["metadata"]["name"]
        async for page in pages(api, "/api/v1/namespaces", fieldSelector="status.phase=Active")
        for item in page["items"]
        if selector.matches(item["metadata"].get("labels", {}))
    ]
