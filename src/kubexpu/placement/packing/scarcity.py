"""Prices on what some pods cannot do without: a kind of node, or several idle cards on one.

Each follows a pressure: the part of what is free that such pods will claim before the cluster is
full. A price is small while there is plenty, and rises steeply as the pressure nears 1.
"""

import numpy as np

from kubexpu.placement.columns import Floats, Mask, Rows

KIND_PRICE = 0.5
"""In cards, for a card on a kind of node that choosy pods will need all of."""
RUN_PRICE = 0.2
"""The same for a card in a run of idle ones."""
RUN_FLOOR = 0.02
"""What such a card is worth at any pressure, once pods of several cards are `COMMON`."""
COMMON = 0.1
BALANCING_ROUNDS = 10


def kind_prices(demand: Floats, accepts: Mask, supply: Floats) -> Floats:
    """`demand` is each shape's part of all cards asked for, and `accepts` has a line for each."""
    supply = supply / supply.sum()
    # A pod that can go nearly anywhere will make way, so it puts no pressure on any kind.
    demand = demand * (1 - np.minimum(accepts @ supply, 1) ** 4)
    flow = accepts * supply
    for _ in range(BALANCING_ROUNDS):
        flow /= flow.sum(axis=1, keepdims=True)
        pressure: Floats = demand @ flow / supply
        flow /= pressure + 1e-9
    prices: Floats = KIND_PRICE * np.minimum(pressure, 1) ** 2
    return prices


def run_values(demand: Floats, idle: Rows, supply: float) -> Floats:
    """What each number of idle cards on one node is worth, beyond those cards one by one.

    `demand` is the part of all cards asked for by pods of each count of cards. `idle` has the
    nodes' idle cards, and `supply` is all the free room in the cluster.
    """
    counts = np.arange(len(demand))
    values = np.zeros(len(demand))
    for count in counts[(demand > 0) & (counts > 1)]:
        in_runs = counts // count * count
        this_many_or_more = demand[count:].sum()
        pressure = min(this_many_or_more * supply / max(in_runs[idle].sum(), 1), 1)
        price = RUN_FLOOR / (demand[2:].sum() + COMMON)
        price += RUN_PRICE * pressure**8 / this_many_or_more
        values += in_runs * demand[count] * price
    return values
