"""How much of a cluster's cards `kubexpu simulate` allocates, beside FGD and BestFit."""

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msgspec

from benchmarks._packing.protocol import Run, Workload, run
from benchmarks._packing.report import headlines, plot, print_table, summarise
from benchmarks._packing.workloads import PUBLISHED, PUBLISHED_SEEDS, resampled, traces

ROOT = Path(__file__).parent.parent
PLOT = ROOT / "docs/reference/packing.svg"
FIRST_SEED = 42
QUICK = (*PUBLISHED, "fractions-50", "multi-card-65", "models-10", "invented", "light")


def _seeds(name: str, full: bool) -> int:
    if name in PUBLISHED:
        return PUBLISHED_SEEDS if full else 2
    return 2 if full else 1


def _measure(workloads: Sequence[Workload], full: bool, jobs: int) -> dict[str, list[Run]]:
    """The baselines are quick, so on the traces they always run as often as the paper's did."""
    tasks = [
        (workload, FIRST_SEED + n, n >= _seeds(workload.name, full))
        for workload in workloads
        for n in range(_seeds(workload.name, full or workload.name in PUBLISHED))
    ]
    runs: dict[str, list[Run]] = {workload.name: [] for workload in workloads}
    with ProcessPoolExecutor(jobs) as pool:
        for count, outcome in enumerate(pool.map(run, *zip(*tasks, strict=True))):
            workload, seed, _ = tasks[count]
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
    parser.add_argument("--full", action="store_true", help="every mix and seed, and the plot")
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD", help="draws no plot")
    parser.add_argument("--jobs", type=_positive, default=2, help="runs at a time")
    parser.add_argument("--traces", type=Path, default=ROOT.parent / "shared" / "traces")
    options = parser.parse_args()
    if not options.traces.is_dir():
        print(
            f"Skipped: {options.traces} is missing; see docs/reference/figures.md.",
            file=sys.stderr,
        )
        return
    workloads = traces(options.traces)
    workloads |= resampled(workloads)
    if unknown := set(options.only or ()) - workloads.keys():
        parser.error(f"no workload {min(unknown)}; there are {', '.join(workloads)}")
    names = options.only or (workloads if options.full else QUICK)
    chosen = [each for name, each in workloads.items() if name in names]

    runs = _measure(chosen, options.full, options.jobs)
    if options.full and not options.only:
        plot(runs, PLOT)
    results = [summarise(name, each) for name, each in runs.items()]
    if options.json:
        print(msgspec.json.encode({**headlines(results), "workloads": results}).decode())
    else:
        print_table(results)


if __name__ == "__main__":
    main()
