"""Runs the example workloads and collects what each one saw of its cards."""

import asyncio
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Json
from kubexpu.kube.nodes import read_node
from kubexpu.kube.pods import read_pod
from kubexpu.model.assignment import chips_by_id
from kubexpu.model.request import WHOLE, Request
from kubexpu.model.units import counted, format_mib
from kubexpu.native import native_path
from kubexpu.sandbox import cards, cluster
from kubexpu.sandbox.layout import Layout
from kubexpu.sandbox.supervisor import python_module
from kubexpu.sandbox.teardown import down
from kubexpu.waiting import wait_until

MODELS = ("a100", "310", "910c", "910b")
WORKLOADS = Path(__file__).parent / "workloads.yaml"
SHOWCASE = Path(__file__).parent / "showcase.yaml"
SHOWCASE_FAULT = "node-0", 7, "48"
"""An A100's Xid."""
WORKLOAD_SECONDS = 90
OUT_OF_MEMORY = (2, 207001)
"""CUDA's code and CANN's."""

LOCAL_SLICES = (("910b", "ascend", 8), ("a100", "nvidia", 4))
"""Server, vendor and GiB."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    workload: str
    asked: str
    node: str
    server: str
    chips: tuple[int, ...] = ()
    seen: str
    """What the workload itself reported."""


def run_on_cluster(layout: Layout, progress: Callable[[str], None]) -> list[Outcome]:
    with running_demo(layout, progress) as outcomes:
        return outcomes


@contextmanager
def running_demo(layout: Layout, progress: Callable[[str], None]) -> Iterator[list[Outcome]]:
    """The cluster is up, with the workloads running, for as long as this lasts."""
    nodes = cluster.plan_nodes(MODELS, ["containerd"])
    down(layout)  # An earlier demo may have been killed.
    cluster.up(layout, nodes, progress=progress)
    try:
        progress("Running the workloads")
        logs = asyncio.run(_run_workloads(layout))
        chips = {
            node.name: chips_by_id(node.report.inventories)
            for node in map(read_node, _list(layout, "nodes"))
        }
        servers = {node.name: node.model for node in nodes}
        outcomes = [
            Outcome(
                workload=pod.labels.get("app", pod.name),
                asked=_describe_request(request),
                node=pod.node,
                server=servers[pod.node],
                chips=tuple(
                    chips[pod.node][each].index for each in pod.assignment[request.container]
                ),
                seen=_describe_log(logs[pod.name]),
            )
            for pod in map(read_pod, _list(layout, "pods"))
            for request in pod.requests
            if pod.node and pod.assignment
        ]
        yield sorted(outcomes, key=lambda outcome: (outcome.node, outcome.workload))
    finally:
        progress("Cleaning up")
        down(layout)


def add_showcase(layout: Layout) -> None:
    """Gives the dashboard something of everything to show."""
    _output([*layout.kubectl(), "create", "--filename", str(SHOWCASE)])
    node, chip, code = SHOWCASE_FAULT
    cards.inject_fault(layout.cards(node), chip, code)


def run_without_cluster() -> list[Outcome]:
    outcomes = []
    for server, vendor, gib in LOCAL_SLICES:
        with tempfile.TemporaryDirectory() as state:
            run = ["run", "--simulate", server, "--state", state, "--memory", f"{gib}Gi"]
            probe = [str(native_path("workload/cardprobe")), vendor, "fill", "64", "info"]
            log = _output([*python_module("kubexpu", *run), "--", *probe])
        outcomes.append(
            Outcome(
                workload=f"{vendor}-slice",
                asked=f"{gib} GiB",
                node="this host",
                server=server,
                seen=_describe_log(log),
            )
        )
    return outcomes


async def _run_workloads(layout: Layout) -> dict[str, str]:
    """Each pod's log, once it has said what it sees, which is the last thing that it says."""
    expected = sum(1 for _ in yaml.safe_load_all(WORKLOADS.read_text()))
    logs: dict[str, str] = {}

    async def obstacle() -> str | None:
        pods = _list(layout, "pods")
        for pod in pods:
            name, status = pod["metadata"]["name"], pod["status"]
            if status["phase"] == "Pending":
                return f"{name} has not started: {status.get('containerStatuses') or status}"
            if "info" not in _steps(logs.get(name, "")):
                logs[name] = _output([*layout.kubectl(), "logs", name])
                if "info" not in _steps(logs[name]):
                    return f"{name} has not reported on its cards: {logs[name]}"
        return None if len(pods) == expected else f"{len(pods)} of {expected} pods exist"

    _output([*layout.kubectl(), "create", "--filename", str(WORKLOADS)])
    await wait_until(obstacle, seconds=WORKLOAD_SECONDS, interval=0.5)
    return logs


def _describe_request(request: Request) -> str:
    if not request.limited:
        return counted(request.cards, "whole chip")
    memory = format_mib(request.memory_mib) if request.memory_mib else f"{request.memory_percent}%"
    return (
        f"{memory}, {request.core_percent}% cores" if 0 < request.core_percent < WHOLE else memory
    )


def _describe_log(log: str) -> str:
    steps = _steps(log)
    if not steps["info"]["devices"]:
        raise KubexpuError(f"a workload saw no card: {log}")
    if fill := steps.get("fill"):
        if fill["code"] not in OUT_OF_MEMORY:
            raise KubexpuError(f"a slice failed with something other than out of memory: {log}")
        return f"refused after {fill['allocated_mib']} MiB ({fill['code']})"
    if "Test PASSED" in log.splitlines():
        return "vector addition: Test PASSED"
    return f"sees {counted(steps['info']['devices'], 'chip')}"


def _steps(log: str) -> dict[str, Json]:
    lines = (line for line in log.splitlines() if line.startswith("{") and line.endswith("}"))
    return {step["step"]: step for step in map(json.loads, lines)}


def _list(layout: Layout, kind: str) -> list[Json]:
    items: list[Json] = json.loads(_output([*layout.kubectl(), "get", kind, "-o=json"]))["items"]
    return items


def _output(command: Sequence[str]) -> str:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        raise KubexpuError(f"{' '.join(command)} failed: {result.stderr.strip()}")
    return result.stdout
