"""Learns the mix from pods as they arrive, and ranks nodes and chips for the next."""

from collections.abc import Sequence

import numpy as np

from kubexpu.model.cluster import Pod
from kubexpu.model.request import Packing
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Floats, Mask, Rows
from kubexpu.placement.packing.fullness import chip_fullness, node_fullness, sign_of
from kubexpu.placement.packing.mix import Mix, busiest_phase
from kubexpu.placement.packing.outlook import Outlook
from kubexpu.placement.packing.space import is_shared
from kubexpu.placement.packing.waste import Waste
from kubexpu.placement.view import View

CHIPS_PER_POD = 16
"""An edition lasts for at most one pod for every so many of the cluster's chips."""
NODES_PER_POD = 4
"""Or for every so many nodes, where few have chips: an edition costs a look at them all."""
FEWEST_PODS_PER_EDITION = 32
SHORTEST_HALF_LIFE = 1000
"""In pods with cards. A larger cluster remembers a pod for each of its chips."""
OUTRANKS = 1e6


class Packer:
    def __init__(self) -> None:
        self.edition = 0
        """Changes whenever `rank` may give another answer for a node that has not changed."""
        self.mix = Mix()
        self._outlook = Outlook()
        self._seen = self._due = self._nodes = 0

    def observe(self, pod: Pod, cluster: Cluster) -> None:
        """Called once for each pod that arrives, before it is placed."""
        self.mix.add(pod)
        self._seen += 1
        resized = abs(len(cluster.loads) - self._nodes) > self._nodes // 4
        if self._seen >= self._due or resized:
            self._revise(View(cluster))

    def rank(self, pod: Pod, chips: ChipTable, rooms: Sequence[Mask]) -> tuple[Floats, Rows]:
        """For nodes that the pod fits: a finite cost, in cards, and the line of the chip to take
        first, or -1. `rooms` says which chips have room for each of `pod.requests`.

        It may read the pod's requests and demand, and nothing else of it.
        """
        requests = busiest_phase(pod.card_requests)
        waste = Waste(self._outlook, chips)
        taken = [waste.add(each, rooms[pod.requests.index(each)]) for each in requests]
        costs = waste.total(pod.demand)
        first = next((lines[0] for lines in taken if lines is not None), np.full(len(costs), -1))
        if not requests or requests[0].node_packing is Packing.LEAST_WASTE:
            return costs, first

        lead = requests[0]
        fullness = chip_fullness(chips)
        order = node_fullness(fullness, chips)
        if lead.chip_packing is lead.node_packing and is_shared(lead):
            order += OUTRANKS * fullness[first, np.arange(len(first))]
        return sign_of(lead.node_packing) * order + costs / OUTRANKS, first

    def _revise(self, view: View) -> None:
        """Editions come ever more rarely, but never stop: the mix drifts and the cluster fills."""
        chips = int(view.of_load("chip count", lambda load: len(load.chips), np.int32).sum())
        self.mix.fade(half_life=max(chips, SHORTEST_HALF_LIFE))
        self._outlook = self._outlook.revised(self.mix, view) if chips else Outlook()
        longest = max(chips // CHIPS_PER_POD, len(view) // NODES_PER_POD, FEWEST_PODS_PER_EDITION)
        self._due = self._seen + min(self._seen, longest)
        self._nodes = len(view)
        self.edition += 1
