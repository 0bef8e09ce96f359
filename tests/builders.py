"""Small model objects for tests that need no cluster."""

import itertools

from msgspec.structs import replace

from kubexpu.model.chips import Chip, Inventory, Topology, Vendor
from kubexpu.model.cluster import Node, NodeReport, Pod
from kubexpu.model.request import Request

WHOLE = "huawei.com/Ascend910"
SLOTS = "huawei.com/vnpu-number"
GIB = 1024

MESH = Topology()
PAIRS = Topology(group_size=2, group_name="card", counts=(1, 2, 4, 6, 8))
RINGS = Topology(group_size=4, group_name="ring", counts=(1, 2, 4, 8))
BOX16 = Topology(group_size=8, counts=(*range(1, 9), 10, 12, 14, 16), aligned=True)

_numbers = itertools.count()


def inventory(chips=8, topology=MESH):
    return Inventory(
        vendor=Vendor.ASCEND,
        server="test",
        resource=WHOLE,
        topology=topology,
        chips=tuple(
            Chip(id=f"c{n}", index=n, uuid=f"u{n}", model="910B3", memory_mib=60 * GIB, numa=n // 4)
            for n in range(chips)
        ),
    )


def whole(cards=1, name="main", **more):
    resources = frozenset({WHOLE})
    return Request(container=name, vendor=Vendor.ASCEND, cards=cards, resources=resources, **more)


def sliced(gib=8, cores=0, name="main", cards=1, **more):
    request = whole(cards, name, memory_mib=gib and gib * GIB, core_percent=cores, **more)
    return replace(request, resources=frozenset({SLOTS}))


def node(name="node", chips=8, topology=MESH, withheld=(), **more):
    allocatable = {"cpu": 8000, "memory": 2**34, "pods": 110, WHOLE: chips, SLOTS: 20 * chips}
    report = NodeReport(inventories=(inventory(chips, topology),), withheld=withheld)
    return Node(name=name, allocatable=allocatable, report=report, **more)


def pod(*requests, **more):
    number = next(_numbers)
    return Pod(uid=f"uid-{number}", name=f"pod-{number}", requests=requests, **more)
