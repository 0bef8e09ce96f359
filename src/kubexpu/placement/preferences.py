"""How much a pod likes each of the nodes that it fits. This comes before packing."""

import numpy as np

from kubexpu.model.cluster import Node, Pod
from kubexpu.placement.columns import Floats
from kubexpu.placement.filters import Taints
from kubexpu.placement.view import View

FULL_MARKS = 100
TAINT_WEIGHT = 3
SERVER_WEIGHT = 2


def liking(pod: Pod, view: View) -> Floats:
    """The sum of marks from 0 to 100, with kube-scheduler's weights."""
    marks = np.zeros(len(view))
    taints = Taints(pod.tolerations, ("PreferNoSchedule",)).count(view)
    if most := taints.max():
        marks += TAINT_WEIGHT * FULL_MARKS * (1 - taints / most)
    if shape := pod.server_shape:

        def has_shape(node: Node) -> bool:
            return any(inventory.shape == shape for inventory in node.report.inventories)

        marks += SERVER_WEIGHT * FULL_MARKS * view.of_node(("shape", shape), has_shape, bool)
    return marks
