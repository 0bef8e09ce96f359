"""Gangs that have been placed and started, as the model has them."""

from builders import WHOLE, whole

from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.cluster import Node, NodeReport, Pod
from kubexpu.model.gangs import GangKind, Membership, Rank
from kubexpu.model.launch import Launch


def server(number, chips=8, super_pod=None):
    return Inventory(
        vendor=Vendor.ASCEND,
        server="test",
        resource=WHOLE,
        super_pod=super_pod,
        chips=tuple(
            Chip(
                id=f"Ascend910-{index}",
                index=index,
                uuid=f"{number}-{index}",
                model="910",
                kinds=("Ascend910",),
                memory_mib=65536,
                address=f"10.{number // 256}.{number % 256}.{index}",
                super_device_id=None if super_pod is None else number << 22 | index,
            )
            for index in range(chips)
        ),
    )


def nodes(super_pod=lambda number: None):
    """Node `nN` by its name, with 16 chips."""
    return lambda name: Node(
        name=name,
        report=NodeReport(inventories=(server(int(name[1:]), 16, super_pod(int(name[1:]))),)),
    )


def member(rank, chips=(0, 1), *, of=2, on=None, block=None, task="", request=None, **launch):
    node = rank if on is None else on
    started = {"host_ip": f"host-{node}", "pod_ip": f"pod-{rank}", "chips_given": True}
    return Pod(
        uid=f"uid-{rank}",
        name=f"train-{rank}",
        node=f"n{node}",
        requests=(request or whole(len(chips)),) if chips else (),
        assignment={"main": tuple(f"Ascend910-{index}" for index in chips)},
        gang=Membership(kind=GangKind.ANNOTATION, name="train", task=task),
        rank=Rank(number=rank, of=of, block=block),
        launch=Launch(**started | launch),
    )
