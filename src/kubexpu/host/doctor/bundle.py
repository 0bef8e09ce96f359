"""A support bundle. It holds chosen facts, and never a copy of a file, a log or an object."""

import io
import json
import platform
import tarfile
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

import msgspec

from kubexpu.errors import KubexpuError
from kubexpu.files import write_atomically
from kubexpu.host.doctor.cluster import card_resources
from kubexpu.host.doctor.layers.versions import known_versions
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Report, as_document, as_lines
from kubexpu.host.doctor.survey import Survey
from kubexpu.host.scrubbing import scrub
from kubexpu.kube.api import Json
from kubexpu.kube.nodes import read_node
from kubexpu.vendors.patience import unless_hung

_DIRECTORY = "kubexpu-doctor"
_NODE_INFO = (
    "architecture",
    "containerRuntimeVersion",
    "kernelVersion",
    "kubeletVersion",
    "osImage",
)


def is_bundle(path: Path) -> bool:
    """An empty file counts, such as one from mktemp."""
    if not path.is_file():
        return False
    try:
        with tarfile.open(path, "r:gz") as archive:
            first = archive.next()
    except (OSError, EOFError, tarfile.TarError):
        return path.stat().st_size == 0
    return first is not None and first.name.startswith(f"{_DIRECTORY}/")


def write_bundle(
    path: Path, reports: Sequence[Report], node: Node | None, survey: Survey | None
) -> None:
    documents: dict[str, object] = {"report": as_document(reports)}
    if node:
        documents["host"] = {"format": 1} | _host(node)
    if survey:
        documents["nodes"] = {"format": 1, "nodes": [_node(item) for item in survey.nodes]}
    scrubbed = msgspec.convert(scrub(msgspec.to_builtins(reports)), list[Report])
    texts = {
        "report.txt": "\n".join([f"kubexpu {version('kubexpu')}", "", *as_lines(scrubbed)]),
        **{
            f"{name}.json": json.dumps(scrub(msgspec.to_builtins(each)), indent=2)
            for name, each in documents.items()
        },
    }
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in texts.items():
            member = tarfile.TarInfo(f"{_DIRECTORY}/{name}")
            member.size = len(encoded := f"{text}\n".encode(errors="replace"))
            archive.addfile(member, io.BytesIO(encoded))
    write_atomically(path, content.getvalue(), mode=0o600)


def _host(node: Node) -> Json:
    sections: dict[str, Callable[[], object]] = {
        "system": lambda: {
            "name": node.host.settings("/etc/os-release").get("PRETTY_NAME"),
            "architecture": platform.machine(),
            "product": node.host.text("/sys/class/dmi/id/product_name"),
            "kernel": node.kernel.release,
            "modules": sorted(node.kernel.loaded),
        },
        "pci": lambda: [card._asdict() for card in node.bus],
        "versions": lambda: known_versions(node),
        "drivers": lambda: node.answers,
        "engines": lambda: [
            {"kind": each.kind, "config": each.config, "running": each.running}
            for each in node.engines
        ],
        "runtime": lambda: node.configuration,
        "cgroup_driver": lambda: node.kubelet and node.kubelet.cgroup_driver,
        "plugins": lambda: node.plugins,
    }
    facts: Json = {}
    for name, read in sections.items():
        try:
            facts[name] = unless_hung(read, node.patience / 5)
        except (KubexpuError, OSError):  # The report says why.
            facts[name] = None
    return facts


def _node(item: Json) -> Json:
    status, node = item.get("status", {}), read_node(item)
    return {
        "name": node.name,
        **{key: status.get("nodeInfo", {}).get(key) for key in _NODE_INFO},
        "conditions": {each["type"]: each["status"] for each in status.get("conditions", ())},
        "capacity": card_resources(item, "capacity"),
        "allocatable": card_resources(item),
        "report": node.report,
    }
