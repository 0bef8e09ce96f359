"""Nodes without kubelets, and pods for them, as the API server takes them."""

from collections.abc import Mapping
from typing import Any

from kubexpu.kube.api import Json
from kubexpu.kube.nodes import report_annotation
from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.cluster import NodeReport
from kubexpu.model.request import SLICE_RESOURCES

GPU = "nvidia.com/gpu"
SLOTS = SLICE_RESOURCES[Vendor.NVIDIA]
CARD_MIB = 81920


def gpus(node: str, cards: int = 8) -> Inventory:
    chips = tuple(
        Chip(id=name, index=index, uuid=name, model="A100", memory_mib=CARD_MIB)
        for index in range(cards)
        for name in [f"GPU-{node}-{index}"]
    )
    return Inventory(vendor=Vendor.NVIDIA, server="bare", resource=GPU, chips=chips)


def node(
    name: str,
    inventory: Inventory | None = None,
    *,
    labels: Mapping[str, str] = {},
    amounts: Mapping[str, object] = {},
    **spec: Any,
) -> Json:
    """With what its agent and kubelet would have reported."""
    inventory = inventory or gpus(name)
    allocatable = {
        "cpu": 128,
        "memory": "1Ti",
        "pods": 110,
        inventory.resource: len(inventory.chips),
        SLICE_RESOURCES[inventory.vendor]: sum(chip.max_slices for chip in inventory.chips),
        **amounts,
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/hostname": name, **labels},
            "annotations": report_annotation(NodeReport(inventories=(inventory,))),
        },
        "spec": spec,
        "status": {"capacity": allocatable, "allocatable": allocatable},
    }


def gpu_slice(memory_mib: int, cores: int = 0) -> dict[str, object]:
    """As the webhook leaves HAMi's request."""
    return {SLOTS: 1, "nvidia.com/gpumem": memory_mib, "nvidia.com/gpucores": cores}


def pod(
    name: str,
    limits: Mapping[str, object],
    *,
    labels: Mapping[str, str] = {},
    annotations: Mapping[str, str] = {},
    **spec: Any,
) -> Json:
    container = {"name": "main", "image": "none", "resources": {"limits": dict(limits)}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": dict(labels), "annotations": dict(annotations)},
        "spec": {
            "containers": [container],
            "schedulerName": "kubexpu",
            "terminationGracePeriodSeconds": 0,
            **spec,
        },
    }
