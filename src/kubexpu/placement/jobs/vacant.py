"""The cluster as it would be once every pod that can end had ended, and every chip had healed."""

from msgspec.structs import replace

from kubexpu.model.cluster import Node, NodeReport, Pod
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.nodes import Placer


class Vacant:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._placer = Placer(cluster.without_nodes())
        self._time = -1
        self._residents: dict[str, Pod | None] = {}

    def set_resident(self, uid: str, pod: Pod | None) -> None:
        if pod is None and not self._placer.cluster.pod(uid):
            self._residents.pop(uid, None)
        else:
            self._residents[uid] = pod

    def placer(self) -> Placer:
        """Brought up to date only now. Each node has the same row as in the real cluster."""
        real, vacant = self._cluster, self._placer.cluster
        if self._time != real.by_node.time:
            changed = real.by_node.changed_since(self._time).tolist()
            moved = (row for row in changed if vacant.rows.get(real.loads[row].node.name) != row)
            kept = min(next(moved, len(real.loads)), len(vacant.loads))
            for load in reversed(vacant.loads[kept:]):
                vacant.remove_node(load.node.name)
            for row in sorted({*changed, *range(kept, len(real.loads))}):
                vacant.set_node(_at_its_best(real.loads[row].node))
            self._time = real.by_node.time
        while self._residents:
            uid, pod = self._residents.popitem()
            vacant.release(uid)
            if pod and pod.node:
                vacant.book(pod, pod.node)
        return self._placer


def _at_its_best(node: Node) -> Node:
    report = NodeReport(inventories=node.report.inventories, partitions=node.report.partitions)
    whole = {inventory.resource: len(inventory.chips) for inventory in report.offers}
    return replace(node, allocatable=node.allocatable | whole, report=report)
