"""What a node's free room is worth to the pods that are likely to come."""

from typing import Self

import numpy as np
from msgspec import Struct, field

from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.columns import Floats, Rows
from kubexpu.placement.packing.holes import SHARES, fill_table
from kubexpu.placement.packing.mix import Mix
from kubexpu.placement.packing.scarcity import kind_prices, run_values
from kubexpu.placement.packing.space import STEPS, Space, is_shared
from kubexpu.placement.packing.stranding import Appetite
from kubexpu.placement.packing.survey import RESOURCES, Survey, node_kinds
from kubexpu.placement.view import View

DOUBT = 100
"""In pods. What far fewer than this have shown says little about the next."""
TINY = 1e-9
_GRAIN = 2.0**-24
"""Multiples of it add up exactly, so nodes that are alike tie whatever their chips' order."""


class Outlook(Struct, frozen=True, kw_only=True):
    """As made with no arguments, it knows nothing and finds no waste anywhere."""

    trust: float = 0
    """From 0 towards 1, as pods arrive."""
    lines: Rows = field(default_factory=lambda: np.zeros(1, np.intp))
    """By kind of node, its line in `fills` and `prices`. Line 0 is for kinds that came since."""
    fills: Floats = field(default_factory=lambda: np.zeros((1, STEPS + 1)))
    prices: Floats = field(default_factory=lambda: np.zeros(1))
    runs: Floats = field(default_factory=lambda: np.zeros(1))
    appetites: dict[str, Appetite] = {}
    discounts: dict[int, Floats] = {}
    """By kind of node: where the next outlook's search for `fills` starts."""

    def lines_of(self, view: View) -> Rows:
        return self.lines.take(node_kinds(view), mode="clip")

    def worth(self, fillable: Floats, idle: Rows, free: dict[str, Floats]) -> Floats:
        """How many cards later pods can be expected to use on a node in each of these states."""
        cards = np.maximum(fillable, TINY)
        worth = self.runs.take(idle, mode="clip")
        stranded: Floats | float = 0.0
        for resource, appetite in self.appetites.items():
            stranded = np.maximum(stranded, appetite.stranded(free[resource], cards))
            if appetite.shortage:
                worth += np.minimum(cards, 1) * appetite.reserve(free[resource])
        worth += cards * (1 - stranded)
        return worth

    def revised(self, mix: Mix, view: View) -> Self:
        survey = Survey(mix, view)
        volumes = survey.weights * survey.cards
        if not volumes.any():
            return type(self)()
        demand = volumes / volumes.sum()
        fills, discounts = self._fills(survey)
        chips = ChipTable(view)
        free = Space(chips).free()
        fillable = fills[survey.kind_of_node, free].sum(axis=0)
        supply = np.bincount(survey.kind_of_node, fillable).astype(float) + TINY

        by_count = np.zeros(view.cluster.most_chips + 1)
        for shape, part in zip(survey.shapes, demand, strict=True):
            count = sum(each.cards for each in shape.requests if not is_shared(each))
            by_count[min(count, len(by_count) - 1)] += part
        idle_worth = max(fills[:, STEPS].max(), TINY)

        lines = np.zeros(survey.kinds[-1] + 2, np.intp)
        lines[survey.kinds] = np.arange(len(survey.kinds)) + 1
        seen = survey.weights[volumes > 0].sum()
        return type(self)(
            trust=(seen / (seen + DOUBT)) ** 2,
            lines=lines,
            fills=np.vstack([SHARES, fills]),
            prices=np.append(0, kind_prices(demand, survey.accepts, supply)),
            runs=run_values(by_count, (free == STEPS).sum(axis=0), fillable.sum() / idle_worth),
            appetites={resource: _appetite(resource, survey, chips) for resource in RESOURCES},
            discounts=discounts,
        )

    def _fills(self, survey: Survey) -> tuple[Floats, dict[int, Floats]]:
        solved: dict[bytes, tuple[Floats, Floats]] = {}
        fills, discounts = [], {}
        for kind, pieces in zip(survey.kinds.tolist(), survey.pieces(), strict=True):
            # Kinds with the same chips are offered the same pieces.
            if (key := pieces.tobytes()) not in solved:
                solved[key] = fill_table(pieces, self.discounts.get(kind, np.zeros(STEPS + 1)))
            fill, discounts[kind] = solved[key]
            fills.append(fill)
        return np.rint(np.array(fills) / _GRAIN) * _GRAIN, discounts


def _appetite(resource: str, survey: Survey, chips: ChipTable) -> Appetite:
    cards = (chips.model > 0).sum(axis=0)
    capacity = chips.view.capacity(resource)
    anywhere = np.bincount(survey.kind_of_node, capacity)
    beside_cards = np.bincount(survey.kind_of_node, capacity * (cards > 0))
    # Pods with no cards also run on nodes with none, and a taint may keep them to those.
    part = survey.accepts @ beside_cards / np.maximum(survey.accepts @ anywhere, 1)
    weights = survey.weights * np.where(survey.cards, 1, part)
    supply_per_card = beside_cards.sum() / cards.sum()
    return Appetite.of(survey.amounts[resource], survey.cards, weights, supply_per_card)
