"""How much a pod likes each of the nodes that it fits. This comes before packing."""

import numpy as np

from kubexpu.model.cluster import Node, Pod
from kubexpu.placement.census import Census, Likings, by_domain
from kubexpu.placement.columns import Floats, Mask
from kubexpu.placement.filters import Taints
from kubexpu.placement.spread import crowding
from kubexpu.placement.view import View

FULL_MARKS = 100
TAINT_WEIGHT = 3
NODE_WEIGHT = 2
POD_WEIGHT = 2
SPREAD_WEIGHT = 2
SERVER_WEIGHT = 2


def liking(pod: Pod, view: View) -> Floats:
    """The sum of marks from 0 to 100, with kube-scheduler's weights and its rounding."""
    marks = np.zeros(len(view))
    taints = Taints(pod.tolerations, ("PreferNoSchedule",)).count(view)
    if most := taints.max():
        marks += TAINT_WEIGHT * (FULL_MARKS - FULL_MARKS * taints // most)
    if pod.liked_nodes:
        marks += NODE_WEIGHT * _node_marks(pod, view)
    if (company := _company(pod, view)) is not None and (span := np.ptp(company)):
        marks += POD_WEIGHT * np.floor(FULL_MARKS * ((company - company.min()) / span))
    if pod.spreads and (crowded := crowding(pod, view)):
        marks += SPREAD_WEIGHT * _spread_marks(*crowded)
    if shape := pod.server_shape:

        def has_shape(node: Node) -> bool:
            return any(inventory.shape == shape for inventory in node.report.inventories)

        marks += SERVER_WEIGHT * FULL_MARKS * view.of_node(("shape", shape), has_shape, bool)
    return marks


def _node_marks(pod: Pod, view: View) -> Floats:
    weights = np.zeros(len(view))
    for liked in pod.liked_nodes:
        weights += liked.weight * view.matches(liked.preference)
    return FULL_MARKS * weights // max(float(weights.max()), 1)


def _company(pod: Pod, view: View) -> Floats | None:
    """The pod's liking for the pods in each node's domains, and theirs for it."""
    cluster = view.cluster
    likings = cluster.index(Likings)
    terms = likings.selecting(pod)
    if not terms and not pod.liked_pods:
        return None
    weights = likings.felt(terms)
    for term, weight in pod.liked_pods:
        counts = cluster.index(Census).per_node(term.pods)
        weights += weight * by_domain(cluster, term.topology_key, counts)
    return view.pick(weights)


def _spread_marks(crowded: Floats, judged: Mask) -> Floats:
    most = float(crowded[judged].max(initial=0))
    if not most:
        return np.where(judged, FULL_MARKS, 0).astype(float)
    least = float(crowded[judged].min())
    return np.where(judged, FULL_MARKS * (most + least - crowded) // most, 0).astype(float)
