"""Reads a Node object into the model, and writes an agent's report."""

import logging

import msgspec

from kubexpu.kube.api import Json
from kubexpu.kube.keys import NODE_REPORT
from kubexpu.kube.resources import read_amounts
from kubexpu.model.cluster import Node, NodeReport
from kubexpu.model.selectors import Taint

CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")

log = logging.getLogger(__name__)


def read_node(item: Json) -> Node:
    metadata, spec = item["metadata"], item.get("spec", {})
    taints = msgspec.convert(spec.get("taints", ()), tuple[Taint, ...])
    # A controller adds this taint to a cordoned node, but only a moment later.
    if spec.get("unschedulable") and CORDON not in taints:
        taints += (CORDON,)
    return Node(
        name=metadata["name"],
        labels=metadata.get("labels", {}),
        taints=taints,
        allocatable=dict(read_amounts(item.get("status", {}).get("allocatable"))),
        report=_read_report(metadata),
    )


def report_annotation(report: NodeReport) -> dict[str, str]:
    return {NODE_REPORT: msgspec.json.encode(report).decode()}


def _read_report(metadata: Json) -> NodeReport:
    text = metadata.get("annotations", {}).get(NODE_REPORT, "{}")
    try:
        return msgspec.json.decode(text, type=NodeReport)
    except (msgspec.DecodeError, RecursionError) as error:
        log.warning(
            "node %s counts as having no cards: %s: %s", metadata["name"], NODE_REPORT, error
        )
        return NodeReport()
