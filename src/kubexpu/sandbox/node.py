"""The first process of a node: `python -m kubexpu.sandbox.node DIRECTORY NUMBER`."""

import asyncio
import os
import socket
import subprocess
import sys
from pathlib import Path

from kubexpu import linux
from kubexpu.sandbox import cgroups, node_services, product
from kubexpu.sandbox.layout import Layout, NodePlan, Plan
from kubexpu.sandbox.node_root import enter_private_root
from kubexpu.sandbox.supervisor import Supervisor
from kubexpu.waiting import wait_until


def main(directory: str, number: str) -> None:
    if os.getpid() != 1:
        sys.exit("a node starts only in namespaces of its own; use `kubexpu sandbox up`")
    layout = Layout(Path(directory))
    plan = layout.read_plan()
    node = plan.nodes[int(number)]

    cgroups.enter(plan.cgroups, node.name)
    linux.unshare(linux.Namespace.CGROUP)
    socket.sethostname(node.name)
    enter_private_root(layout, node)
    subprocess.run(["ldconfig", "-X"], check=True)
    asyncio.run(_serve(layout, plan, node))


async def _serve(layout: Layout, plan: Plan, node: NodePlan) -> None:
    async def containerd_is_starting() -> str | None:
        return None if node_services.CONTAINERD_SOCKET.exists() else "containerd has no socket"

    supervisor = Supervisor(layout.logs / node.name)
    supervisor.start("containerd", node_services.containerd(plan, node))
    supervisor.start("agent", product.agent(layout, node))
    await wait_until(containerd_is_starting, seconds=60, interval=0.05)
    supervisor.start("kubelet", node_services.kubelet(layout, node))
    await asyncio.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
