"""What placing one pod on each of some nodes would cost later pods."""

from collections.abc import Mapping

import numpy as np

from kubexpu.model.request import Packing, Request
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.columns import Floats, Mask, Rows
from kubexpu.placement.packing.fullness import chip_fullness, sign_of
from kubexpu.placement.packing.outlook import Outlook
from kubexpu.placement.packing.space import STEPS, Space, is_shared

# Among placements that waste alike: a used card, then the fullest card, then the fullest node.
_CARD_TIES = np.append(np.arange(STEPS) / STEPS * 0.01, 0.015)
_NODE_TIE_PER_STEP = 0.00025 / STEPS
_BEFORE_AND_AFTER = np.array([[0.0], [1.0]])


class Waste:
    """The worth that a node loses, less what the pod itself puts to use."""

    def __init__(self, outlook: Outlook, chips: ChipTable) -> None:
        self._outlook = outlook
        self._chips = chips
        self._space = Space(chips)
        lines = outlook.lines_of(chips.view)
        self._table = lines * (STEPS + 1)
        self._prices = outlook.prices.take(lines)
        self._free = self._space.free()
        self._fills = outlook.fills.take(self._table + self._free)
        self._pending: tuple[Request, Rows] | None = None

        # These have a line for before the pod, and one for after.
        self._fillable = self._fills.sum(axis=0)[None].repeat(2, axis=0)
        self._idle = (self._free == STEPS).sum(axis=0)[None].repeat(2, axis=0)
        self._used: Floats | float = 0.0
        self._ties = self._free.sum(axis=0) * _NODE_TIE_PER_STEP

    def add(self, request: Request, room: Mask) -> Rows | None:
        """Counts one container in, and returns its chips' lines unless any idle ones will do."""
        if not is_shared(request):
            self._fillable[1] -= request.cards * self._outlook.fills.take(self._table + STEPS)
            self._idle[1] -= request.cards
            self._used += request.cards
            return None

        if self._pending:
            room = self._room_beside(*self._pending, request, room)
        lost = self._fills - self._outlook.fills.take(self._table + self._space.left_after(request))
        ties = _CARD_TIES.take(self._free)
        if request.chips.idle_only or request.chip_packing is not Packing.LEAST_WASTE:
            packing = Packing.SPREAD if request.chips.idle_only else request.chip_packing
            dislike = sign_of(packing) * chip_fullness(self._chips)
        else:
            dislike = self._outlook.trust * lost + ties
        lines = _least(np.where(room, dislike, np.inf), request.cards)

        size = self._space.size_of(request)
        nodes = np.arange(lines.shape[1])
        for line in lines:
            taken = line * len(nodes) + nodes
            self._fillable[1] -= lost.take(taken)
            self._idle[1] -= self._free.take(taken) == STEPS
            self._used += size.take(taken) / STEPS
            self._ties += ties.take(taken)
        self._pending = request, lines
        return lines

    def total(self, demand: Mapping[str, int]) -> Floats:
        outlook, view = self._outlook, self._chips.view
        free = {
            resource: view.free(resource) - _BEFORE_AND_AFTER * demand.get(resource, 0)
            for resource in outlook.appetites
        }
        before, after = outlook.worth(self._fillable, self._idle, free)
        waste = before - after + (self._prices - 1) * self._used
        costs: Floats = outlook.trust * waste + self._ties
        return costs

    def _room_beside(self, previous: Request, lines: Rows, request: Request, room: Mask) -> Mask:
        """Books the previous container. Most pods have only one, so that is put off until now."""
        self._space.take(previous, lines)
        self._free = self._space.free()
        self._fills = self._outlook.fills.take(self._table + self._free)
        left = room & self._space.holds(request)
        # Another order of the containers may fit. Costs stay finite, and `assign` decides.
        return np.where(left.sum(axis=0) >= request.cards, left, room)


def _least(costs: Floats, count: int) -> Rows:
    if count == 1:
        lines: Rows = costs.argmin(axis=0)[None]
        return lines
    return costs.argsort(axis=0, kind="stable")[:count]
