"""How much of a cluster's cards `kubexpu simulate` allocates, beside FGD and BestFit."""

import argparse
import statistics
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct
from rich.console import Console
from rich.table import Table

from benchmarks._packing.protocol import BEST_FIT, FGD, LAST_PERCENT, OURS, Run, Workload, run
from benchmarks._packing.workloads import PUBLISHED, resampled, traces

ROOT = Path(__file__).parent.parent
PLOT = ROOT / "docs" / "packing.svg"
FIRST_SEED, TRACE_SEEDS, RESAMPLED_SEEDS = 42, 10, 3
MARKS = [100, LAST_PERCENT]


class Result(Struct, frozen=True):
    """Lists have the figures at 100% and at 130% arrived."""

    workload: str
    seeds: int
    allocated: dict[str, list[float]]
    published: dict[str, tuple[float, float]]
    gain: list[float]
    """Over FGD, in points."""
    least_gain: list[float]
    """On any one seed."""
    cpu_s: float
    wall_s: float
    """Of the slowest replay."""


def _summarise(name: str, runs: Sequence[Run]) -> Result:
    marks = {policy: _curves(runs, policy)[:, MARKS] for policy in runs[0].curves}
    gains = marks[OURS] - marks[FGD]
    return Result(
        workload=name,
        seeds=len(runs),
        allocated={policy: each.mean(axis=0).round(3).tolist() for policy, each in marks.items()},
        published=PUBLISHED.get(name, {}),
        gain=gains.mean(axis=0).round(3).tolist(),
        least_gain=gains.min(axis=0).round(3).tolist(),
        cpu_s=round(max(each.cpu_s for each in runs), 2),
        wall_s=round(max(each.wall_s for each in runs), 2),
    )


def _curves(runs: Sequence[Run], policy: str) -> np.ndarray:
    return np.array([each.curves[policy] for each in runs])


def _headlines(results: Sequence[Result]) -> dict[str, float]:
    groups = {
        "traces": [each for each in results if each.published],
        "resampled": [each for each in results if not each.published],
    }
    figures = {
        f"mean_gain_{name}": statistics.mean(each.gain[-1] for each in group)
        for name, group in groups.items()
        if group
    }
    figures["least_gain"] = min(min(each.gain) for each in results)
    if errors := [
        abs(rebuilt - published)
        for each in results
        for policy, pair in each.published.items()
        for rebuilt, published in zip(each.allocated[policy], pair, strict=True)
    ]:
        figures["baseline_error"] = max(errors)
    return {name: round(figure, 3) for name, figure in figures.items()}


def _print(results: Sequence[Result]) -> None:
    def pair(figures: Sequence[float], style: str = ".2f") -> str:
        return " / ".join(format(figure, style) for figure in figures)

    console = Console(width=120)
    console.print("Percent of the cards allocated, at 100% / 130% arrived.\n")
    columns = ("workload", "seeds", BEST_FIT, FGD, OURS, "gain", "worst seed", "CPU s", "wall s")
    table = Table(*columns, box=None)
    for each in results:
        allocated = (pair(each.allocated[policy]) for policy in (BEST_FIT, FGD, OURS))
        gains = pair(each.gain, "+.2f"), pair(each.least_gain, "+.2f")
        times = f"{each.cpu_s:.1f}", f"{each.wall_s:.1f}"
        table.add_row(each.workload, str(each.seeds), *allocated, *gains, *times)
        if each.published:
            published = (pair(each.published[policy]) for policy in (BEST_FIT, FGD))
            table.add_row("  published", "", *published, style="dim")
    console.print(table, "")
    words = {
        "mean_gain_traces": "Mean gain over FGD at 130%, on the traces",
        "mean_gain_resampled": "Mean gain over FGD at 130%, on the resampled mixes",
        "least_gain": "Least gain on any workload, at either mark",
        "baseline_error": "Furthest that a rebuilt baseline is from its published figure",
    }
    for name, figure in _headlines(results).items():
        console.print(f"{words[name]}: {figure:.2f} points")


def _plot(runs: dict[str, list[Run]]) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    arrived = np.arange(75, LAST_PERCENT + 1)
    panels = figure.subplots(1, len(PUBLISHED), sharey=True)
    for name, panel in zip(PUBLISHED, panels, strict=True):
        panel.plot([75, 100], [75, 100], color="0.88", linewidth=1)
        for policy, colour in ((BEST_FIT, "0.55"), (FGD, "C1"), (OURS, "C0")):
            mean = _curves(runs[name], policy).mean(axis=0)
            panel.plot(arrived, mean[arrived], color=colour, linewidth=1.3, label=policy)
        panel.set(title=name, xlabel="arrived, %", xlim=(75, LAST_PERCENT), ylim=(75, 100))
        panel.grid(color="0.94")
    panels[0].set(ylabel="cards allocated, %", yticks=range(75, 101, 5))
    panels[0].legend(loc="lower right", frameon=False, reverse=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "packing"}):
        figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


def _measure(workloads: Sequence[Workload], seeds: int | None, jobs: int) -> dict[str, list[Run]]:
    tasks = [
        (workload, FIRST_SEED + n)
        for workload in workloads
        for n in range(seeds or (TRACE_SEEDS if workload.name in PUBLISHED else RESAMPLED_SEEDS))
    ]
    runs: dict[str, list[Run]] = {workload.name: [] for workload in workloads}
    with ProcessPoolExecutor(jobs) as pool:
        for count, outcome in enumerate(pool.map(run, *zip(*tasks, strict=True))):
            workload, seed = tasks[count]
            runs[workload.name].append(outcome)
            print(f"{count + 1}/{len(tasks)} {workload.name}, seed {seed}", file=sys.stderr)
    return runs


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench packing", description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD", help="draws no plot")
    parser.add_argument("--seeds", type=_positive, help="for each workload; draws no plot")
    parser.add_argument("--jobs", type=_positive, default=2, help="runs at a time")
    parser.add_argument("--traces", type=Path, default=ROOT.parent / "shared" / "traces")
    options = parser.parse_args()
    if not options.traces.is_dir():
        print(f"Skipped: {options.traces} is missing; see docs/packing.md.", file=sys.stderr)
        return
    workloads = traces(options.traces)
    workloads |= resampled(workloads)
    if unknown := set(options.only or ()) - workloads.keys():
        parser.error(f"no workload {min(unknown)}; there are {', '.join(workloads)}")
    chosen = [each for name, each in workloads.items() if name in (options.only or workloads)]

    runs = _measure(chosen, options.seeds, options.jobs)
    if not options.only and not options.seeds:
        _plot(runs)
    results = [_summarise(name, each) for name, each in runs.items()]
    if options.json:
        print(msgspec.json.encode({**_headlines(results), "workloads": results}).decode())
    else:
        _print(results)


if __name__ == "__main__":
    main()
