"""The mix of pods set against the kinds of node in the cluster, as arrays."""

import math
from functools import cache

import numpy as np

from kubexpu.model.chips import DEFAULT_SLICES_PER_CARD
from kubexpu.model.cluster import Node
from kubexpu.model.request import Request
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.columns import Floats, Integers, Mask
from kubexpu.placement.packing.mix import Mix
from kubexpu.placement.packing.space import NOISE, STEPS, Space
from kubexpu.placement.rules import Rule
from kubexpu.placement.view import View

RESOURCES = ("cpu", "memory")
SIZES_PER_DOUBLING = 8


class Survey:
    """Arrays have a line for each shape that could run somewhere, and a column for each kind."""

    def __init__(self, mix: Mix, view: View) -> None:
        self._view = view
        self.kinds, firsts, self.kind_of_node = np.unique(
            node_kinds(view), return_index=True, return_inverse=True
        )
        # A view's rows ascend, so its arrays must be put back in the order of the kinds.
        self._samples = ChipTable(View(view.cluster, np.sort(firsts)))
        self._order = firsts.argsort().argsort()
        self._space = Space(self._samples)
        self._size_of = cache(self._read_size)
        passes = cache(self._passes)

        shapes = list(mix.weights)
        amounts = np.array([(shape.cpu, shape.memory) for shape in shapes], float)
        accepts: Mask = np.logical_and.reduce(amounts[:, :, None] <= self._largest(), axis=1)
        cards = np.zeros(accepts.shape)
        for line, shape in enumerate(shapes):
            accepts[line] &= passes(shape.rules)
            for request in shape.requests:
                cards[line] += request.cards * self._size_of(request)
        accepts &= np.isfinite(cards)
        kept: Mask = np.logical_or.reduce(accepts, axis=1)
        nodes = accepts[kept] * np.bincount(self.kind_of_node)

        self.shapes = [shape for shape, keep in zip(shapes, kept, strict=True) if keep]
        self.weights = np.array([mix.weights[shape] for shape in self.shapes])
        self.amounts = dict(zip(RESOURCES, amounts[kept].T, strict=True))
        self.accepts: Mask = accepts[kept]
        self.cards: Floats = (np.where(accepts, cards, 0)[kept] * nodes).sum(1) / nodes.sum(1)
        """How much of a card, or how many, a pod takes on average where it can run."""

    def pieces(self) -> Floats:
        """For each kind, how many pieces of each size in steps its chips could be asked for."""
        counts: dict[Request, float] = {}
        for shape, weight in zip(self.shapes, self.weights.tolist(), strict=True):
            for request in shape.requests:
                counts[request] = counts.get(request, 0) + weight * request.cards
        pieces = np.zeros((len(self.kinds), STEPS + 1))
        for request, count in counts.items():
            size = self._size_of(request)
            served = np.isfinite(size) & (not request.time_sliced)
            steps = np.clip(np.ceil(size[served] * STEPS - NOISE), 1, STEPS).astype(np.intp)
            pieces[served, steps] += count
        return pieces

    def _read_size(self, request: Request) -> Floats:
        """In cards, on one chip of each kind; infinite where the chips cannot serve it."""
        chips = self._samples
        fits = chips.accepted(request) & (chips.memory_mib >= chips.memory_of(request))
        share = self._space.size_of(request) / STEPS
        if request.time_sliced:
            share /= DEFAULT_SLICES_PER_CARD
        size = np.where(fits, share, np.inf).min(axis=0)
        return np.where(fits.sum(axis=0) >= request.cards, size, np.inf)[self._order]

    def _passes(self, rules: tuple[Rule, ...]) -> Mask:
        passed = np.logical_and.reduce([rule.passes(self._view) for rule in rules])
        return np.bincount(self.kind_of_node[passed], minlength=len(self.kinds)) > 0

    def _largest(self) -> Floats:
        largest = np.zeros((len(RESOURCES), len(self.kinds)))
        for line, resource in zip(largest, RESOURCES, strict=True):
            np.maximum.at(line, self.kind_of_node, self._view.capacity(resource))
        return largest


def node_kinds(view: View) -> Integers:
    """Nodes of a kind have the same chips, and about the same CPU and memory."""

    def kind_of(node: Node) -> int:
        chips = tuple(
            (each.resource, chip.model, chip.memory_mib, chip.memory_ratio, chip.core_ratio)
            for each in node.report.inventories
            for chip in each.chips
        )
        amounts = (max(node.allocatable.get(resource, 0), 1) for resource in RESOURCES)
        sizes = (round(SIZES_PER_DOUBLING * math.log2(amount)) for amount in amounts)
        return view.cluster.words((chips, *sizes))

    return view.of_node("packing kind", kind_of, np.int32)
