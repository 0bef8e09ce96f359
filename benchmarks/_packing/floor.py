"""A cluster by the FGD paper's rules. It shares no code with kubexpu's placement, and checks it."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from kubexpu.placement.columns import Mask
from kubexpu.replay.offering import Seat
from kubexpu.replay.trace import CARD, PODS_PER_NODE, TraceNode, TracePod


def is_fraction(pod: TracePod) -> bool:
    return 0 < pod.card_milli < CARD


class Floor:
    def __init__(self, nodes: Sequence[TraceNode]) -> None:
        self.nodes = nodes
        self.cpu = np.array([node.cpu_milli for node in nodes])
        self.memory = np.array([node.memory_mib for node in nodes])
        self.pods = np.zeros(len(nodes), int)
        counts = np.array([node.cards for node in nodes])
        self.cards = np.where(np.arange(max(counts.max(), 1))[:, None] < counts, CARD, 0)
        """Free thousandths, with a line for each card and a column for each node."""
        self.has_model = cache(self._has_model)

    def fits(self, pod: TracePod) -> Mask:
        fits: Mask = (self.cpu >= pod.cpu_milli) & (self.memory >= pod.memory_mib)
        fits &= (self.pods < PODS_PER_NODE) & self.has_model(pod.models)
        fits &= (self.cards >= pod.card_milli).sum(axis=0) >= pod.cards
        return fits

    def take(self, pod: TracePod, node: int, cards: Sequence[int]) -> Seat:
        self.cpu[node] -= pod.cpu_milli
        self.memory[node] -= pod.memory_mib
        self.pods[node] += 1
        for card in cards:
            self.cards[card, node] -= pod.card_milli
        return Seat(self.nodes[node].name, tuple(cards))

    def tightest_cards(self, pod: TracePod, node: int) -> list[int]:
        free = self.cards[:, node].tolist()
        roomy = (card for card, milli in enumerate(free) if milli >= pod.card_milli)
        return sorted(roomy, key=free.__getitem__)[: pod.cards]

    def _has_model(self, models: tuple[str, ...]) -> Mask:
        return np.array([not models or node.model in models for node in self.nodes])


class BrokenRuleError(Exception):
    pass


def audit(
    nodes: Sequence[TraceNode], pods: Sequence[TracePod], seats: Iterable[Seat | None]
) -> None:
    """Raises unless every pod that fits was placed, and placed where it fits."""
    floor = Floor(nodes)
    columns = {node.name: column for column, node in enumerate(nodes)}
    for pod, seat in zip(pods, seats, strict=True):
        fits = floor.fits(pod)
        if seat is None:
            if fits.any():
                raise BrokenRuleError(f"{pod} was refused, and fits {nodes[int(fits.argmax())]}")
            continue
        node = columns[seat.node]
        roomy = {card for card in seat.cards if floor.cards[card, node] >= pod.card_milli}
        if not fits[node] or not len(roomy) == len(seat.cards) == pod.cards:
            raise BrokenRuleError(f"{pod} does not fit {seat}")
        floor.take(pod, node, seat.cards)
