"""Adds the definitions of PodGroup and Queue, and RuntimeClasses, to a cluster that lacks them."""

from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from pathlib import Path

import yaml

from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.waiting import wait_until

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
SERVED_WITHIN_SECONDS = 30


async def install_missing(api: Api) -> list[str]:
    """Returns the names of those it added, once they are served. One that exists is left as is."""
    definitions: list[Json] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
    added = [
        each["metadata"]["name"] for each in definitions if await _create(api, DEFINITIONS, each)
    ]
    for name in added:
        await wait_until(partial(_why_unserved, api, name), seconds=SERVED_WITHIN_SECONDS)
    return added


async def add_runtime_classes(api: Api, handlers: Mapping[str, str]) -> list[str]:
    """Returns the names of those it added. One that exists is left as it is."""
    labels = {"app.kubernetes.io/managed-by": "kubexpu"}
    classes = {
        name: {"metadata": {"name": name, "labels": labels}, "handler": handler}
        for name, handler in handlers.items()
    }
    return [name for name, item in classes.items() if await _create(api, RUNTIME_CLASSES, item)]


async def _create(api: Api, path: str, item: Json) -> bool:
    try:
        await api.create(path, item)
    except ApiError as error:
        if error.status != HTTPStatus.CONFLICT:
            raise
        return False
    return True


async def _why_unserved(api: Api, name: str) -> str | None:
    conditions = (await api.get(f"{DEFINITIONS}/{name}"))["status"].get("conditions") or ()
    if any((each["type"], each["status"]) == ("Established", "True") for each in conditions):
        return None
    objections = (each["message"] for each in conditions if each["status"] == "False")
    return "; ".join((f"{name} is not served yet", *objections))
