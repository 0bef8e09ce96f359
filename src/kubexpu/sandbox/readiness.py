"""Knows when a sandbox can take pods, and says why when it cannot."""

from collections.abc import Callable
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, ApiError, connect
from kubexpu.kube.keys import SCHEDULER_NAME
from kubexpu.kube.nodes import read_node
from kubexpu.model.cluster import Node
from kubexpu.model.request import SLICE_RESOURCES
from kubexpu.sandbox import cgroups
from kubexpu.sandbox.layout import Layout, Plan
from kubexpu.sandbox.supervisor import RESTART_NOTICE
from kubexpu.waiting import wait_until

STARTUP_SECONDS = 180
TOLERATED_RESTARTS = 3
QUOTED_LINES = 5

_PROBE = {
    "metadata": {"generateName": "probe-"},
    "spec": {
        "containers": [
            {"name": "c", "image": "none", "resources": {"limits": {"nvidia.com/gpu": 1}}}
        ]
    },
}


async def wait_until_ready(layout: Layout, plan: Plan, progress: Callable[[str], None]) -> None:
    async with connect(layout.kubeconfig) as api:

        async def obstacle() -> str | None:
            if not cgroups.processes(plan.cgroups[:1]):
                raise KubexpuError("the sandbox stopped")
            notices = "".join(
                log.read_text() for log in _supervisor_logs(layout, plan) if log.exists()
            )
            if notices.count(RESTART_NOTICE) > TOLERATED_RESTARTS:
                raise KubexpuError("a part of the sandbox keeps failing")
            try:
                reason = await _obstacle(api, plan)
            except ApiError as error:
                reason = f"the control plane is not ready: {error}"
            if reason:
                progress(f"Waiting: {reason.partition(':')[0]}")
            return reason

        try:
            await wait_until(obstacle, seconds=STARTUP_SECONDS)
        except KubexpuError as error:
            raise KubexpuError(f"{error}\n{_last_words(layout)}") from None


async def _obstacle(api: Api, plan: Plan) -> str | None:
    nodes = {node.name: node for node in map(read_node, (await api.get("/api/v1/nodes"))["items"])}
    if not plan.nodes:
        return None
    for planned in plan.nodes:
        if reason := _node_obstacle(nodes.get(planned.name), plan.with_kubexpu):
            return f"{planned.name} {reason}"
    await api.get("/api/v1/namespaces/default/serviceaccounts/default")
    await api.get("/api/v1/namespaces/default/configmaps/kube-root-ca.crt")
    if not plan.with_kubexpu:
        return None
    # The webhook listens only once the scheduler has the whole picture.
    probe = await api.create("/api/v1/namespaces/kubexpu/pods", _PROBE, dryRun="All")
    return None if probe["spec"]["schedulerName"] == SCHEDULER_NAME else "the webhook is not up"


def _node_obstacle(node: Node | None, has_agent: bool) -> str | None:
    if node is None:
        return "has not joined"
    if node.taints:
        return f"is not ready: {node.taints[0]}"
    if not has_agent:
        return None
    offered = [
        not node.report.withheld
        and node.allocatable.get(inventory.resource) == len(inventory.chips)
        and node.allocatable.get(SLICE_RESOURCES[inventory.vendor])
        for inventory in node.report.inventories
    ]
    return None if offered and all(offered) else "does not offer its cards yet"


def _supervisor_logs(layout: Layout, plan: Plan) -> list[Path]:
    return [layout.logs / f"{name}.log" for name in ("hub", *(node.name for node in plan.nodes))]


def _last_words(layout: Layout) -> str:
    """The logs go when the sandbox does, so the error carries their ends."""
    return "\n".join(
        f"{log.relative_to(layout.logs)}: {line[:300]}"
        for log in sorted(layout.logs.rglob("*.log"))
        for line in log.read_text(errors="replace").splitlines()[-QUOTED_LINES:]
    )
