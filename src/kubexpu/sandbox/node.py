"""The first process of a node: `python -m kubexpu.sandbox.node DIRECTORY NUMBER`."""

import asyncio
import os
import socket
import subprocess
import sys
from pathlib import Path

from kubexpu import linux
from kubexpu.model.chips import Vendor
from kubexpu.sandbox import cards, cgroups, docker, node_services, product
from kubexpu.sandbox.layout import Layout, NodePlan, Plan, Runtime
from kubexpu.sandbox.node_root import enter_private_root
from kubexpu.sandbox.registry import serve_registry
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
    if cards.server(node.model).vendor is Vendor.ASCEND:
        _add_run_user()
    subprocess.run(["ldconfig", "-X"], check=True)
    os.environ["PATH"] = ":".join((*plan.engine_dirs.get(node.runtime, ()), os.environ["PATH"]))
    asyncio.run(_serve(layout, plan, node))


def _add_run_user() -> None:
    """As Ascend's installer demands. /etc is the node's own overlay."""
    for name, rest in (("passwd", "1900:1900::/nonexistent:/usr/sbin/nologin"), ("group", "1900:")):
        if "HwHiAiUser:" not in (entries := Path("/etc", name).read_text()):
            Path("/etc", name).write_text(f"{entries}HwHiAiUser:x:{rest}\n")


async def _serve(layout: Layout, plan: Plan, node: NodePlan) -> None:
    supervisor = Supervisor(layout.logs / node.name, layout.held(node.name))
    if plan.with_kubexpu:
        supervisor.start("agent", product.agent(layout, node))
    if node.runtime is Runtime.DOCKER:
        # Docker has no mirror for a registry that an image's name spells out.
        await serve_registry(layout.registry, "127.0.0.1", 80)
        supervisor.start("containerd", docker.containerd())
        await _wait_for(node_services.CONTAINERD_SOCKET)
        supervisor.start("dockerd", docker.dockerd())
        await _wait_for(docker.DOCKER_SOCKET)
    else:
        supervisor.start("containerd", node_services.containerd(plan, node))
        await _wait_for(node_services.CONTAINERD_SOCKET)
    supervisor.start("kubelet", node_services.kubelet(layout, node))
    await asyncio.Event().wait()


async def _wait_for(listener: Path) -> None:
    async def is_missing() -> str | None:
        return None if listener.exists() else f"there is no {listener}"

    await wait_until(is_missing, seconds=60, interval=0.05)


if __name__ == "__main__":
    main(*sys.argv[1:])
