"""Starts and removes a sandbox."""

import asyncio
import re
import secrets
import socket
import subprocess
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.sandbox import cards, cgroups, product
from kubexpu.sandbox.helm import fetch_helm
from kubexpu.sandbox.hub import OWN_NAMESPACES
from kubexpu.sandbox.images import build_images
from kubexpu.sandbox.layout import (
    DEFAULT_KUBERNETES,
    MOST_NODES,
    Layout,
    NodePlan,
    Plan,
    PodSecurity,
    Runtime,
    minor_of,
)
from kubexpu.sandbox.pki import create_identities
from kubexpu.sandbox.preflight import check_host
from kubexpu.sandbox.programs import fetch_programs
from kubexpu.sandbox.prometheus import record_url, wait_until_scraping
from kubexpu.sandbox.prometheus_programs import fetch_prometheus
from kubexpu.sandbox.readiness import wait_until_ready
from kubexpu.sandbox.supervisor import python_module
from kubexpu.sandbox.teardown import down, is_running

LAST_WITH_DOCKERSHIM = 23
FIRST_WITH_POD_SECURITY = 25


def plan_nodes(models: Sequence[str], runtimes: Sequence[str]) -> tuple[NodePlan, ...]:
    """One runtime serves every node, or each node has its own."""
    if not 1 <= len(models) <= MOST_NODES:
        raise UsageError(f"a sandbox has 1 to {MOST_NODES} nodes, not {len(models)}")
    if len(runtimes) not in (1, len(models)):
        raise UsageError(f"name one runtime, or one for each of the {len(models)} nodes")
    if unknown := set(runtimes) - set(Runtime):
        raise UsageError(f"unknown runtime {unknown.pop()!r}; choose from {', '.join(Runtime)}")
    return tuple(
        NodePlan(number, cards.server(model).name, Runtime(runtimes[number % len(runtimes)]))
        for number, model in enumerate(models)
    )


def up(
    layout: Layout,
    nodes: tuple[NodePlan, ...],
    *,
    kubernetes: str = DEFAULT_KUBERNETES,
    prometheus: bool = False,
    with_kubexpu: bool = True,
    pod_security: PodSecurity = PodSecurity.PRIVILEGED,
    progress: Callable[[str], None] = lambda _: None,
) -> None:
    """Returns when every node offers its cards, or without kubexpu when it is ready. After a
    failure, nothing is left."""
    if not re.fullmatch(r"1\.\d+(\.\d+)?", kubernetes := kubernetes.removeprefix("v")):
        raise UsageError(
            f"{kubernetes!r} is not a Kubernetes version, such as {DEFAULT_KUBERNETES}"
        )
    runtimes = {node.runtime for node in nodes}
    if Runtime.DOCKER in runtimes and minor_of(kubernetes) > LAST_WITH_DOCKERSHIM:
        raise UsageError(
            f"kubelet runs Docker only up to 1.{LAST_WITH_DOCKERSHIM}; add --kubernetes 1.22"
        )
    if (
        pod_security is not PodSecurity.PRIVILEGED
        and minor_of(kubernetes) < FIRST_WITH_POD_SECURITY
    ):
        raise UsageError(f"--pod-security needs Kubernetes 1.{FIRST_WITH_POD_SECURITY} or later")
    check_host()
    programs = fetch_programs(kubernetes, progress, runtimes)
    if not programs.has_cdi:
        progress("This host's containerd has no CDI, so the nodes use kubexpu-runtime")
        nodes = tuple(map(_without_cdi, nodes))
    name = cgroups.PREFIX + secrets.token_hex(4)
    plan = Plan(
        nodes=nodes,
        program_dirs=tuple(map(str, programs.directories)),
        cni_dir=str(programs.cni_dir),
        cgroups=tuple(str(parent / name) for parent in cgroups.parents()),
        kubernetes=kubernetes,
        engine_dirs={key: tuple(map(str, dirs)) for key, dirs in programs.engine_dirs.items()},
        prometheus=str(fetch_prometheus(progress)) if prometheus else None,
        with_kubexpu=with_kubexpu,
        pod_security=pod_security,
    )
    helm = fetch_helm(progress) if with_kubexpu else None
    _claim(layout, plan)
    try:
        if helm:
            product.render_chart(layout, helm)
        progress("Starting the control plane")
        _start_hub(layout, plan)
        asyncio.run(wait_until_ready(layout, plan, progress))
        if prometheus:
            progress("Waiting for Prometheus's first scrapes")
            asyncio.run(wait_until_scraping(layout))
    except BaseException:
        down(layout)
        raise


def _without_cdi(node: NodePlan) -> NodePlan:
    uses_cdi = node.runtime is Runtime.CONTAINERD
    return replace(node, runtime=Runtime.CONTAINERD_NO_CDI) if uses_cdi else node


def _claim(layout: Layout, plan: Plan) -> None:
    if is_running(layout):
        raise KubexpuError("a sandbox is already up; `kubexpu sandbox down` removes it")
    down(layout)
    layout.directory.mkdir(parents=True, exist_ok=True)
    if any(layout.directory.iterdir()):
        raise UsageError(
            f"{layout.directory} holds other files; a sandbox needs an empty directory"
        )
    layout.directory.chmod(0o700)
    layout.write_plan(plan)


def _start_hub(layout: Layout, plan: Plan) -> None:
    layout.logs.mkdir()
    build_images(layout.registry)
    with (
        socket.create_server(("127.0.0.1", 0), backlog=256) as listener,
        socket.create_server(("127.0.0.1", 0)) as for_prometheus,
        (layout.logs / "hub.log").open("w") as log,
    ):
        create_identities(layout, plan, listener.getsockname()[1])
        listeners = [listener.fileno()]
        if plan.prometheus:
            record_url(layout, for_prometheus.getsockname()[1])
            listeners.append(for_prometheus.fileno())
        hub = python_module("kubexpu.sandbox.hub", str(layout.directory), *map(str, listeners))
        # Setsid forks, so the sandbox outlives this command and is nobody's child to reap.
        subprocess.run(
            ["setsid", "--fork", *OWN_NAMESPACES, "--net", *hub],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=plan.environment(),
            umask=0o022,
            pass_fds=listeners,
            preexec_fn=lambda: cgroups.enter(plan.cgroups, "hub"),
            check=True,
        )
