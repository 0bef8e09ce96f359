"""The figures, as a table and as a plot."""

import re
import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from rich.console import Console
from rich.table import Table

from benchmarks._packing.protocol import BEST_FIT, FGD, LAST_PERCENT, OURS, Run
from benchmarks._packing.workloads import PUBLISHED, PUBLISHED_SEEDS
from kubexpu.placement.columns import Floats

MARKS = [100, LAST_PERCENT]


class Result(Struct, frozen=True):
    """Lists have the figures at 100% and at 130% arrived."""

    workload: str
    seeds: int
    allocated: dict[str, list[float]]
    """Means over the seeds that every policy ran."""
    rebuilt: dict[str, list[float]]
    """The baselines' means over all their seeds, to set beside `published`."""
    published: dict[str, tuple[float, float]]
    gain: list[float]
    """Over FGD, in points."""
    least_gain: list[float]
    """On any one seed."""
    cpu_s: float
    wall_s: float
    """Of the slowest replay."""


def summarise(name: str, runs: Sequence[Run]) -> Result:
    paired = _paired(runs)
    gains = (_curves(paired, OURS) - _curves(paired, FGD))[:, MARKS]
    published = PUBLISHED.get(name, {})
    return Result(
        workload=name,
        seeds=len(paired),
        allocated={policy: _means(paired, policy) for policy in (BEST_FIT, FGD, OURS)},
        rebuilt={policy: _means(runs, policy) for policy in published},
        published=published,
        gain=gains.mean(axis=0).round(3).tolist(),
        least_gain=gains.min(axis=0).round(3).tolist(),
        cpu_s=round(max(each.cpu_s for each in runs), 2),
        wall_s=round(max(each.wall_s for each in runs), 2),
    )


def _paired(runs: Sequence[Run]) -> list[Run]:
    return [each for each in runs if OURS in each.curves]


def _means(runs: Sequence[Run], policy: str) -> list[float]:
    return [round(float(mean), 3) for mean in _curves(runs, policy)[:, MARKS].mean(axis=0)]


def _curves(runs: Sequence[Run], policy: str) -> Floats:
    return np.array([each.curves[policy] for each in runs])


def headlines(results: Sequence[Result]) -> dict[str, float]:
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
        for rebuilt, published in zip(each.rebuilt[policy], pair, strict=True)
    ]:
        figures["baseline_error"] = max(errors)
    return {name: round(figure, 3) for name, figure in figures.items()}


def print_table(results: Sequence[Result]) -> None:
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
            for label, figures in (("  rebuilt", each.rebuilt), ("  published", each.published)):
                baselines = (pair(figures[policy]) for policy in (BEST_FIT, FGD))
                table.add_row(label, str(PUBLISHED_SEEDS), *baselines, style="dim")
    console.print(table, "")
    words = {
        "mean_gain_traces": "Mean gain over FGD at 130%, on the traces",
        "mean_gain_resampled": "Mean gain over FGD at 130%, on the resampled mixes",
        "least_gain": "Least gain on any workload, at either mark",
        "baseline_error": "Furthest that a rebuilt baseline is from its published figure",
    }
    for name, figure in headlines(results).items():
        console.print(f"{words[name]}: {figure:.2f} points")


def plot(runs: dict[str, list[Run]], path: Path) -> None:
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
        figure.savefig(path, metadata={"Date": None, "Creator": None})
    path.write_text(_compact(path.read_text()))


def _compact(svg: str) -> str:
    """Without indentation, and with places to a hundredth of a point."""
    return re.sub(r"(\.\d\d)\d{2,}", r"\1", re.sub(r" *\n *(?=[LMz\"])|^ +", " ", svg, flags=re.M))
