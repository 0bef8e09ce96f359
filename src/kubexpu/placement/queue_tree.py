"""The queues as a tree, and what each deserves of the cluster."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from kubexpu.model.gangs import DEFAULT_QUEUE
from kubexpu.model.meters import Limit, Meter
from kubexpu.model.queues import OPEN, ROOT_QUEUE, Queue
from kubexpu.placement.water_filling import Claim, fill

DEEPEST = 16

Reading = Callable[[str], float]
"""Some figure of a queue's own pods, without its children's."""


class QueueTree:
    """The root stands for the cluster. Volcano writes the cluster's size there, so what the root
    itself says is not read."""

    def __init__(self, queues: Mapping[str, Queue]) -> None:
        self.queues = {DEFAULT_QUEUE: Queue(name=DEFAULT_QUEUE), **queues}
        self.queues.pop(ROOT_QUEUE, None)
        self.children: dict[str, list[str]] = defaultdict(list)
        self._lines: dict[str, list[Queue]] = {}
        self._strays: dict[str, str] = {}
        for name in sorted(self.queues):
            self._attach(name)
        self.guarantors: dict[Meter, Limit] = {}
        """For each meter on which something is guaranteed, one such line."""
        self.guarantees: dict[Meter, dict[str, float]] = defaultdict(dict)
        for name in self.queues:
            self._note_guarantees(name)
        self.caps = _by_meter({name: each.capability for name, each in self.queues.items()}, min)
        self._stated = _by_meter({name: each.deserved for name, each in self.queues.items()}, max)

    def __getitem__(self, name: str) -> Queue:
        """Pods may outlive their queue."""
        return self.queues.get(name) or Queue(name=name)

    def line(self, name: str) -> list[Queue]:
        """The queue, then its ancestors below the root."""
        return self._lines.get(name) or [self[name]]

    def family(self, name: str) -> Iterator[str]:
        yield name
        for child in self.children.get(name, ()):
            yield from self.family(child)

    def objection(self, name: str) -> str | None:
        """Why the queue takes no new pods."""
        if children := self.children.get(name):
            return (
                f"queue {name} is a parent, and takes no pods; name a child, such as {children[0]}"
            )
        if name not in self.queues:
            return f"queue {name} does not exist"
        if name in self._strays:
            return self._strays[name]
        for queue in self.line(name):
            if queue.state != OPEN:
                under = "" if queue.name == name else f" is under queue {queue.name}, which"
                return f"queue {name}{under} is {queue.state}"
        return None

    def unused_guarantees(self, name: str, meter: Meter, used: Reading) -> dict[str, float]:
        """What is kept idle for the queues beside this one and beside its ancestors."""
        guarantees = self.guarantees[meter]

        def unused(other: str) -> float:
            own = guarantees[other] - sum(map(used, self.family(other)))
            return max(own, sum(map(unused, guaranteed_children(other))))

        def guaranteed_children(parent: str) -> Iterator[str]:
            return filter(guarantees.__contains__, self.children.get(parent, ()))

        line = [queue.name for queue in self.line(name)]
        others = (other for each in (*line[1:], ROOT_QUEUE) for other in guaranteed_children(each))
        return {other: unused(other) for other in others if other not in line}

    def divide(self, pool: float, meter: Meter, demands: Mapping[str, float]) -> dict[str, float]:
        """Each queue's deserved share. A queue that is missing from the result deserves none."""
        guarantees, caps, stated = self.guarantees[meter], self.caps[meter], self._stated[meter]
        active: dict[str, list[str]] = defaultdict(list)
        names = {each.name for name in (*demands, *guarantees) for each in self.line(name)}
        for name in sorted(names - {ROOT_QUEUE}):
            active[self.queues[name].parent if name in self._lines else ROOT_QUEUE].append(name)
        claims: dict[str, Claim] = {}
        shares: dict[str, float] = {}

        def gather(name: str) -> Claim:
            floor, demand = 0.0, demands.get(name, 0)
            for child in map(gather, active.get(name, ())):
                floor, demand = floor + child.floor, demand + child.ceiling
            floor = max(floor, guarantees.get(name, 0))
            ceiling = max(floor, min(demand, caps.get(name, math.inf)))
            claims[name] = Claim(floor, ceiling, self[name].weight)
            return claims[name]

        def hand_down(names: list[str], amount: float) -> None:
            given = _stated_first(amount, [claims[n] for n in names], [*map(stated.get, names)])
            shares.update(zip(names, given, strict=True))
            for name in active.keys() & names:
                hand_down(active[name], shares[name])

        gather(ROOT_QUEUE)
        hand_down(active[ROOT_QUEUE], pool)
        return shares

    def _attach(self, name: str) -> None:
        line = [self.queues[name]]
        while (parent := line[-1].parent) in self.queues and len(line) <= DEEPEST:
            line.append(self.queues[parent])
        if len(line) > DEEPEST:
            self._strays[name] = f"queue {name}'s parents form a loop, or are over {DEEPEST} deep"
        elif parent != ROOT_QUEUE:
            self._strays[name] = f"queue {name} is under queue {parent}, which does not exist"
        else:
            self._lines[name] = line
        self.children[line[0].parent if name in self._lines else ROOT_QUEUE].append(name)

    def _note_guarantees(self, name: str) -> None:
        line = self.line(name)
        if name in self._strays or any(queue.state != OPEN for queue in line):
            return  # It could never use them.
        for limit in line[0].guarantee:
            self.guarantors.setdefault(limit.meter, limit)
            guarantees = self.guarantees[limit.meter]
            guarantees[name] = max(guarantees.get(name, 0), float(limit.amount))
            for ancestor in line[1:]:
                guarantees.setdefault(ancestor.name, 0)


def _by_meter(
    limits: Mapping[str, Iterable[Limit]], binding: Callable[[float, float], float]
) -> dict[Meter, dict[str, float]]:
    """`binding` chooses where a queue names one meter twice."""
    amounts: dict[Meter, dict[str, float]] = defaultdict(dict)
    for name, own in limits.items():
        for limit in own:
            amount = float(limit.amount)
            amounts[limit.meter][name] = binding(amount, amounts[limit.meter].get(name, amount))
    return amounts


def _stated_first(amount: float, claims: list[Claim], stated: list[float | None]) -> list[float]:
    """Stated shares are met first, in proportion if they do not fit. Weights divide the rest."""
    if any(each is not None for each in stated):
        first = [
            Claim(claim.floor, min(claim.ceiling, each or 0), each or 0)
            for claim, each in zip(claims, stated, strict=True)
        ]
        claims = [
            claim if each is None else Claim(given, given, 0)
            for claim, each, given in zip(claims, stated, fill(amount, first), strict=True)
        ]
    return fill(amount, claims)
