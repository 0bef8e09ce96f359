"""Which of the nodes with room wastes least."""

from collections.abc import Sequence

import numpy as np

from kubexpu.model.cluster import Pod
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Floats, Mask, Rows


class Packer:
    def __init__(self) -> None:
        self.edition = 0
        """Changes whenever `rank` may give another answer for a node that has not changed."""

    def observe(self, pod: Pod, cluster: Cluster) -> None:
        """Called once for each pod that arrives, before it is placed."""

    def rank(self, pod: Pod, chips: ChipTable, rooms: Sequence[Mask]) -> tuple[Floats, Rows]:
        """For nodes that the pod fits: a finite cost, in cards, and the line of the chip to take
        first, or -1. `rooms` says which chips have room for each of `pod.card_requests`.

        It may read the pod's requests and demand, and nothing else of it.
        """
        idle = ((chips.tenants == 0) & (chips.model > 0)).sum(axis=0)
        fullness = 1 - chips.free_mib / np.maximum(chips.bookable_mib, 1)
        fullest = np.where(rooms[0], fullness, 0).max(axis=0) if rooms else 0
        return idle / 1000 - fullest, np.full(len(idle), -1)
