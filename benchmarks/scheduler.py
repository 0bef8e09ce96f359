"""The scheduler's speed and size, beside the real kube-scheduler on a real API server and etcd."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

PARTS = ("speed", "decisions", "takeover", "turnover", "scale")


def lines(figures: dict[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield indent + name
            yield from lines(value, indent + "  ")
        else:
            yield f"{indent + name:32}{value:8}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench scheduler", description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--only", choices=PARTS, action="append", help="scale takes longest")
    parser.add_argument("--rounds", type=int, default=3, help="of speed; the medians are given")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the service does, before numpy loads.
    from benchmarks._scheduler import decisions, scale, speed, turnover

    parts: dict[str, Callable[[Callable[[str], None]], dict[str, Any]]] = {
        "speed": partial(speed.measure, options.rounds),
        "decisions": decisions.measure,
        "takeover": scale.measure_takeover,
        "turnover": turnover.measure,
        "scale": scale.measure,
    }
    figures: dict[str, Any] = {}
    for part in options.only or PARTS:
        figures |= parts[part](partial(print, file=sys.stderr))
    print(json.dumps(figures) if options.json else "\n".join(lines(figures)))


if __name__ == "__main__":
    main()
