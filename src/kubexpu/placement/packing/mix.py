"""What pods have asked for lately."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from kubexpu.model.assignment import phases
from kubexpu.model.cluster import Pod
from kubexpu.model.request import Request
from kubexpu.placement.filters import NodeAffinity, node_rules
from kubexpu.placement.rules import Rule

MOST_SHAPES = 512
FAINTEST = 0.01


class Shape(Struct, frozen=True):
    """All that packing needs to know of a pod."""

    requests: tuple[Request, ...]
    rules: tuple[Rule, ...]
    cpu: int
    memory: int


class Mix:
    def __init__(self) -> None:
        self.weights: defaultdict[Shape, float] = defaultdict(float)
        """How many pods had each shape. Those of long ago count for less than one."""
        self._card_pods_since_fading = 0

    def add(self, pod: Pod) -> None:
        shape = Shape(
            tuple(map(_anonymous, busiest_phase(pod.card_requests))),
            tuple(rule for rule in node_rules(pod) if not _names_a_node(rule)),
            pod.demand.get("cpu", 0),
            pod.demand.get("memory", 0),
        )
        self.weights[shape] += 1
        self._card_pods_since_fading += bool(shape.requests)

    def fade(self, half_life: int) -> None:
        """Time is counted in pods with cards, so that a flood of others erases nothing. The rarest
        shapes are forgotten, which bounds the memory used."""
        factor = 0.5 ** (self._card_pods_since_fading / half_life)
        kept = heapq.nlargest(MOST_SHAPES, self.weights.items(), key=lambda item: item[1])
        self.weights = defaultdict(
            float, {shape: weight * factor for shape, weight in kept if weight > FAINTEST}
        )
        self._card_pods_since_fading = 0


def busiest_phase(requests: Sequence[Request]) -> Sequence[Request]:
    """The containers that run together and hold the most cards, the largest first."""
    if len(requests) < 2:
        return requests
    # The last phase is the pod's working life, so it wins a tie.
    phase = max(reversed(list(phases(requests))), key=lambda each: sum(r.cards for r in each))
    return sorted(phase, key=lambda r: (-r.cards, -r.core_percent, -(r.memory_mib or 0)))


def _names_a_node(rule: Rule) -> bool:
    """As each pod of a DaemonSet does. They are one shape, not one for each node."""
    return isinstance(rule, NodeAffinity) and any(term.match_fields for term in rule.terms)


@lru_cache(maxsize=MOST_SHAPES)
def _anonymous(request: Request) -> Request:
    return replace(request, container="", chips=replace(request.chips, uuids=(), excluded_uuids=()))
