"""Making a request one that kubelet brings to the agent.

Kubelet passes over extended resources that the node does not advertise. So a pod keeps its own
names, which quotas and people look for, and gains the advertised name that carries them.
"""

from collections.abc import Container

from msgspec import Struct

from kubexpu.model.dialects.containers import Amounts, Fields
from kubexpu.model.dialects.problems import InvalidRequest
from kubexpu.model.dialects.reading import Reading, read_pod
from kubexpu.model.dialects.table import WHOLE_RESOURCES
from kubexpu.model.request import SLICE_RESOURCES


class ResourceChange(Struct, frozen=True):
    """To be applied to both limits and requests."""

    container: str
    resource: str
    amount: int | None
    """None removes the resource."""


def rewrite(
    metadata: Fields, spec: Fields, *, advertised: Container[str] = ()
) -> list[ResourceChange]:
    readings, problems = read_pod(metadata, spec)
    if problems:
        raise InvalidRequest(problems)
    changes = []
    for reading in readings:
        before, after = reading.written, _carried(reading, advertised)
        changes += [
            ResourceChange(reading.container.name, name, after.get(name))
            for name in before | after
            if before.get(name) != after.get(name)
        ]
    return changes


def _carried(reading: Reading, advertised: Container[str]) -> Amounts:
    dialect, request, amounts = reading.dialect, reading.request, reading.meant
    slots = SLICE_RESOURCES[request.vendor]
    if dialect is None or slots in amounts:
        return amounts
    if request.limited or not dialect.whole:
        # Left in, a whole-chip name would take a card beside the slice.
        kept = {name: amount for name, amount in amounts.items() if name not in WHOLE_RESOURCES}
        return kept | {slots: request.cards}
    synonyms = sorted(dialect.whole, key=lambda name: name not in amounts)
    carrier = next((name for name in synonyms if name in advertised), synonyms[0])
    return amounts | {carrier: request.cards}
