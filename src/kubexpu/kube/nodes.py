"""Reads a Node object into the model, and writes an agent's report."""

import msgspec

from kubexpu.kube.api import Json
from kubexpu.kube.cordons import with_cordons
from kubexpu.kube.keys import NODE_REPORT
from kubexpu.kube.resources import read_amounts
from kubexpu.model.cluster import Node, NodeReport
from kubexpu.model.selectors import Taint

NODES = "/api/v1/nodes"
CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")

MOST_CHIPS = 128
LARGEST_FIGURE = 2**24
"""In MiB, 16 TiB. Placement keeps a chip's figures in 32 bits."""


def read_node(item: Json) -> Node:
    metadata, spec = item["metadata"], item.get("spec", {})
    taints = msgspec.convert(spec.get("taints", ()), tuple[Taint, ...])
    # A controller adds this taint to a cordoned node, but only a moment later.
    if spec.get("unschedulable") and CORDON not in taints:
        taints += (CORDON,)
    report, invalid = _read_report(metadata)
    conditions = item.get("status", {}).get("conditions") or ()
    return Node(
        name=metadata["name"],
        labels=metadata.get("labels", {}),
        taints=taints,
        down=any(each["type"] == "Ready" and each["status"] != "True" for each in conditions),
        allocatable=dict(read_amounts(item.get("status", {}).get("allocatable"))),
        report=report,
        invalid=invalid,
    )


def report_annotation(report: NodeReport) -> dict[str, str]:
    return {NODE_REPORT: msgspec.json.encode(report).decode()}


def _read_report(metadata: Json) -> tuple[NodeReport, str | None]:
    text = metadata.get("annotations", {}).get(NODE_REPORT, "{}")
    try:
        report = msgspec.json.decode(text, type=NodeReport)
        _check(report)
    except (ValueError, RecursionError) as error:
        return NodeReport(), f"{NODE_REPORT} is malformed: {error}"
    return with_cordons(report, metadata), None


def _check(report: NodeReport) -> None:
    chips = [chip for inventory in report.inventories for chip in inventory.chips]
    if len(chips) > MOST_CHIPS:
        raise ValueError(f"it lists {len(chips)} chips, and at most {MOST_CHIPS} are served")
    if len({chip.id for chip in chips}) < len(chips):
        raise ValueError("it lists a chip twice")
    if len({inventory.vendor for inventory in report.inventories}) < len(report.inventories):
        raise ValueError("it lists a vendor twice")
    for chip in chips:
        sizes = chip.memory_mib, chip.memory_mib * chip.memory_ratio, 100 * chip.core_ratio
        if not all(0 <= each <= LARGEST_FIGURE for each in (*sizes, chip.index, chip.max_slices)):
            raise ValueError(f"a figure of chip {chip.index} is not from 0 to {LARGEST_FIGURE}")
    for usage in report.departing.values():
        if not all(0 <= each <= LARGEST_FIGURE for each in msgspec.structs.astuple(usage)):
            raise ValueError(f"what departing pods hold is not from 0 to {LARGEST_FIGURE}")
