"""FGD and BestFit, after Weng et al., "Beware of Fragmentation", USENIX ATC 2023.

Both round their scores to whole numbers up to 100, and give a tie to the first node. That is part
of FGD's strength: unrounded, it loses a point.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from benchmarks._packing.floor import Floor, is_fraction
from kubexpu.placement.columns import Floats, Rows
from kubexpu.replay.offering import Seat
from kubexpu.replay.trace import CARD, TraceNode, TracePod

COVERAGE = 0.95
LARGEST_CPU_MILLI, LARGEST_CARDS = 128_000, 8

PodClass = tuple[int, int, int, tuple[str, ...]]


def best_fit(nodes: Sequence[TraceNode], pods: Iterable[TracePod]) -> Iterator[Seat | None]:
    floor = Floor(nodes)
    for pod in pods:
        fits = floor.fits(pod)
        if not fits.any():
            yield None
            continue
        cpu_left = (floor.cpu - pod.cpu_milli) / LARGEST_CPU_MILLI
        cards_left = (floor.cards.sum(axis=0) - pod.demand_milli) / (LARGEST_CARDS * CARD)
        scores = np.floor(100 * (1 - (cpu_left + cards_left) / 2))
        node = int(np.where(fits, scores, -np.inf).argmax())
        yield floor.take(pod, node, floor.tightest_cards(pod, node))


def fgd(
    nodes: Sequence[TraceNode], pods: Iterable[TracePod], mix: Sequence[TracePod]
) -> Iterator[Seat | None]:
    """It is told the whole mix before the first pod arrives."""
    floor = Floor(nodes)
    measure = Fragmentation(floor, mix)
    # By class and node: the score, the best card, and how many pods the node had at the time.
    known: dict[PodClass, Rows] = {}
    for pod in pods:
        fits = floor.fits(pod)
        if not fits.any():
            yield None
            continue
        if _class_of(pod) not in known:
            known[_class_of(pod)] = np.full((3, len(nodes)), -1)
        scores, cards, as_of = known[_class_of(pod)]
        if len(stale := (fits & (as_of != floor.pods)).nonzero()[0]):
            scores[stale], cards[stale] = measure.scores(pod, stale)
            as_of[stale] = floor.pods[stale]
        node = int(np.where(fits, scores, -1).argmax())
        chosen = [int(cards[node])] if is_fraction(pod) else floor.tightest_cards(pod, node)
        yield floor.take(pod, node, chosen)


def typical_classes(mix: Sequence[TracePod]) -> dict[PodClass, int]:
    kept, covered = {}, 0
    for pod_class, count in Counter(map(_class_of, mix)).most_common():
        if covered >= COVERAGE * len(mix):
            break
        kept[pod_class] = count
        covered += count
    return kept


class Fragmentation:
    """The free thousandths on a node that the next pod is expected to find useless."""

    def __init__(self, floor: Floor, mix: Sequence[TracePod]) -> None:
        classes = typical_classes(mix)
        self._floor = floor
        self._chances = np.array(list(classes.values())) / sum(classes.values())
        self._cpu, self._cards, milli = np.array([each[:3] for each in classes]).T
        self._welcome = np.array([floor.has_model(each[3]) & (each[1] > 0) for each in classes]).T
        # By a card's free thousandths and by class.
        free = np.arange(CARD + 1)[:, None]
        self._roomy = (free >= milli).astype(np.int16)
        self._usable = (free * self._roomy).astype(np.int32)

    def scores(self, pod: TracePod, nodes: Rows) -> tuple[Rows, Rows]:
        """Each node's score, and for a fraction the first card that earns it."""
        free, cpu = self._floor.cards[:, nodes], self._floor.cpu[nodes]
        roomy, usable = self._roomy[free], self._usable[free]
        before = self._expected_use(nodes, cpu, roomy.sum(axis=0), usable.sum(axis=0))
        if is_fraction(pod):
            left = np.maximum(free - pod.card_milli, 0)
            roomy = roomy.sum(axis=0) - roomy + self._roomy[left]
            usable = usable.sum(axis=0) - usable + self._usable[left]
            allowed = free >= pod.card_milli
        else:
            roomy = roomy.sum(axis=0)[None] - pod.cards * self._roomy[CARD]
            usable = usable.sum(axis=0)[None] - pod.cards * self._usable[CARD]
            allowed = np.ones((1, len(nodes)), bool)
        after = self._expected_use(nodes, cpu - pod.cpu_milli, roomy, usable)
        # What is free and not usable is fragmented. Rounding drops the noise of the sums.
        growth = np.round(before - after - pod.demand_milli, 6)
        scores = np.where(allowed, np.floor(100 / (1 + np.exp(growth / CARD))), -1).astype(np.intp)
        return scores.max(axis=0), scores.argmax(axis=0)

    def _expected_use(
        self, nodes: Rows, cpu: Rows, roomy: np.ndarray, usable: np.ndarray
    ) -> Floats:
        served = self._welcome[nodes] & (cpu[:, None] >= self._cpu) & (roomy >= self._cards)
        expected: Floats = np.einsum("...c,c", usable * served, self._chances)
        return expected


def _class_of(pod: TracePod) -> PodClass:
    return pod.cpu_milli, pod.cards, pod.card_milli, pod.models
