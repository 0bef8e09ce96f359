"""Cards that no pod can use, because their node has run out of CPU or of memory."""

from typing import Self

import numpy as np
from msgspec import Struct

from kubexpu.placement.columns import Floats


class Appetite(Struct, frozen=True):
    """How much of one resource pods ask for with each card."""

    per_card: Floats
    """In ascending order, from 0."""
    unserved: Floats
    """The part of a node's cards that would go unused, if it had that much for each."""
    typical: float
    shortage: float
    """From 0, where the cluster runs out of cards first, to 1, where it has half of its needs."""

    @classmethod
    def of(cls, amounts: Floats, cards: Floats, weights: Floats, supply_per_card: float) -> Self:
        """`amounts` and `cards` are what one pod of each shape asks for."""
        volume = weights @ cards
        hungry = (amounts > 0) & (cards > 0)
        if not hungry.any():
            return cls(np.zeros(1), np.zeros(1), 1, 0)
        per_card, position = np.unique(amounts[hungry] / cards[hungry], return_inverse=True)
        shares = np.bincount(position, (weights * cards)[hungry]) / volume
        # Pods that want `w` for a card, on a node with `x` for each, leave 1 - x / w of it idle.
        unserved = _sums_from(shares) - per_card * _sums_from(shares / per_card)
        return cls(
            per_card=np.append(0, per_card),
            unserved=np.append(shares.sum(), unserved),
            typical=float(shares @ per_card),
            shortage=float(np.clip(weights @ amounts / volume / max(supply_per_card, 1) - 1, 0, 1)),
        )

    def stranded(self, free: Floats, cards: Floats) -> Floats:
        """The part of each node's free cards that its free amount cannot serve."""
        return np.interp(free / cards, self.per_card, self.unserved)

    def reserve(self, free: Floats) -> Floats:
        """What the free amount itself is worth, in cards, on a node that still has a card.

        Where it runs out before the cards do, it decides how many of them are used. The last of
        it is worth the most, since only the thriftiest pods fit there.
        """
        worth: Floats = self.shortage * np.log1p(np.maximum(free, 0) / self.typical)
        return worth


def _sums_from(values: Floats) -> Floats:
    return values[::-1].cumsum()[::-1]
