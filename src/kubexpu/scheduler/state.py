"""The scheduler's picture of the cluster: what the watches say, plus binds still on their way."""

from collections import defaultdict
from collections.abc import Collection

from kubexpu.model.cluster import Node, Pod
from kubexpu.placement.load import NodeLoad


class ClusterState:
    def __init__(self) -> None:
        self._loads: dict[str, NodeLoad] = {}
        self._pods_on: dict[str, dict[str, Pod]] = defaultdict(dict)
        self._node_of: dict[str, str] = {}

    def loads(self) -> Collection[NodeLoad]:
        return self._loads.values()

    def nodes(self) -> list[Node]:
        return [load.node for load in self._loads.values()]

    def holds(self, uid: str) -> bool:
        return uid in self._node_of

    def set_node(self, node: Node) -> None:
        self._loads[node.name] = NodeLoad(node, self._pods_on[node.name].values())

    def remove_node(self, name: str) -> None:
        self._loads.pop(name, None)

    def set_pod(self, pod: Pod, node: str) -> None:
        self.remove_pod(pod.uid)
        self._node_of[pod.uid] = node
        self._pods_on[node][pod.uid] = pod
        self._refresh(node)

    def remove_pod(self, uid: str) -> None:
        if node := self._node_of.pop(uid, None):
            del self._pods_on[node][uid]
            self._refresh(node)

    def _refresh(self, name: str) -> None:
        if load := self._loads.get(name):
            self.set_node(load.node)
        elif not self._pods_on[name]:
            del self._pods_on[name]
