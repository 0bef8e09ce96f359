"""Reads from the API server what the doctor judges a cluster by."""

import asyncio
import secrets
from collections.abc import Awaitable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http import HTTPStatus
from typing import TypeVar

from kubexpu.host.doctor.logs import recognise
from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.checkups import CHECKUP, CHECKUP_REQUEST
from kubexpu.kube.installation import MUTATING, find_lease
from kubexpu.kube.keys import NODE_REPORT
from kubexpu.kube.lease import DURATION_SECONDS, RENEW_SECONDS, lease_path
from kubexpu.kube.mirror import list_items, pages
from kubexpu.kube.nodes import NODES, read_node

T = TypeVar("T")

ANSWER_SECONDS = 90
_WRITERS = 16


@dataclass
class Survey:
    nodes: list[Json] = field(default_factory=list)
    unanswered: set[str] = field(default_factory=set)
    """The nodes whose agents were asked for fresh checks in vain."""
    troubles: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """Evidence from pods, by node and kind."""
    daemon_sets: list[Json] = field(default_factory=list)
    leader: bool | None = None
    """Whether the Lease's holder renews it. None without a Lease."""
    webhooks: list[str] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    """Why, by what."""


async def take_survey(api: Api, lease: tuple[str, str], *, refresh: bool) -> Survey:
    """Only the nodes must be readable."""
    result = Survey(nodes=await list_items(api, NODES))
    if refresh:
        await _refresh(api, result)

    async def read(name: str, reading: Awaitable[T], otherwise: T) -> T:
        try:
            return await reading
        except ApiError as error:
            result.unread[name] = str(error)
            return otherwise

    result.troubles, result.daemon_sets, result.leader, hooks = await asyncio.gather(
        read("pods", _troubles(api), {}),
        read("daemonsets", list_items(api, "/apis/apps/v1/daemonsets"), []),
        read("lease", _is_led(api, *await find_lease(api, lease)), None),
        read("webhooks", list_items(api, MUTATING), []),
    )
    result.webhooks = [hook["name"] for each in hooks for hook in each.get("webhooks", ())]
    return result


def annotation(node: Json, key: str) -> str:
    return str(node["metadata"].get("annotations", {}).get(key, ""))


def has_agent(node: Json) -> bool:
    """Or has had one. An agent whose driver is broken publishes no report."""
    return bool(annotation(node, NODE_REPORT) or annotation(node, CHECKUP))


async def _refresh(api: Api, result: Survey) -> None:
    """The one write that the doctor ever makes."""
    request, writers = secrets.token_hex(8), asyncio.Semaphore(_WRITERS)
    asked = {node["metadata"]["name"] for node in result.nodes if has_agent(node)}

    async def ask(name: str) -> None:
        async with writers:
            change = {"metadata": {"annotations": {CHECKUP_REQUEST: request}}}
            await api.patch(f"{NODES}/{name}", change)

    await asyncio.gather(*map(ask, asked))
    loop = asyncio.get_running_loop()
    deadline, result.unanswered = loop.time() + ANSWER_SECONDS, asked
    while result.unanswered and loop.time() < deadline:
        await asyncio.sleep(1 + len(asked) / 200)
        result.nodes = await list_items(api, NODES)
        result.unanswered = asked & {n["metadata"]["name"] for n in result.nodes if _owes_answer(n)}


def _owes_answer(node: Json) -> bool:
    """Another doctor may have asked since, and the answer to that is as fresh."""
    answered = annotation(node, CHECKUP_REQUEST) in annotation(node, CHECKUP)
    return not answered and not read_node(node).down


async def _is_led(api: Api, namespace: str, name: str) -> bool | None:
    path = lease_path(namespace, name)
    try:
        spec = (await api.get(path)).get("spec", {})
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise
    if spec.get("holderIdentity") and (renewed := spec.get("renewTime")):
        age = datetime.now(UTC) - datetime.fromisoformat(renewed)
        if abs(age.total_seconds()) < DURATION_SECONDS:
            return True
    # This machine's clock may be wrong.
    await asyncio.sleep(2 * RENEW_SECONDS)
    return bool((await api.get(path)).get("spec", {}) != spec)


async def _troubles(api: Api) -> dict[str, dict[str, list[str]]]:
    """Known messages of pods that are in trouble now."""
    troubles: dict[str, dict[str, list[str]]] = {}
    pending: dict[str, tuple[str, str]] = {}

    def note(node: str, pod: str, text: str) -> None:
        for each in recognise(text) if text else ():
            evidence = troubles.setdefault(node, {}).setdefault(each.kind, [])
            if (line := f"pod {pod}: {each.message}") not in evidence:
                evidence.append(line)

    unfinished = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
    async for page in pages(api, "/api/v1/pods", fieldSelector=unfinished):
        for pod in page["items"]:
            metadata = pod["metadata"]
            place = pod["spec"]["nodeName"], f"{metadata['namespace']}/{metadata['name']}"
            note(*place, _complaints(pod.get("status", {})))
            if pod.get("status", {}).get("phase") == "Pending":
                pending[metadata["uid"]] = place
    if pending:  # A sandbox or a mount that fails shows only in events.
        for event in await list_items(api, "/api/v1/events", fieldSelector="type=Warning"):
            if where := pending.get(event["involvedObject"].get("uid")):
                note(*where, event.get("message", ""))
    return troubles


def _complaints(status: Json) -> str:
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    return "\n".join(
        state["message"]
        for container in containers
        if not container.get("ready")
        for key in ("state", "lastState")
        for state in container.get(key, {}).values()
        if "message" in state
    )
