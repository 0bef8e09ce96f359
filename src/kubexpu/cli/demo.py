"""`kubexpu demo`."""

import signal
import sys
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from kubexpu.cli.dashboard import DEFAULT_PORT, OpenOption, PortOption, serve
from kubexpu.cli.ending import ending_signals
from kubexpu.cli.options import JsonOption
from kubexpu.errors import KubexpuError

if TYPE_CHECKING:
    from kubexpu.sandbox.demo import Outcome
    from kubexpu.sandbox.layout import Layout

SIMULATED = "The cards are simulated: no real GPU or NPU took part."
IDLE_AFTER_SECONDS = 30


def demo(
    as_json: JsonOption = False,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Stay up, with the dashboard open, until Ctrl-C.")
    ] = False,
    port: PortOption = DEFAULT_PORT,
    open_browser: OpenOption = True,
) -> None:
    """Run example workloads on a real local Kubernetes with simulated cards, then clean up.

    Example: kubexpu demo --dashboard
    """
    from kubexpu.cli.output import progress
    from kubexpu.sandbox.demo import run_on_cluster, run_without_cluster
    from kubexpu.sandbox.layout import DEFAULT_KUBERNETES, Layout
    from kubexpu.sandbox.preflight import CannotStart, check_host
    from kubexpu.sandbox.teardown import exclusively

    for ending in ending_signals():
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        check_host()
    except CannotStart as error:
        if dashboard:
            raise KubexpuError(f"the dashboard needs the demo's cluster, but {error}") from error
        note = f"No cluster was started, because {error}. These slices ran through `kubexpu run`."
        _report(run_without_cluster(), note, on_cluster=False, as_json=as_json)
        return
    layout = Layout.default().for_demo()
    with exclusively(layout):
        if dashboard:
            _stay_up(layout, port, open_browser=open_browser, as_json=as_json)
            return
        with progress() as report:
            outcomes = run_on_cluster(layout, report)
    note = f"Kubernetes {DEFAULT_KUBERNETES}, containerd and runc were real, and are gone again."
    _report(outcomes, note, on_cluster=True, as_json=as_json)


def _stay_up(layout: "Layout", port: int, *, open_browser: bool, as_json: bool) -> None:
    from kubexpu.cli.output import progress
    from kubexpu.overview.server import listen
    from kubexpu.overview.session import Settings
    from kubexpu.sandbox.demo import add_showcase, running_demo
    from kubexpu.sandbox.layout import DEFAULT_KUBERNETES

    with listen(port) as listener, ExitStack() as cluster:
        with progress() as report:
            outcomes = cluster.enter_context(running_demo(layout, report))
            add_showcase(layout)
        note = (
            f"Kubernetes {DEFAULT_KUBERNETES}, containerd and runc are real, and more tenants are "
            f"starting. Its kubeconfig is {layout.kubeconfig}."
        )
        _report(outcomes, note, on_cluster=True, as_json=as_json)
        settings = Settings(kubeconfig=layout.kubeconfig, idle_after_seconds=IDLE_AFTER_SECONDS)
        serve(settings, listener, simulated=True, open_browser=open_browser, as_json=as_json)


def _report(outcomes: "list[Outcome]", note: str, *, on_cluster: bool, as_json: bool) -> None:
    from kubexpu.cli.output import print_json

    if as_json:
        rows = [asdict(outcome) for outcome in outcomes]
        print_json({"simulated": True, "cluster": on_cluster, "note": note, "workloads": rows})
    else:
        _print_table(outcomes, note)


def _print_table(outcomes: "list[Outcome]", note: str) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        Column("Workload", style="bold"),
        "Asked for",
        "Node",
        Column("Chips", style="cyan"),
        Column("Inside", style="green"),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for each in outcomes:
        chips = ", ".join(map(str, each.chips)) or "-"
        table.add_row(each.workload, each.asked, f"{each.node} ({each.server})", chips, each.seen)
    console = Console(markup=False, highlight=False, width=None if sys.stdout.isatty() else 100)
    console.print(table)
    console.print("A slice's limit includes the driver's context and its rounding.")
    console.print(note, soft_wrap=True)
    console.print(SIMULATED, style="bold yellow")
