"""CPU time and peak memory of each reader, at a large usual size and at ten times that."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks._inputs.child import run_capped
from benchmarks._inputs.readers import READERS, Reader

ROUNDS = 2
MEMORY_MIB, SECONDS = 2048, 120


def _measure(reader: Reader, count: int) -> dict[str, float]:
    content, outcomes = reader.sample(count), []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as directory:
            reader.prepare(Path(directory), content)
            outcomes.append(run_capped(reader.command, Path(directory), MEMORY_MIB, SECONDS))
        if outcomes[-1].status:
            sys.exit(f"status {outcomes[-1].status}: {outcomes[-1].errors}")
    return {
        "count": count,
        "kib": round(len(content.encode()) / 1024),
        "cpu_seconds": round(min(each.cpu_seconds for each in outcomes), 3),
        "peak_mib": round(min(each.peak_mib for each in outcomes)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench inputs", description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    figures = {}
    if not as_json:
        print(f"{'':22}{'usual size':20}{'CPU s: least, usual, ten times':34}MiB: the same")
    for name, reader in READERS.items():
        runs = [_measure(reader, count) for count in (1, reader.usual, 10 * reader.usual)]
        figures[name] = dict(zip(("least", "usual", "ten_times"), runs, strict=True))
        if not as_json:
            seconds = "".join(f"{run['cpu_seconds']:<8.3f}" for run in runs)
            memory = "".join(f"{run['peak_mib']:<6}" for run in runs)
            print(
                f"{name:22}{f'{reader.usual:,} {reader.unit}':20}{seconds:34}{memory}", flush=True
            )
    if as_json:
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
