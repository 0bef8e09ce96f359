"""What a cluster has, as meters count it."""

from typing import cast

import numpy as np

from kubexpu.model.charges import Bill, ChipTypes, chip_types, supply
from kubexpu.model.cluster import Node
from kubexpu.model.meters import Meter
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Integers
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.view import View

OUT_OF_SERVICE = {
    f"node.kubernetes.io/{state}" for state in ("unschedulable", "not-ready", "unreachable")
}


def stocks(view: View) -> tuple[Integers, dict[int, ChipTypes]]:
    """A number for each node, and the chips that each number stands for."""
    words = view.cluster.words
    numbers = view.of_node(
        "chip types", lambda node: words(chip_types(node.report.offers)), np.int32
    )
    present = np.bincount(numbers).nonzero()[0].tolist()
    return numbers, {number: cast(ChipTypes, words.values[number]) for number in present}


def all_chip_types(cluster: Cluster) -> ChipTypes:
    return frozenset().union(*stocks(View(cluster))[1].values())


def capacity(cluster: Cluster, meter: Meter) -> float:
    def of(node: Node) -> float:
        return _capacity(node, meter)

    return float(View(cluster).of_node(("supply", meter), of, float).sum())


def idle(cluster: Cluster, meter: Meter) -> float:
    """What new pods could be given."""

    def of(load: NodeLoad) -> float:
        if any(taint.key in OUT_OF_SERVICE for taint in load.node.taints):
            return 0
        inventories = load.node.report.offers
        used = sum(float(Bill(pod, inventories).charge(meter)) for pod in load.pods)
        return max(_capacity(load.node, meter) - used, 0)

    return float(View(cluster).of_load(("idle", meter), of, float).sum())


def _capacity(node: Node, meter: Meter) -> float:
    if isinstance(meter, str):
        return node.allocatable.get(meter, 0)
    faults = node.report.barred
    return sum(
        supply(meter, chip, inventory)
        for inventory in node.report.inventories
        for chip in inventory.chips
        if chip.id not in faults or faults[chip.id].network_only
    )
