"""Which nodes are checked, and what keeps the test pods off one."""

import asyncio
import time
from collections.abc import Sequence
from datetime import datetime
from http import HTTPStatus

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.host.doctor.cluster import card_resources
from kubexpu.host.doctor.metrics.survey import Item
from kubexpu.host.doctor.survey import has_agent
from kubexpu.host.verify.cluster.targets import VENDOR_PREFIXES
from kubexpu.host.verify.report import Finding, judged, not_checked
from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.installation import AGENT_PODS
from kubexpu.kube.mirror import list_items
from kubexpu.kube.nodes import CORDON, NODES, read_node
from kubexpu.model.selectors import Taint
from kubexpu.model.units import counted

_STARTING_SECONDS = 15
"""Helm returns once the agents' pods are ready, and their nodes offer cards a little later."""


async def choose_nodes(
    api: Api, names: Sequence[str], selector: str, home: str
) -> tuple[list[Json], dict[str, Item]]:
    """The nodes, and by node the agents' pods, which are in the namespace `home`."""
    deadline = time.monotonic() + _STARTING_SECONDS
    while True:
        nodes, agents = await _nodes(api, names, selector), await _agents(api, home)
        bare = (name for name, item in nodes.items() if name in agents and not _offers_cards(item))
        if not any(_is_new(agents[name]) for name in bare) or time.monotonic() > deadline:
            break
        await asyncio.sleep(1)

    def may_have_cards(name: str, item: Json) -> bool:
        return has_agent(item) or _offers_cards(item) or (name in agents and not agents[name].ready)

    if chosen := [item for name, item in nodes.items() if names or may_have_cards(name, item)]:
        return chosen, agents
    among = f"that {selector!r} selects" if selector else "in the cluster"
    raise KubexpuError(
        f"found no cards on the {counted(len(nodes), 'node')} {among}; run `kubexpu doctor`"
    )


def obstacle(item: Json, *, named: bool) -> Finding | None:
    """Why no pod is sent to the node. Naming it overrides its cordon and its taints."""
    node = read_node(item)
    if not node.report.inventories and _offers_cards(item) and not node.invalid:
        return not_checked("another plugin serves its cards")
    if node.down:
        return judged(False, "it is not ready; run `kubexpu doctor --local` there")
    if not named and (taints := [*filter(_keeps_off, node.taints)]):
        state = "is cordoned" if CORDON in taints else f"has the taint {taints[0]}"
        return not_checked(f"it {state}; to check it all the same, give its name")
    if not node.report.inventories:
        return judged(False, f"{node.invalid or 'no agent reports cards'}; run `kubexpu doctor`")
    return None


async def _nodes(api: Api, names: Sequence[str], selector: str) -> dict[str, Json]:
    try:
        items = await list_items(api, NODES, labelSelector=selector)
    except ApiError as error:
        if error.status == HTTPStatus.BAD_REQUEST:
            raise UsageError(f"--selector is not a label selector: {error}") from error
        raise
    nodes = {item["metadata"]["name"]: item for item in items}
    if unknown := [name for name in names if name not in nodes]:
        raise UsageError(f"the cluster has no node {', '.join(map(repr, unknown))}")
    return {name: nodes[name] for name in names} or nodes


async def _agents(api: Api, home: str) -> dict[str, Item]:
    """Only in kubexpu's own namespace, for any tenant can give a pod these labels."""
    items = await list_items(api, f"/api/v1/namespaces/{home}/pods", labelSelector=AGENT_PODS)
    pods = sorted(map(Item.read, items), key=lambda pod: pod.ready)
    return {pod.spec.get("nodeName", ""): pod for pod in pods}


def _is_new(agent: Item) -> bool:
    return any(
        time.time() - datetime.fromisoformat(changed).timestamp() < _STARTING_SECONDS
        for each in agent.status.get("conditions", ())
        if (changed := each.get("lastTransitionTime"))
    )


def _keeps_off(taint: Taint) -> bool:
    """A vendor's taint is there for the pods that ask for no card."""
    return taint.effect != "PreferNoSchedule" and not taint.key.startswith(VENDOR_PREFIXES)


def _offers_cards(item: Json) -> bool:
    return any(amount != "0" for amount in card_resources(item).values())
