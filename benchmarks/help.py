"""How long help takes, beside the start of a bare Python and of one that only imports Typer."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 21
TARGET_MS = 200
KUBEXPU = str(Path(sys.executable).with_name("kubexpu"))
CASES = {
    "bare Python": (sys.executable, "-c", ""),
    "import typer": (sys.executable, "-c", "import typer"),
    "kubexpu --help": (KUBEXPU, "--help"),
    "kubexpu run --help": (KUBEXPU, "run", "--help"),
    "kubexpu --version": (KUBEXPU, "--version"),
}


def run_once(command: tuple[str, ...], environment: dict[str, str]) -> tuple[float, float]:
    """Milliseconds on the clock, and of a processor."""

    def now() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.monotonic(), used.ru_utime + used.ru_stime

    before = now()
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    after = now()
    return 1000 * (after[0] - before[0]), 1000 * (after[1] - before[1])


def measure(cache: str) -> dict[str, dict[str, int]]:
    # An install compiles its modules. Here a first round does, which is not counted.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
    rounds = [[run_once(each, environment) for each in CASES.values()] for _ in range(ROUNDS + 1)]
    return {
        name: {
            "wall_ms": round(statistics.median(wall for wall, _ in runs)),
            "cpu_ms": round(statistics.median(cpu for _, cpu in runs)),
        }
        for name, *runs in zip(CASES, *rounds[1:], strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench help", description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    with tempfile.TemporaryDirectory() as cache:
        figures = measure(cache)
    if as_json:
        print(json.dumps({"rounds": ROUNDS, "target_ms": TARGET_MS, "medians": figures}))
        return
    print(f"{f'Median of {ROUNDS}, in ms':22}{'wall':>6}{'CPU':>6}")
    for name, each in figures.items():
        print(f"{name:22}{each['wall_ms']:6}{each['cpu_ms']:6}")
    print(f"The target for `kubexpu --help` is under {TARGET_MS} ms.")


if __name__ == "__main__":
    main()
