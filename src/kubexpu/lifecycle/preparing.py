"""Makes sure that Pod Security admits the agent, where that takes no protection from others."""

from http import HTTPStatus

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, ApiError

ENFORCE = "pod-security.kubernetes.io/enforce"
MODES = (ENFORCE, "pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/audit")

_PROBE = {
    "metadata": {"generateName": "kubexpu-probe-"},
    "spec": {"hostPID": True, "containers": [{"name": "probe", "image": "none"}]},
}


async def admit_agents(api: Api, namespace: str) -> bool:
    """Says whether it had to label the namespace."""
    path = f"/api/v1/namespaces/{namespace}"
    metadata = (await api.get(path))["metadata"]
    if not await _is_refused(api, path):
        return False
    others = await api.get(
        f"{path}/pods", labelSelector="app.kubernetes.io/name!=kubexpu", limit="1"
    )
    if level := metadata.get("labels", {}).get(ENFORCE):
        obstacle = f"it is labelled {level}"
    elif others["items"] or namespace == "default" or namespace.startswith("kube-"):
        obstacle = "others use it too"
    else:
        labels = dict.fromkeys(MODES, "privileged")
        change = {"resourceVersion": metadata["resourceVersion"], "labels": labels}
        await api.patch(path, {"metadata": change})
        return True
    raise KubexpuError(
        f"Pod Security refuses the agent in the namespace {namespace}, which is left as it is "
        f"because {obstacle}. Install into a new namespace with --create-namespace, or run: "
        f"kubectl label --overwrite namespace {namespace} {ENFORCE}=privileged"
    )


async def _is_refused(api: Api, path: str) -> bool:
    """The cluster's default level is in a file of the API server's, so only a trial shows it."""
    try:
        await api.create(f"{path}/pods", _PROBE, dryRun="All")
    except ApiError as error:
        if error.transient:
            raise
        return error.status == HTTPStatus.FORBIDDEN and "violates PodSecurity" in str(error)
    return False
