"""Checks the webhook, which the test pods do without, by a dry run in a namespace it serves."""

from kubexpu.host.verify.cluster import manifests
from kubexpu.host.verify.report import Finding, judged, not_checked
from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.installation import ROUTING_HOOK, routed_namespaces
from kubexpu.kube.keys import SCHEDULER_NAME


async def check_routing(api: Api, namespace: str, image: str, limits: manifests.Limits) -> Finding:
    try:
        if (served := await routed_namespaces(api)) is None:
            return judged(False, f"no MutatingWebhookConfiguration has {ROUTING_HOOK}")
        if not served:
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
