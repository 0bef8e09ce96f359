"""A view as lines of text. Rich's tables would take seconds over a large cluster."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kubexpu.model.units import counted, first_names
from kubexpu.overview.view import (
    ChipView,
    Gap,
    Gauge,
    Lack,
    NodeView,
    Overview,
    Space,
    Tenant,
    Trouble,
    Use,
)

BAR_WIDTH = 10
NOTES_WIDTH = 20
NAMED_IN_A_GAP = 8
USE_HEADINGS = ("", "GiB USED", "BOOKED", "OF", "", "CORES USED", "BOOKED")
GAPS = {
    Lack.FORBIDDEN: "You may not list {}",
    Lack.STALE: "Missing or out of date: {}",
    Lack.AGENTS_FORBIDDEN: "Use is not shown, as you may not reach the agent of {}",
    Lack.UNREACHABLE: "Use is not shown, as the agent is unreachable on {}",
    Lack.UNASKED: "Use has not been read yet on {}",
    Lack.DOWN: "Not ready: {}",
    Lack.MALFORMED: "The report of its chips cannot be read on {}",
    Lack.SCHEDULER: "The scheduler seems to be down, by its lease {}",
}


class Line(NamedTuple):
    text: str
    style: str = ""


Row = tuple[Sequence[str], str]
"""Cells, and a style."""


def heading(view: Overview) -> Iterator[Line]:
    totals, memory, cores = view.totals, view.totals.use.memory_mib, view.totals.use.core_percent
    faults = "Faults unknown" if totals.faults is None else counted(totals.faults, "fault")
    whose = "" if view.only is None else f" by {', '.join(view.only) or 'your pods'}"
    yield Line(
        f"{counted(totals.nodes, 'node')}, {counted(totals.chips, 'chip')}, "
        f"{totals.booked_chips} booked{whose}. {faults}, "
        f"{counted(totals.waiting_pods, 'pod')} waiting.",
        "bold",
    )
    yield Line(
        f"Memory: {_gib(memory.used)} GiB used, {_gib(memory.booked)} booked, of "
        f"{_gib(memory.total)}. Compute: {_chips(cores.used)} chips used, "
        f"{_chips(cores.booked)} booked."
    )
    yield from (Line(_gap(gap), "yellow") for gap in view.gaps)


def by_chip(view: Overview, width: int | None = None) -> list[Line]:
    def rows() -> Iterator[Row]:
        for node in view.nodes:
            yield _node_row(node, "bold")
            for chip in node.chips:
                yield from _chip_rows(chip)

    return _table(("NODE / CHIP / TENANT", *USE_HEADINGS, ""), rows(), width)


def by_node(view: Overview, width: int | None = None) -> list[Line]:
    return _table(("NODE", *USE_HEADINGS, ""), map(_node_row, view.nodes), width)


def by_namespace(view: Overview, width: int | None = None) -> list[Line]:
    headings = "NAMESPACE", "PODS", "GiB USED", "BOOKED", "IDLE", "CORES USED", "BOOKED", "IDLE", ""
    return _table(headings, map(_space_row, view.namespaces), width)


def sections(view: Overview, most: int) -> Iterator[Line]:
    """Each with no more than so many rows."""
    for title, style, rows in (
        ("Faults", "red", _faults(view)),
        ("Waiting", "", _waiting(view)),
        ("Gangs", "", _gangs(view)),
        ("Queues", "", _queues(view)),
        ("Booked but idle", "", _idle(view)),
    ):
        if texts := list(rows):
            yield from (Line(""), Line(title, "bold"))
            yield from (Line(f"  {text}", style) for text in texts[:most])
            if texts[most:]:
                yield Line(f"  and {len(texts) - most} more", "dim")


def _faults(view: Overview) -> Iterator[str]:
    for each in view.faults:
        trouble, chip = each.trouble, each.chip if each.index is None else each.index
        held = f"; held by {', '.join(each.pods)}" if each.pods else ""
        yield f"{each.node} chip {chip}: {_trouble(trouble)} ({trouble.meaning}){held}"


def _waiting(view: Overview) -> Iterator[str]:
    for each in view.waiting:
        name = f"{each.namespace}/{each.name}"
        who = f"gang {name} ({counted(each.pods, 'pod')})" if each.gang else name
        how = ", ".join(filter(None, (_duration(each.seconds), each.outlook)))
        yield f"{who}, {how}: {each.explanation or 'no scheduler has given a reason'}"


def _gangs(view: Overview) -> Iterator[str]:
    for each in view.gangs:
        needs = "" if each.minimum is None else f", needs {each.minimum}"
        yield (
            f"{each.namespace}/{each.name}: {each.state}; {each.placed} placed on "
            f"{counted(len(each.nodes), 'node')}, {each.waiting} waiting{needs}"
        )


def _queues(view: Overview) -> Iterator[str]:
    for each in view.queues:
        waits = f"{each.state}, weight {each.weight}, {counted(each.waiting, 'pod')} waiting"
        yield f"{each.name}: {'; '.join((waits, *map(str, each.standings or ())))}"


def _idle(view: Overview) -> Iterator[str]:
    found = [(space.name, each) for space in view.namespaces for each in space.idle]
    for space, each in sorted(found, key=lambda pair: -pair[1].spare_memory_mib):
        memory, cores = each.memory_mib, each.core_percent
        enough = ", ".join(f"{name}: {amount}" for name, amount in each.enough.items())
        yield (
            f"{space}/{each.pod} ({each.container}) used at most {_gib(memory.used)} of "
            f"{_gib(memory.booked)} GiB and {_percent(cores.used)} of the cores in "
            f"{_duration(each.watched_seconds)}. Enough: {{{enough}}}"
        )


def _space_row(space: Space) -> Row:
    memory, cores = space.use.memory_mib, space.use.core_percent
    sizes = map(_gib, (memory.used, memory.booked, space.spare_memory_mib))
    shares = map(_percent, (cores.used, cores.booked, space.spare_core_percent))
    return (space.name, str(space.pods), *sizes, *shares, ""), ""


def _node_row(node: NodeView, style: str = "") -> Row:
    models = "/".join(dict.fromkeys(chip.model for chip in node.chips if chip.model))
    troubled = sum(1 for chip in node.chips if chip.trouble)
    notes = (
        f"{len(node.chips)} x {models}" if models else "",
        node.state if node.state in ("cordoned", "down") else "",
        node.unread if node.unread == Lack.UNREACHABLE else "",
        counted(troubled, "fault") if troubled else "",
    )
    return (node.name, *_use(node.use), ", ".join(filter(None, notes))), style


def _chip_rows(chip: ChipView) -> Iterator[Row]:
    notes = (
        _trouble(chip.trouble) if chip.trouble else None,
        chip.group,
        " + ".join(chip.partitions),
        None if chip.temperature_celsius is None else f"{chip.temperature_celsius:.0f} C",
        None if chip.power_watts is None else f"{chip.power_watts:.0f} W",
        chip.problem,
    )
    name = f"  {chip.id}" if chip.index is None else f"  chip {chip.index}"
    style = "red" if chip.trouble else "" if chip.is_booked else "dim"
    yield (name, *_use(chip.use), ", ".join(filter(None, notes))), style
    for each in chip.tenants:
        yield (f"    {each.namespace}/{each.pod}", *_use(each.use), _tenant_notes(each)), "cyan"
    if chip.others:
        yield ("    (others)", *_use(chip.others), ""), "dim"


def _trouble(trouble: Trouble) -> str:
    words = {"fault": "fault ", "network": "network fault ", "hold": ""}
    return words[trouble.kind] + trouble.code


def _tenant_notes(tenant: Tenant) -> str:
    notes = (
        tenant.container,
        tenant.split or tenant.holding,
        None if tenant.state == "running" else tenant.state,
        f"{counted(tenant.refused, 'allocation')} refused" if tenant.refused else None,
    )
    return ", ".join(filter(None, notes))


def _use(use: Use) -> tuple[str, ...]:
    memory, cores = use.memory_mib, use.core_percent
    total = "" if memory.total is None else _gib(memory.total)
    sizes = _bar(memory), _gib(memory.used), _gib(memory.booked), total
    return *sizes, _bar(cores), _percent(cores.used), _percent(cores.booked)


def _bar(gauge: Gauge) -> str:
    """`#` is used, and `-` booked beyond that."""
    if not gauge.total:
        return ""
    used, booked = (
        max(min(round(BAR_WIDTH * (n or 0) / gauge.total), BAR_WIDTH), 0)
        for n in (gauge.used, gauge.booked)
    )
    return f"[{('#' * used).ljust(booked, '-').ljust(BAR_WIDTH)}]"


def _table(headings: Sequence[str], rows: Iterable[Row], width: int | None) -> list[Line]:
    """Names come first and notes last. The figures between them are set to the right."""
    table = [(headings, "bold"), *rows]
    widths = [max(map(len, column)) for column in zip(*(c for c, _ in table), strict=True)]
    middle = list(range(1, len(headings) - 1))
    if width and sum(widths[:-1]) + 2 * len(middle) + NOTES_WIDTH > width:
        middle = [column for column in middle if headings[column]]  # The bars give way.

    def line(cells: Sequence[str], style: str) -> Line:
        figures = (cells[column].rjust(widths[column]) for column in middle)
        return Line("  ".join((cells[0].ljust(widths[0]), *figures, cells[-1])).rstrip(), style)

    return [line(*row) for row in table] if table[1:] else []


def _gap(gap: Gap) -> str:
    names = first_names(gap.names, NAMED_IN_A_GAP)
    return GAPS[gap.kind].format(names) + (f" ({gap.detail})." if gap.detail else ".")


def _gib(mib: int | None) -> str:
    return "?" if mib is None else f"{mib / 1024:.1f}"


def _percent(percent: int | None) -> str:
    return "?" if percent is None else f"{percent}%"


def _chips(percent: int | None) -> str:
    return "?" if percent is None else f"{percent / 100:.1f}"


def _duration(seconds: int) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"
