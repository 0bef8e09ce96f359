"""A site's policy: pods labelled `work=batch` go where electricity is cheap."""

from kubexpu.model.cluster import Pod
from kubexpu.placement.load import NodeLoad

CENTS_PER_KWH = "example.com/cents-per-kwh"


def score(pod: Pod, load: NodeLoad) -> float:
    """From 0 to 100, for a node that the pod fits. Among equal marks, packing decides."""
    if pod.labels.get("work") != "batch":
        return 0
    return max(100 - float(load.node.labels.get(CENTS_PER_KWH, 100)), 0)
