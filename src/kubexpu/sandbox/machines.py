"""Reaches a running node from outside: a shell on it, and its power switch."""

import os
import signal
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.sandbox import cgroups
from kubexpu.sandbox.layout import Layout, NodePlan, Runtime


def find_node(layout: Layout, name: str) -> NodePlan:
    nodes = {node.name: node for node in layout.read_plan().nodes}
    if name not in nodes:
        raise UsageError(f"there is no node '{name}'; the sandbox has {', '.join(nodes)}")
    return nodes[name]


def command_on(layout: Layout, name: str, command: Sequence[str]) -> list[str]:
    """A command line that runs `command` as root on the node, with the node's programs."""
    plan, node = layout.read_plan(), find_node(layout, name)
    path = ":".join((*plan.engine_dirs.get(node.runtime, ()), plan.environment()["PATH"]))
    enter = ["nsenter", "--all", f"--target={first_process(layout, node)}", "--"]
    return [*enter, "/usr/bin/env", "-i", f"PATH={path}", *command]


def load_image(layout: Layout, archive: Path) -> None:
    """Imports it on every node, as one does in a cluster that has no registry."""

    def load_on(node: NodePlan) -> None:
        is_docker = node.runtime is Runtime.DOCKER
        load = ["docker", "load"] if is_docker else ["ctr", "-n", "k8s.io", "images", "import", "-"]
        with archive.open("rb") as content:
            command = command_on(layout, node.name, load)
            result = subprocess.run(command, stdin=content, capture_output=True, text=True)
        if result.returncode:
            raise KubexpuError(f"{node.name} cannot import {archive}: {result.stderr.strip()}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(load_on, layout.read_plan().nodes))


def reboot(layout: Layout, name: str) -> None:
    """As a power cut. The hub boots the node again a second later."""
    os.kill(first_process(layout, find_node(layout, name)), signal.SIGKILL)


def first_process(layout: Layout, node: NodePlan) -> int:
    for pid in cgroups.processes(layout.read_plan().cgroups[:1]):
        with suppress(OSError):
            arguments = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
            boot = [b"kubexpu.sandbox.node", bytes(layout.directory), b"%d" % node.number, b""]
            if arguments[-4:] == boot and _is_first_in_its_namespace(pid):
                return pid
    raise KubexpuError(f"{node.name} is not running")


def _is_first_in_its_namespace(pid: int) -> bool:
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line for line in status if line.startswith("NSpid:")).split()[-1] == "1"
