"""`kubexpu top`: who holds what, and what they use of it."""

import enum
import sys
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from kubexpu.cli.looking import AgentPortOption, IdleAfterOption, NamespaceOption, settings_of
from kubexpu.cli.options import JsonOption, LeaseOption, UsersKubeconfig
from kubexpu.cli.output import print_json, printable, progress
from kubexpu.errors import KubexpuError

if TYPE_CHECKING:
    from rich.text import Text

    from kubexpu.overview.session import Settings
    from kubexpu.overview.terminal import Line
    from kubexpu.overview.view import Overview

FEW_NODES = 8
"""Up to this many are shown chip by chip."""
READING_SECONDS = 20
FRAME_SECONDS = 2
ROWS_ONCE, ROWS_LIVE = 50, 3


class Level(enum.StrEnum):
    CHIP = "chip"
    NODE = "node"
    NAMESPACE = "namespace"


def top(
    node: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this node. May be repeated.")
    ] = None,
    namespace: NamespaceOption = None,
    by: Annotated[
        Level | None, typer.Option(help=f"Default: chip for up to {FEW_NODES} nodes, else node.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it current.")] = False,
    idle_after: IdleAfterOption = 300,
    kubeconfig: UsersKubeconfig = None,
    lease: LeaseOption = "kubexpu/kubexpu-scheduler",
    agent_port: AgentPortOption = 9400,
    as_json: JsonOption = False,
) -> None:
    """Show nodes, chips and tenants, booked beside used, with faults and waiting pods.

    Example: kubexpu top --watch --by namespace
    """
    import asyncio

    settings = settings_of(kubeconfig, namespace, lease, agent_port, idle_after)
    views = _views(settings, node or (), live=watch, with_history=as_json)
    with suppress(KeyboardInterrupt) if watch else nullcontext():
        asyncio.run(_print_json(views, watch) if as_json else _print_text(views, by, watch))


async def _views(
    settings: "Settings", nodes: Sequence[str], *, live: bool, with_history: bool
) -> "AsyncIterator[Overview]":
    import asyncio
    from contextlib import AsyncExitStack

    from kubexpu.overview.composer import Composer
    from kubexpu.overview.session import surveying

    composer = Composer(settings.idle_after_seconds)
    async with AsyncExitStack() as stack:
        with progress() if sys.stderr.isatty() else nullcontext(lambda _: None) as report:
            report("Reading the cluster")
            survey = await stack.enter_async_context(surveying(settings, live=live))
            facts = survey.facts()
            if facts.only == () and not facts.roster.cluster.loads:
                refused = ", ".join(name for gap in facts.gaps for name in gap.names)
                raise KubexpuError(f"you may not list {refused}; name your namespace with -n")
            if unknown := set(nodes) - survey.node_names():
                raise KubexpuError(f"you can see no cards on a node '{printable(min(unknown))}'")
            asked = set(nodes) or survey.node_names(settings.namespace)
            survey.agents.look_at(asked if with_history and len(asked) <= FEW_NODES else ())
            report("Asking the agents")
            await survey.agents.read(asked, READING_SECONDS)
        while True:
            yield composer.compose(survey.facts(), settings.namespace, nodes)
            if not live:
                return
            asked = set(nodes) or survey.node_names(settings.namespace)
            survey.agents.look_at(asked if len(asked) <= FEW_NODES else ())
            await asyncio.sleep(FRAME_SECONDS)


async def _print_json(views: "AsyncIterator[Overview]", live: bool) -> None:
    import json

    import msgspec

    async for view in views:
        if live:
            print(json.dumps(msgspec.to_builtins(view)), flush=True)
        else:
            print_json(msgspec.to_builtins(view))


async def _print_text(views: "AsyncIterator[Overview]", by: Level | None, live: bool) -> None:
    from rich.console import Console
    from rich.live import Live

    console = Console()
    view = await anext(views)
    if live and console.is_terminal:
        with Live(console=console, screen=True, auto_refresh=False) as screen:
            while True:
                screen.update(_text(_lines(view, by, console.width, console.height)), refresh=True)
                view = await anext(views)

    def show(view: "Overview") -> None:
        lines = _lines(view, by, console.width if console.is_terminal else None)
        if console.is_terminal:
            console.print(_text(lines), soft_wrap=True)
        else:
            print("\n".join(printable(line.text) for line in lines), flush=True)

    show(view)
    async for view in views:
        print()
        show(view)


def _lines(
    view: "Overview", by: Level | None, width: int | None, height: int | None = None
) -> "list[Line]":
    from kubexpu.overview import terminal
    from kubexpu.overview.terminal import Line

    tables = {
        Level.CHIP: terminal.by_chip,
        Level.NODE: terminal.by_node,
        Level.NAMESPACE: terminal.by_namespace,
    }
    level = by or (Level.CHIP if len(view.nodes) <= FEW_NODES else Level.NODE)
    table = tables[level](view, width)
    above = [*terminal.heading(view), Line("")]
    below = list(terminal.sections(view, ROWS_LIVE if height else ROWS_ONCE))
    if height and len(table) > (room := max(height - len(above) - len(below), height // 3)):
        if not by and len(view.nodes) > 1 and len(view.nodes) < room:
            return _lines(view, Level.NODE, width, height)
        hidden = f"and {len(table) - room + 1} more lines; choose with --node, -n or --by"
        table = [*table[: room - 1], Line(hidden, "dim")]
    return [*above, *table, *below]


def _text(lines: "Iterable[Line]") -> "Text":
    from rich.text import Text

    text = Text("\n", no_wrap=True, overflow="ellipsis")
    return text.join(Text(printable(line.text), line.style) for line in lines)
