"""`kubexpu demo`."""

import signal
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

from kubexpu.cli.options import JsonOption

if TYPE_CHECKING:
    from kubexpu.sandbox.demo import Outcome

SIMULATED = "The cards are simulated: no real GPU or NPU took part."


def demo(as_json: JsonOption = False) -> None:
    """Run example workloads on a real local Kubernetes with simulated cards, then clean up."""
    from kubexpu.cli.output import print_json, progress
    from kubexpu.sandbox.demo import run_on_cluster, run_without_cluster
    from kubexpu.sandbox.layout import DEFAULT_KUBERNETES, Layout
    from kubexpu.sandbox.preflight import CannotStart, check_host
    from kubexpu.sandbox.teardown import exclusively

    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        check_host()
    except CannotStart as error:
        on_cluster, outcomes = False, run_without_cluster()
        note = f"No cluster was started, because {error}. These slices ran through `kubexpu run`."
    else:
        layout = Layout.default().for_demo()
        with exclusively(layout), progress() as report:
            outcomes = run_on_cluster(layout, report)
        on_cluster = True
        note = (
            f"Kubernetes {DEFAULT_KUBERNETES}, containerd and runc were real, and are gone again."
        )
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
