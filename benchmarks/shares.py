"""How closely compute shares hold, by the simulated chips' own accounts, beside no limiter."""

import argparse
import contextlib
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from rich.console import Console
from rich.table import Table

from benchmarks._share_cases import CASES, OUT_OF_REACH, Case
from benchmarks._tenants import Load, Running, Server, Tenant, build_load
from kubexpu.model.request import Policy, Priority

MODELS = ("910b", "a100")
WINDOW_S, BASELINE_WINDOW_S, WARM_UP_S = 5.0, 1.0, 0.3
TOLERANCE = 2.0
PLOT = Path(__file__).parent.parent / "docs/reference/shares.svg"


class Row(Struct, frozen=True):
    """One tenant of one case, on the card where it is furthest from its target."""

    model: str
    case: str
    target: float
    limited: float
    unlimited: float

    @property
    def error(self) -> float:
        return self.limited - self.target


class Latency(Struct, frozen=True):
    model: str
    setting: str
    median_ms: float
    p95_ms: float
    neighbour_percent: float


def _side_by_side(cases: Sequence[Case], chips: int) -> Iterator[list[tuple[Case, int]]]:
    """Rounds of cases with the first chip of each. Short kernels need CPU, so they are spread."""
    count = -(-sum(case.cards for case in cases) // chips)
    rounds: list[list[Case]] = [[] for _ in range(count)]
    for case in sorted(cases, key=lambda case: min(t.load.kernel_us for t in case.tenants)):
        min(rounds, key=lambda chosen: sum(each.cards for each in chosen)).append(case)
    for chosen in rounds:
        yield [(case, sum(c.cards for c in chosen[:i])) for i, case in enumerate(chosen)]


def _measure(
    server: Server, placed: Sequence[tuple[Case, int]], *, limited: bool
) -> list[list[float]]:
    with contextlib.ExitStack() as stack:
        tenants: list[Running] = []
        for case, chip in placed:
            tenants += stack.enter_context(server.hosting(case.tenants, chip, limited=limited))
        for tenant in tenants:
            tenant.go()
        time.sleep(WARM_UP_S)
        return server.shares(tenants, WINDOW_S if limited else BASELINE_WINDOW_S)


def measure_shares(server: Server, cases: Sequence[Case]) -> list[Row]:
    rows = []
    # One chip is spare, for a case of two cards that comes last.
    for placed in _side_by_side(cases, len(server.uuids) - 1):
        targets = [
            (case.name, target)
            for case, _ in placed
            for target in case.targets or [tenant.cores for tenant in case.tenants]
        ]
        held, free = (_measure(server, placed, limited=limited) for limited in (True, False))
        for (name, target), got, baseline in zip(targets, held, free, strict=True):
            if target is not None:
                worst = max((abs(share - target), share) for share in got)[1]
                rows.append(Row(server.model, name, target, worst, statistics.mean(baseline)))
        print(".", end="", file=sys.stderr, flush=True)
    order = [case.name for case in cases]
    return sorted(rows, key=lambda row: order.index(row.case))


def measure_latency(server: Server) -> list[Latency]:
    """Requests of 5 ms, beside a tenant that fills the card with kernels of 0.5 ms."""
    requests = Load(1000, batch=5, pause_us=40_000, reports=True)
    low, high = Tenant(30, requests), Tenant(30, requests, priority=Priority.HIGH)
    filler = Tenant(70, Load(500), Policy.ELASTIC)
    settings = {
        "alone": ([low], False),
        "no limiter": ([low, filler], False),
        "low priority": ([low, filler], True),
        "high priority": ([high, filler], True),
    }
    with contextlib.ExitStack() as stack:
        hosted = {
            name: stack.enter_context(server.hosting(tenants, chip, limited=limited))
            for chip, (name, (tenants, limited)) in enumerate(settings.items())
        }
        for tenants in hosted.values():
            for tenant in tenants:
                tenant.go()
        shares = server.shares([tenants[-1] for tenants in hosted.values()], WINDOW_S)
    results = []
    for (name, tenants), [share] in zip(hosted.items(), shares, strict=True):
        cuts = statistics.quantiles(tenants[0].batch_times_us(), n=20)
        neighbour = share if len(tenants) > 1 else 0
        results.append(Latency(server.model, name, cuts[9] / 1000, cuts[18] / 1000, neighbour))
    return results


def _print(rows: Sequence[Row], latencies: Sequence[Latency]) -> None:
    console = Console(width=100)
    table = Table("model", "case", "target %", "got %", "error", "no limiter %", box=None)
    for row in rows:
        figures = (f"{row.target:.0f}", f"{row.limited:.1f}", f"{row.error:+.1f}")
        table.add_row(row.model, row.case, *figures, f"{row.unlimited:.1f}")
    console.print(table)
    errors = [abs(row.error) for row in rows]
    baseline = [abs(row.unlimited - row.target) for row in rows]
    console.print(
        f"\nSimulated cards. {sum(error <= TOLERANCE for error in errors)} of {len(rows)} shares "
        f"are within {TOLERANCE:.0f} points over {WINDOW_S:.0f} s.\n"
        f"Error: mean {statistics.mean(errors):.2f}, worst {max(errors):.1f}. "
        f"With no limiter: mean {statistics.mean(baseline):.1f}, worst {max(baseline):.1f}.\n"
    )
    table = Table("model", "a 5 ms request", "median ms", "95th ms", "neighbour's %", box=None)
    for each in latencies:
        measured = (each.median_ms, each.p95_ms, each.neighbour_percent)
        table.add_row(each.model, each.setting, *(f"{figure:.1f}" for figure in measured))
    console.print(table)


def _plot(rows: Sequence[Row]) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.4), layout="constrained")
    shares, errors = figure.subplots(1, 2)
    targets = [row.target for row in rows]
    shares.plot([0, 100], [0, 100], color="0.8", linewidth=1)
    shares.plot(targets, [row.unlimited for row in rows], "x", color="0.55", label="no limiter")
    shares.plot(targets, [row.limited for row in rows], ".", color="C0", label="kubexpu")
    shares.set(xlabel="share due, %", ylabel="share got, %")
    shares.legend(loc="lower right", frameon=False)
    errors.axhspan(-TOLERANCE, TOLERANCE, color="0.93")
    for model, style in zip(MODELS, ("C0o", "C1+"), strict=True):
        own = [row for row in rows if row.model == model]
        points = [row.target for row in own], [row.error for row in own]
        errors.plot(*points, style, markersize=5, fillstyle="none", label=model)
    errors.set(xlabel="share due, %", ylabel=f"error over {WINDOW_S:.0f} s, points")
    errors.margins(y=0.25)
    errors.legend(loc="upper right", frameon=False, ncols=2)
    figure.suptitle("Compute shares on simulated cards")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "shares"}):
        figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench shares", description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--only", default="", help="cases with this in their name; draws no plot")
    options = parser.parse_args()
    cases = [case for case in (*CASES, *OUT_OF_REACH) if options.only in case.name]
    if not cases:
        parser.error(f"no case has {options.only!r} in its name")
    rows, latencies = [], []
    with tempfile.TemporaryDirectory() as directory:
        program = build_load(Path(directory))
        for model in MODELS:
            server = Server(model, Path(directory, model), program)
            rows += measure_shares(server, cases)
            latencies += measure_latency(server)
    print(file=sys.stderr)
    if not options.only:
        _plot(rows)
    if options.json:
        print(msgspec.json.encode({"shares": rows, "latency": latencies}).decode())
    else:
        _print(rows, latencies)


if __name__ == "__main__":
    main()
