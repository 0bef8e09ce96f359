"""A busy cluster of any size: ten running pods on each node, and a mix of pods that arrive."""

import random
from collections.abc import Iterator, Mapping

from benchmarks._objects import CARD_MIB, GPU, gpu_slice, node, pod
from kubexpu.kube.api import Json

PODS_PER_NODE = 10
ZONES = 20
ZONE = "topology.kubernetes.io/zone"

Chips = tuple[str, ...]


def nodes(count: int) -> Iterator[Json]:
    return (node(f"node-{n}", labels={ZONE: f"zone-{n % ZONES}"}) for n in range(count))


def running_pods(count: int) -> Iterator[tuple[Json, Chips]]:
    """On each node up to four whole cards, and slices on two more. With the chips of each."""
    dice = random.Random(1)
    for number in range(count):
        name, whole = f"node-{number}", dice.randint(0, 4)
        for place in range(PODS_PER_NODE):
            cards: Mapping[str, object] = {}
            chip = None
            if place < whole:
                cards, chip = {GPU: 1}, place
            elif place < whole + 5:
                cards, chip = _slice(dice, CARD_MIB // 4), 6 + place % 2
            item = _pod(f"running-{number}-{place}", cards, dice, nodeName=name)
            yield item, () if chip is None else (f"GPU-{name}-{chip}",)


def arriving_pods(count: int) -> Iterator[Json]:
    """Slices, single cards and several cards, a fifth of them held to a zone."""
    dice = random.Random(2)
    for number in range(count):
        cards = dice.choices(
            [_slice(dice, CARD_MIB // 2), {GPU: 1}, {GPU: 2}, {GPU: 4}], weights=[50, 40, 7, 3]
        )[0]
        zone = {ZONE: f"zone-{dice.randrange(ZONES)}"} if dice.random() < 0.2 else {}
        yield _pod(f"arriving-{number}", cards, dice, nodeSelector=zone)


def _slice(dice: random.Random, most_mib: int) -> Mapping[str, object]:
    return gpu_slice(most_mib // dice.choice([1, 2, 4, 5]), dice.choice([0, 10, 25]))


def _pod(name: str, cards: Mapping[str, object], dice: random.Random, **spec: object) -> Json:
    cpu = dice.choice([1, 2, 4, 8])
    labels = {"app": f"app-{dice.randrange(500)}"}
    item = pod(name, {**cards, "cpu": cpu, "memory": f"{4 * cpu}Gi"}, labels=labels)
    item["spec"] |= spec
    return item
