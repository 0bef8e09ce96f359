"""Clusters as the API server and the agents would tell of them."""

import msgspec
from msgspec.structs import replace

from benchmarks import _objects
from benchmarks._objects import CARD_MIB
from kubexpu.kube.assignments import assignment_annotation
from kubexpu.kube.keys import NODE_REPORT
from kubexpu.kube.nodes import read_node
from kubexpu.model.chips import Vendor
from kubexpu.model.cluster import NodeReport
from kubexpu.model.readings import (
    ChipReading,
    Holding,
    NodeReadings,
    Recent,
    Telemetry,
    TenantReading,
    Window,
)
from kubexpu.model.units import MIB
from kubexpu.overview.composer import Composer
from kubexpu.overview.facts import Facts, read_sighting
from kubexpu.placement.jobs.roster import Roster, Terms

CREATED, NOW = "2026-01-01T00:00:00Z", 1_767_225_690
"""90 seconds apart."""


class Scene:
    def __init__(self):
        self.nodes, self.pods, self.objects, self.readings = {}, {}, [], {}

    def node(self, name, inventory=None, **report):
        inventory = inventory or _objects.gpus(name)
        item = _objects.node(name, inventory)
        stored = msgspec.json.encode(NodeReport(inventories=(inventory,), **report))
        item["metadata"]["annotations"][NODE_REPORT] = stored.decode()
        self.nodes[name] = read_node(item)
        chips = (
            ChipReading(
                id=chip.id,
                index=chip.index,
                uuid=chip.uuid,
                vendor=inventory.vendor,
                model=chip.model,
                memory_bytes=chip.memory_mib * MIB,
                telemetry=Telemetry(utilization_ratio=0, memory_used_bytes=0),
            )
            for chip in inventory.chips
        )
        self.readings[name] = NodeReadings(node=name, time=NOW, chips=tuple(chips))

    def pod(self, name, limits, node=None, chips=(), said=None, **more):
        """A name is NAMESPACE/POD. Chips are indexes or ids."""
        namespace, _, own = name.partition("/")
        item = _objects.pod(own, limits, **more)
        item["metadata"] |= {"namespace": namespace, "uid": name, "creationTimestamp": CREATED}
        item["status"] = {"phase": "Running" if node else "Pending"}
        if said:
            item["status"]["conditions"] = [{"type": "PodScheduled", "message": said}]
        if node:
            ids = tuple(
                each if isinstance(each, str) else self.readings[node].chips[each].id
                for each in chips
            )
            item["spec"]["nodeName"] = node
            item["metadata"]["annotations"] |= assignment_annotation(name, {"main": ids})
        self.pods[name] = read_sighting(item)

    def measure(self, name, index, mib, percent, *, watched=3600, **more):
        """The pod has used this much of that chip all along."""
        pod = self.pods[name].pod
        (request,), readings = pod.requests, self.readings[pod.node]
        chip, limit = readings.chips[index], (request.memory_mib or CARD_MIB) * MIB
        ratio = None if percent is None else percent / 100
        tenant = TenantReading(
            namespace=pod.namespace,
            pod=pod.name,
            pod_uid=pod.uid,
            container="main",
            holding=Holding.SLICE,
            memory_limit_bytes=limit,
            memory_used_bytes=mib * MIB,
            compute_used_ratio=ratio,
            recent=Recent(compute_percent=(percent,) * 60),
            window=Window(
                watched_seconds=watched, memory_peak_bytes=mib * MIB, compute_peak_ratio=ratio
            ),
            **more,
        )
        chip = replace(
            chip,
            tenants=(*chip.tenants, tenant),
            recent=tenant.recent,
            booked_memory_bytes=chip.booked_memory_bytes + limit,
            booked_compute_ratio=chip.booked_compute_ratio + request.core_percent / 100,
            telemetry=Telemetry(
                utilization_ratio=(chip.telemetry.utilization_ratio or 0) + (ratio or 0),
                memory_used_bytes=chip.telemetry.memory_used_bytes + mib * MIB,
            ),
        )
        chips = (*readings.chips[:index], chip, *readings.chips[index + 1 :])
        self.readings[pod.node] = replace(readings, chips=chips)

    def facts(self, only=None, with_nodes=True):
        """As a user has them who may list the pods of `only`."""
        roster = Roster(Terms(), lambda: NOW)
        pods = {
            uid: seen for uid, seen in self.pods.items() if not only or seen.pod.namespace in only
        }
        nodes = self.nodes.values() if with_nodes else ()
        for item in (*self.objects, *nodes, *(seen.pod for seen in pods.values())):
            roster.set(item)
        return Facts(roster=roster, pods=pods, readings=self.readings, only=only, complete=not only)

    def view(self, namespace=None, nodes=(), **rights):
        return Composer().compose(self.facts(**rights), namespace, nodes)


def npus(topology, count=8):
    gpus = _objects.gpus("n", count)
    chips = tuple(
        replace(chip, id=f"Ascend910-{chip.index}", kinds=("Ascend910", "Ascend910B3"))
        for chip in gpus.chips
    )
    resource = "huawei.com/Ascend910"
    return replace(gpus, vendor=Vendor.ASCEND, resource=resource, topology=topology, chips=chips)


def two_teams():
    """They share a GPU, and one of them waits for more."""
    scene = Scene()
    scene.node("n0")
    scene.pod("red/shared", _objects.gpu_slice(20480, 30), "n0", [0])
    scene.pod("blue/secret", _objects.gpu_slice(10240, 20), "n0", [0])
    scene.pod("blue/whole", {_objects.GPU: 1}, "n0", [1])
    scene.pod("red/wide", {_objects.GPU: 8}, said="0/1 nodes fit now. It would fit n0 with 6 chips")
    scene.measure("red/shared", 0, 2048, 10)
    scene.measure("blue/secret", 0, 9000, 20)
    scene.measure("blue/whole", 1, 70000, 95)
    return scene
