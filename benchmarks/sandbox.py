"""How long the sandbox and the demo take, once their programs are fetched."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
ROOT = Path(__file__).parents[1]


def measure(directory: str) -> dict[str, float]:
    def seconds(*command: str) -> float:
        start = time.monotonic()
        environment = os.environ | {"KUBEXPU_SANDBOX": f"{directory}/sandbox"}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        if result.returncode:
            sys.exit(result.stderr)
        return time.monotonic() - start

    def up_and_down(nodes: str) -> tuple[float, float]:
        up = seconds("kubexpu", "sandbox", "up", "--nodes", nodes)
        return up, seconds("kubexpu", "sandbox", "down")

    up_and_down("a100")  # Fetches what is missing.
    rounds = []
    for number in range(ROUNDS):
        print(f"round {number + 1} of {ROUNDS}", file=sys.stderr)
        one_node, _ = up_and_down("a100")
        rounds.append((one_node, *up_and_down("a100,910b"), seconds(str(ROOT / "scripts/demo"))))
    names = ("up_one_node_s", "up_two_nodes_s", "down_two_nodes_s", "demo_s")
    return {
        name: round(statistics.median(times), 1)
        for name, times in zip(names, zip(*rounds, strict=True), strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench sandbox", description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    with tempfile.TemporaryDirectory() as directory:
        figures = measure(directory)
    if as_json:
        print(json.dumps(figures))
        return
    for name, value in figures.items():
        print(f"{name:18}{value:6}")


if __name__ == "__main__":
    main()
