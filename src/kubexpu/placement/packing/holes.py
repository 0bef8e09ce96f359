"""How much of the room left on a card later pods will fill.

Filling cards from a known mix of sizes is the cutting-stock problem. Its linear program gives
each size a price: a small piece that every hole competes for is worth little to any one of them.
A hole is then worth the dearest set of pieces that fits in it. Here the maximum is a soft one,
so that the answer moves smoothly with the mix, and a few convolutions find it.
"""

import numpy as np

from kubexpu.placement.columns import Floats
from kubexpu.placement.packing.space import STEPS

SOFTNESS = 0.015
"""In cards: ways to fill a hole that are closer than this count as equally good."""
ROUNDS = 10

SHARES = np.arange(STEPS + 1) / STEPS


def fill_table(pieces: Floats, discounts: Floats) -> tuple[Floats, Floats]:
    """What a hole of each size is worth, in cards, given how many pieces come in each size.

    Also returns the discounts on the sizes' prices, from which the next call should start.
    """
    if not pieces.any():
        return SHARES, discounts
    sizes = pieces.nonzero()[0]
    supply = pieces[sizes] / (pieces @ SHARES)
    full_price = pieces / pieces.sum() * np.exp(SHARES / SOFTNESS)
    discounts = discounts.copy()
    for _ in range(ROUNDS):
        weights = full_price * np.exp(-discounts)
        exact = _exact_fills(weights, sizes[0])
        within = exact.cumsum()
        # A piece on a full card has any exact fill before it, and any fill of the rest after it.
        used = weights[sizes] * _product(exact, within)[STEPS - sizes] / within[STEPS]
        discounts[sizes] = np.maximum(discounts[sizes] + np.log(used / supply) / 2, 0)
    return SOFTNESS * np.log(within), discounts


def _exact_fills(weights: Floats, smallest: int) -> Floats:
    """For each size, the weight of all sequences of pieces that add up to it: 1 / (1 - w)."""
    fills = np.zeros(STEPS + 1)
    fills[0] = 1
    while smallest <= STEPS:
        fills += _product(fills, weights)
        weights, smallest = _product(weights, weights), 2 * smallest
    return fills


def _product(first: Floats, second: Floats) -> Floats:
    return np.convolve(first, second)[: STEPS + 1]
