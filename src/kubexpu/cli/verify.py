"""`kubexpu verify`."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubexpu.cli.options import JsonOption
from kubexpu.cli.output import print_json, progress
from kubexpu.cli.run import install_simulated_cards
from kubexpu.errors import UsageError

if TYPE_CHECKING:
    from kubexpu.host.verify.report import Report


def verify(
    local: Annotated[
        bool, typer.Option("--local", help="Check this host's cards, with no cluster.")
    ] = False,
    simulate: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Use a simulated server, such as 910b or a100."),
    ] = None,
    seconds: Annotated[
        int, typer.Option(min=1, max=3600, help="How long each throughput is measured.")
    ] = 5,
    as_json: JsonOption = False,
) -> None:
    """Prove with a workload that slices hold, and print a report fit for a bug.

    Run it while the cards are idle.
    """
    import msgspec

    from kubexpu.host.run.command import refuse_nesting

    if not local:
        raise UsageError(
            "verification of a cluster is not available; "
            "to check the cards of this host, run `kubexpu verify --local`"
        )
    refuse_nesting()
    report = _verify(simulate, seconds)
    if as_json:
        cards = {"cards": "real" if simulate is None else "simulated", "model": simulate}
        print_json({"format": 1, **cards, "failed": report.failed, **msgspec.to_builtins(report)})
    else:
        print(_headline(simulate), "", *report.lines(), sep="\n")
    raise typer.Exit(1 if report.failed else 0)


def _verify(model: str | None, seconds: int) -> "Report":
    from kubexpu.host.run.lifetime import temporary_directory
    from kubexpu.host.run.state import State, default_directory
    from kubexpu.host.verify.command import verify_host

    root, run = Path("/"), [sys.executable, "-P", "-m", "kubexpu", "run"]
    if model is not None:
        state = State(temporary_directory())
        root, _ = install_simulated_cards(state, model)
        run += ["--simulate", model, "--state", str(state.directory)]
    # The tenants have sessions of their own, so they are stopped on the way out.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        with progress() as show:
            return verify_host(root, run, seconds=seconds, progress=show)
    finally:
        if model is None and default_directory().is_dir():
            with suppress(UsageError):  # The report already says that it cannot be written.
                State(default_directory()).tidy()


def _headline(model: str | None) -> str:
    if model is None:
        return "kubexpu verify --local, on this host's real hardware"
    return f"kubexpu verify --local, on simulated cards ({model}); nothing ran on real hardware"
