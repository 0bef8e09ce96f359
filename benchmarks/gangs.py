"""How fast a large gang is decided, and how long mixed gangs wait, beside first-come order."""

import argparse
import sys
from collections.abc import Callable, Mapping
from typing import TypeVar

import msgspec
from rich.console import Console
from rich.table import Table

from benchmarks._gangs import large, mixed

Case = TypeVar("Case")
Figures = TypeVar("Figures")

SEEDS = 3
TARGET_SECONDS = 1


def measure_each(
    cases: Mapping[str, Case], measure: Callable[[Case], Figures]
) -> dict[str, Figures]:
    figures = {}
    for name, case in cases.items():
        print(name, file=sys.stderr)
        figures[name] = measure(case)
    return figures


def show(timings: Mapping[str, large.Timing], outcomes: Mapping[str, mixed.Outcome]) -> None:
    title = f"{large.MEMBERS} pods on {large.NODES} nodes, in CPU seconds; target {TARGET_SECONDS}"
    speed = Table("Members", "As a gang", "Singly", title=title)
    for name, timing in timings.items():
        speed.add_row(name, f"{timing.gang_s:.2f}", f"{timing.singly_s:.2f}")
    title = f"{mixed.GANGS} mixed gangs on {mixed.CARDS} cards; waits in minutes"
    order = Table("Order", "Allocated", "Hours", "Cards", "Mean", "p95", "Longest", title=title)
    for name, outcome in outcomes.items():
        head = name, f"{outcome.allocated_percent}%", str(outcome.hours)
        for band, waits in outcome.waits.items():
            order.add_row(*head, band, *map(str, msgspec.structs.astuple(waits)))
            head = "", "", ""
        order.add_section()
    Console().print(speed, order)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench gangs", description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    timings = measure_each(large.CASES, large.measure)
    evicting = measure_each(large.EVICTING, large.measure)
    outcomes = measure_each(mixed.POLICIES, lambda policy: mixed.measure(policy, SEEDS))
    if as_json:
        figures = {
            "slowest_gang_s": max(each.gang_s for each in timings.values()),
            "target_s": TARGET_SECONDS,
            "large": timings,
            "evicting": evicting,
            "mixed": outcomes,
        }
        print(msgspec.json.encode(figures).decode())
    else:
        show(timings | evicting, outcomes)


if __name__ == "__main__":
    main()
