"""Nodes and pods in the columns of Alibaba's GPU-sharing trace."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from kubexpu.errors import KubexpuError
from kubexpu.replay.table import Row, read_rows, whole_number

CARD = 1000
"""A trace counts in thousandths of a card."""
PODS_PER_NODE = 1001

MOST_NODES = 100_000
MOST_CARDS = 128
MOST_CARDS_IN_ALL = 1_000_000
MOST_AMOUNT = 2**31

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum):?", re.IGNORECASE)


class TraceNode(Struct, frozen=True):
    name: str
    cpu_milli: int
    memory_mib: int
    cards: int
    model: str


class TracePod(Struct, frozen=True):
    name: str
    cpu_milli: int
    memory_mib: int
    cards: int
    card_milli: int
    """Of each card."""
    models: tuple[str, ...] = ()
    """Empty for any."""

    @property
    def demand_milli(self) -> int:
        return self.cards * self.card_milli


def read_nodes(path: Path) -> list[TraceNode]:
    nodes, lines, cards = [], dict[str, int](), 0
    rows = read_rows(path, ("sn", "cpu_milli", "memory_mib", "gpu", "model"))
    for row in _without_total(rows, "sn"):
        node = TraceNode(
            row.name("sn"), *_amounts(row), row.number("gpu", MOST_CARDS), row.text("model")
        )
        if lines.setdefault(node.name, row.line) != row.line:
            raise row.error(f"the node {node.name!r} is also on line {lines[node.name]}")
        nodes.append(node)
        if len(nodes) > MOST_NODES or (cards := cards + node.cards) > MOST_CARDS_IN_ALL:
            raise row.error(
                f"a trace may have {MOST_NODES:,} nodes and {MOST_CARDS_IN_ALL:,} cards at most"
            )
    if not nodes:
        raise KubexpuError(f"{path}: there are no nodes below the header")
    return nodes


def read_pods(path: Path) -> list[TracePod]:
    """Names may repeat, as they do in a trace that was resampled."""
    columns = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli")
    rows = read_rows(path, columns, optional=("gpu_spec",))
    return [_pod(row) for row in _without_total(rows, "name")]


def _without_total(rows: Iterable[Row], name_column: str) -> Iterator[Row]:
    """Leaves out a spreadsheet's row of sums: one that is named so, and does add up."""
    above = 0
    for row in rows:
        cpu = whole_number(row.text("cpu_milli")) or 0
        if not (0 < cpu == above and _TOTAL.fullmatch(row.text(name_column))):
            above += cpu
            yield row


def _pod(row: Row) -> TracePod:
    cards, card_milli = row.number("num_gpu", MOST_AMOUNT), row.number("gpu_milli", CARD)
    if bool(cards) != bool(card_milli):
        raise row.error(
            f"num_gpu is {cards} and gpu_milli is {card_milli}; both must be 0, or neither"
        )
    models = {model.strip() for model in row.text("gpu_spec").split("|")} - {""} if cards else ()
    return TracePod(row.name("name"), *_amounts(row), cards, card_milli, tuple(sorted(models)))


def _amounts(row: Row) -> tuple[int, int]:
    return row.number("cpu_milli", MOST_AMOUNT), row.number("memory_mib", MOST_AMOUNT)
