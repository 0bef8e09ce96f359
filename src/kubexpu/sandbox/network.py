"""Joins the nodes to the hub. It runs in the hub's own network namespace."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from kubexpu.sandbox.layout import API_ADDRESS, HUB_ADDRESS, NETWORK, NodePlan

FORWARDING = Path("/proc/sys/net/ipv4/ip_forward")
"""One for each network namespace, so the host's is not touched."""


def namespace_of(node: NodePlan) -> Path:
    return Path("/run/netns", node.name)


def build_network(nodes: Sequence[NodePlan]) -> None:
    FORWARDING.write_text("1")
    _ip(
        "link set lo up",
        f"address add {API_ADDRESS}/32 dev lo",
        "link add hub type bridge",
        f"address add {HUB_ADDRESS}/24 dev hub",
        "link set hub up",
    )
    for node in nodes:
        _ip(
            f"netns add {node.name}",
            f"link add {node.name} type veth peer name eth0 netns {node.name}",
            f"link set {node.name} master hub up",
            f"route add {node.pod_range} via {node.address}",
        )
        _ip(
            "link set lo up",
            f"address add {node.address}/24 dev eth0",
            "link set eth0 up",
            f"route add {NETWORK} via {HUB_ADDRESS}",
            namespace=node.name,
        )


def _ip(*commands: str, namespace: str | None = None) -> None:
    where = ["-netns", namespace] if namespace else []
    subprocess.run(["ip", *where, "-batch", "-"], input="\n".join(commands), text=True, check=True)
