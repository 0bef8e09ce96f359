"""Empties a node through the API server, and gives it back. Kubelet's own rights are enough."""

from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, ApiError, Json, connect
from kubexpu.kube.references import controller_of
from kubexpu.model.units import first_names
from kubexpu.waiting import wait_until

CORDONED_BY_SETUP = "kubexpu.io/cordoned-by-setup"
"""Tells our cordon from an operator's, which must outlast the upgrade. Its value is a version."""

_RETURN_SECONDS = 120
_NAMED_PODS = 3


async def drain(
    kubeconfig: Path, node: str, *, force: bool, seconds: float, report: Callable[[str], None]
) -> None:
    async with connect(kubeconfig) as api:
        spec = (await api.get(_path(node))).get("spec", {})
        if not force:
            _refuse_to_lose(await _tenants(api, node))
        if not spec.get("unschedulable"):
            await _cordon(api, node, True)

        async def who_stays() -> str | None:
            pods = await _tenants(api, node)
            if not force:
                _refuse_to_lose(pods)
            reasons = [await _evict(api, pod) for pod in pods]
            if not reasons:
                return None
            report(reason := f"{node} still has {first_names(reasons, _NAMED_PODS)}")
            return reason

        await wait_until(who_stays, seconds=seconds, interval=1)


async def uncordon(kubeconfig: Path, node: str) -> None:
    """After a reboot the API server may be a while in coming back."""
    async with connect(kubeconfig) as api:

        async def attempt() -> str | None:
            try:
                metadata = (await api.get(_path(node)))["metadata"]
                if CORDONED_BY_SETUP in metadata.get("annotations", {}):
                    await _cordon(api, node, False)
            except ApiError as error:
                if not error.transient:
                    raise
                return str(error)
            return None

        await wait_until(attempt, seconds=_RETURN_SECONDS, interval=1)


async def _cordon(api: Api, node: str, on: bool) -> None:
    annotations = {CORDONED_BY_SETUP: "1" if on else None}
    change = {"metadata": {"annotations": annotations}, "spec": {"unschedulable": on or None}}
    await api.merge(_path(node), change)


async def _tenants(api: Api, node: str) -> list[Json]:
    """Not the pods that belong to the node, which would come straight back."""
    pods = (await api.get("/api/v1/pods", fieldSelector=f"spec.nodeName={node}"))["items"]
    return [
        pod
        for pod in pods
        if pod["status"].get("phase") not in ("Succeeded", "Failed")
        and _controller(pod) not in ("DaemonSet", "Node")
        and "kubernetes.io/config.mirror" not in pod["metadata"].get("annotations", {})
    ]


def _refuse_to_lose(pods: list[Json]) -> None:
    alone = [
        _name(pod)
        for pod in pods
        if _controller(pod) is None and "deletionTimestamp" not in pod["metadata"]
    ]
    if alone:
        raise KubexpuError(
            f"nothing would make {first_names(alone, _NAMED_PODS)} again after an eviction; "
            "move them, or give --force"
        )


async def _evict(api: Api, pod: Json) -> str:
    """Returns the pod's name, with the reason if it may not go yet."""
    metadata = pod["metadata"]
    if "deletionTimestamp" in metadata:
        return _name(pod)
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/eviction"
    options = {"preconditions": {"uid": metadata["uid"]}}
    try:
        await api.create(path, {"metadata": {"name": metadata["name"]}, "deleteOptions": options})
    except ApiError as error:
        if error.transient:
            return f"{_name(pod)} ({str(error).rstrip('.')})"
        if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            raise
    return _name(pod)


def _controller(pod: Json) -> str | None:
    return owner["kind"] if (owner := controller_of(pod["metadata"])) else None


def _name(pod: Json) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _path(node: str) -> str:
    return f"/api/v1/nodes/{quote(node, safe='')}"
