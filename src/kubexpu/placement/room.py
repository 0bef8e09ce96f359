"""How much room a pod has on each node, and whether the room that it was given is still there."""

import numpy as np

from kubexpu.model.cluster import Pod
from kubexpu.model.request import WHOLE, Request
from kubexpu.model.usage import IDLE
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.chips import is_overbooked
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Floats, Mask
from kubexpu.placement.nodes import Placer, cards_of
from kubexpu.placement.split_table import split_nodes
from kubexpu.placement.view import View

MOST_COPIES = 1024


def room_for(pod: Pod, placer: Placer) -> Floats:
    """For each node, no fewer than the copies of the pod that it could take."""
    view = View(placer.cluster, placer.open_rows(pod).nonzero()[0])
    copies = np.full(len(view), 1.0 if pod.host_ports else MOST_COPIES)
    for resource, amount in pod.demand.items():
        if amount:
            copies = np.minimum(copies, np.floor(view.free(resource) / float(amount)))
    chips, cards = ChipTable(view), cards_of(pod)
    for request, room in zip(cards.requests, cards.rooms(chips), strict=True):
        copies = np.minimum(copies, _tenancies(request, chips, room).sum(axis=0) // request.cards)
    result = np.zeros(len(placer.cluster.loads))
    result[view.rows] = copies
    return result


def still_fits(uid: str, placer: Placer) -> bool:
    """Whether a booked pod's node, as it is now, would be given that pod with those chips."""
    cluster = placer.cluster
    if not (pod := cluster.pod(uid)) or pod.node not in cluster.rows:
        return False
    load = cluster.load(pod.node)
    if not cards_of(pod).are_offered(pod.assignment or {}, load):
        return False
    for chip_id in load.booking_of(pod):
        if is_overbooked(load.chips[chip_id], load.usage.get(chip_id, IDLE)):
            return False
    with cluster.trial():
        cluster.release(uid)
        return placer.find(pod, only(pod.node, cluster)) is not None


def only(node: str, cluster: Cluster) -> Mask:
    mask = np.zeros(len(cluster.loads), bool)
    mask[cluster.rows[node]] = True
    return mask


def _tenancies(request: Request, chips: ChipTable, room: Mask) -> Floats:
    tenancies = room.astype(float)
    if request.in_slots and request.core_percent < WHOLE:
        tenancies *= MOST_COPIES
        if not request.time_sliced:
            memory = np.maximum(np.asarray(chips.memory_of(request), float), 1)
            tenancies = np.minimum(tenancies, np.maximum(chips.free_mib, 0) // memory)
        if request.core_percent:
            by_cores = np.maximum(chips.free_cores, 0) // request.core_percent
            tenancies = np.minimum(tenancies, by_cores)
    if request.in_slots and chips.view.cluster.has_regimes:
        return np.where(split_nodes(chips.view), room * MOST_COPIES, tenancies)
    return tenancies
