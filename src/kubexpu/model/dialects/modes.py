"""MindCluster's marks that select a variant of a server's rule on groups."""

import re
from collections.abc import Iterator

from kubexpu.model.dialects.containers import Fields
from kubexpu.model.dialects.marks import marks, unknown_value
from kubexpu.model.dialects.problems import Problem
from kubexpu.model.dialects.soft_split import SCHEDULE_POLICY

DUO_CHIPS = 2

_STRATEGY = "npu-310-strategy"
_STRATEGIES = ("card", "chip")
_SERVER_SHAPE = re.compile(r"chip\d{1,3}-node\d{1,3}")


def modes_of(metadata: Fields) -> frozenset[str]:
    modes = {
        value for _, value in marks(metadata, SCHEDULE_POLICY) if _SERVER_SHAPE.fullmatch(value)
    }
    if _says(metadata, _STRATEGY, "card"):
        modes.add("card")
    # So common a word may well be someone else's, unless it stands beside `duo`.
    if is_duo(metadata) and _says(metadata, "distributed", "true"):
        modes.add("distributed")
    if _says(metadata, "distributed-job", "true"):
        modes.add("distributed-job")
    return frozenset(modes)


def is_duo(metadata: Fields) -> bool:
    return _says(metadata, "duo", "true")


def unknown_strategy(metadata: Fields) -> Iterator[Problem]:
    for keys, value in marks(metadata, _STRATEGY):
        if value not in _STRATEGIES:
            yield unknown_value(keys, value, _STRATEGIES)


def _says(metadata: Fields, name: str, word: str) -> bool:
    return any(value == word for _, value in marks(metadata, name))
