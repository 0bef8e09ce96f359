"""The part of a view that the page shows at one time, which is small whatever the cluster."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from kubexpu.overview.view import NodeView, Overview

NODES_PER_PAGE = 12
MOST_ROWS = 100
"""Of each list."""
MOST_IDLE = 20
"""In each namespace."""


class Wish(Struct, frozen=True):
    namespace: Annotated[str, Meta(max_length=63)] = ""
    find: Annotated[str, Meta(max_length=320)] = ""
    page: Annotated[int, Meta(ge=0)] = 0


class Glance(NamedTuple):
    """A node on the map of all."""

    name: str
    booked_percent: int
    """Of its chips."""
    mark: str
    """`fault`, `unread` or nothing."""


class Sheet(Struct, frozen=True, kw_only=True):
    view: Overview
    counts: dict[str, int]
    """The full lengths of the view's lists."""
    idle_counts: dict[str, int]
    spare_memory_mib: int
    spare_core_percent: int
    glances: list[Glance]
    """Of the nodes that were found."""
    page: int
    page_size: int = NODES_PER_PAGE
    choices: Sequence[str]
    """Namespaces."""
    simulated: bool


def cut_sheet(view: Overview, wish: Wish, choices: Sequence[str], simulated: bool) -> Sheet:
    text = wish.find.strip().casefold()

    def has(*names: str) -> bool:
        return any(text in name.casefold() for name in names)

    nodes = _found(view.nodes, text)
    page = min(wish.page, max(len(nodes) - 1, 0) // NODES_PER_PAGE)
    faults = [each for each in view.faults if has(each.node, each.trouble.code, *each.pods)]
    waiting = [each for each in view.waiting if has(f"{each.namespace}/{each.name}", each.queue)]
    gangs = [g for g in view.gangs if has(f"{g.namespace}/{g.name}", g.queue, *g.nodes)]
    spaces = sorted(view.namespaces, key=lambda each: -each.spare_memory_mib)
    lists: dict[str, Sequence[Any]] = {
        "faults": faults,
        "waiting": waiting,
        "gangs": gangs,
        "queues": view.queues,
        "namespaces": [replace(each, idle=each.idle[:MOST_IDLE]) for each in spaces],
    }
    return Sheet(
        view=replace(
            view,
            nodes=tuple(nodes[page * NODES_PER_PAGE :][:NODES_PER_PAGE]),
            **{name: tuple(rows[:MOST_ROWS]) for name, rows in lists.items()},
        ),
        counts={name: len(rows) for name, rows in lists.items()},
        idle_counts={each.name: len(each.idle) for each in spaces[:MOST_ROWS]},
        spare_memory_mib=sum(each.spare_memory_mib for each in spaces),
        spare_core_percent=sum(each.spare_core_percent for each in spaces),
        glances=[*map(_glance, nodes)],
        page=page,
        choices=choices,
        simulated=simulated,
    )


def _found(nodes: Sequence[NodeView], text: str) -> Sequence[NodeView]:
    """A node's whole name finds that node alone, and not also `node-10` for `node-1`."""

    def words(node: NodeView) -> str:
        models = {chip.model or "" for chip in node.chips}
        pods = (f"{each.namespace}/{each.pod}" for chip in node.chips for each in chip.tenants)
        return "\n".join((node.name, *models, *pods)).casefold()

    if not text:
        return nodes
    exact = [node for node in nodes if node.name == text]
    return exact or [node for node in nodes if text in words(node)]


def _glance(node: NodeView) -> Glance:
    booked = sum(chip.is_booked for chip in node.chips)
    faulty = node.state == "down" or any(chip.trouble for chip in node.chips)
    mark = "fault" if faulty else "unread" if node.unread == "unreachable" else ""
    return Glance(node.name, round(100 * booked / max(len(node.chips), 1)), mark)
