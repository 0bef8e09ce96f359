"""Reads a Node object into the model, and writes an agent's report."""

import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import astuple, replace

from kubexpu.inputs import decode_json
from kubexpu.kube.api import Json
from kubexpu.kube.cordons import with_cordons
from kubexpu.kube.keys import NODE_REPORT
from kubexpu.kube.resources import read_amounts
from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.cluster import Amounts, Node, NodeReport
from kubexpu.model.dialects.partitions import partition_of
from kubexpu.model.regimes import Part
from kubexpu.model.selectors import Taint

NODES = "/api/v1/nodes"
CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")

MOST_CHIPS = 128
MOST_PARTITIONS = 256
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
    allocatable = dict(read_amounts(item.get("status", {}).get("allocatable")))
    return Node(
        name=metadata["name"],
        labels=metadata.get("labels", {}),
        taints=taints,
        down=any(each["type"] == "Ready" and each["status"] != "True" for each in conditions),
        allocatable=allocatable,
        report=_with_foreign_partitions(report, allocatable),
        invalid=invalid,
        kubelet_minor=_kubelet_minor(item.get("status", {})),
    )


def _kubelet_minor(status: Json) -> int | None:
    version = re.match(r"v1\.(\d{1,3})", status.get("nodeInfo", {}).get("kubeletVersion", ""))
    return int(version[1]) if version else None


def report_annotation(report: NodeReport) -> dict[str, str]:
    return {NODE_REPORT: msgspec.json.encode(report).decode()}


def _read_report(metadata: Json) -> tuple[NodeReport, str | None]:
    text = metadata.get("annotations", {}).get(NODE_REPORT, "{}")
    try:
        report = decode_json(text, NodeReport)
        _check(report)
    except ValueError as error:
        return NodeReport(), f"{NODE_REPORT} is malformed: {error}"
    return with_cordons(report, metadata), None


def _with_foreign_partitions(report: NodeReport, allocatable: Amounts) -> NodeReport:
    """Where another plugin serves a vendor's cards, only the number of its partitions is known."""
    foreign, left = [], MOST_PARTITIONS
    for name, count in allocatable.items():
        if "/" not in name or not (named := partition_of(name)):
            continue
        if (count := min(count, left)) and all(
            each.vendor is not named.vendor for each in report.inventories
        ):
            left -= count
            part = Part(chip="", template="", resource=name)
            kinds = (named.kind,) if named.kind else ()
            chip = Chip(id="", index=0, uuid="", model=name, memory_mib=0, kinds=kinds, regime=part)
            chips = tuple(replace(chip, id=f"{name}#{n}", max_slices=0) for n in range(count))
            foreign.append(Inventory(vendor=named.vendor, server="", resource=name, chips=chips))
    return replace(report, partitions=(*report.partitions, *foreign)) if foreign else report


def _check(report: NodeReport) -> None:
    chips = [chip for inventory in report.inventories for chip in inventory.chips]
    if len(chips) > MOST_CHIPS:
        raise ValueError(f"it lists {len(chips)} chips, and at most {MOST_CHIPS} are served")
    parts = [chip for inventory in report.partitions for chip in inventory.chips]
    if len(parts) > MOST_PARTITIONS:
        raise ValueError(f"it lists {len(parts)} partitions, and the most is {MOST_PARTITIONS}")
    chips += parts
    if len({chip.id for chip in chips}) < len(chips):
        raise ValueError("it lists a chip twice")
    if len({inventory.vendor for inventory in report.inventories}) < len(report.inventories):
        raise ValueError("it lists a vendor twice")
    for chip in chips:
        sizes = chip.memory_mib, chip.memory_mib * chip.memory_ratio, 100 * chip.core_ratio
        figures = (*sizes, chip.index, chip.max_slices, *(_figures(chip) if chip.regime else ()))
        if not all(0 <= each <= LARGEST_FIGURE for each in figures):
            raise ValueError(f"a figure of chip {chip.index} is not from 0 to {LARGEST_FIGURE}")
    for usage in report.departing.values():
        if not all(0 <= each <= LARGEST_FIGURE for each in astuple(usage)):
            raise ValueError(f"what departing pods hold is not from 0 to {LARGEST_FIGURE}")


def _figures(chip: Chip) -> Iterator[int]:
    yield chip.most_slices
    if cutter := chip.cutter:
        if not cutter.total.cores:
            raise ValueError(f"chip {chip.index} is in hard mode, and has no cores")
        yield from astuple(cutter.total)
        for cut in cutter.cuts:
            yield from astuple(cut.takes)
            yield cutter.total.cores - cut.takes.cores
