"""How soon a simulated chip's fault, and its healing, reach the node's report."""

import argparse
import asyncio
import json
import sys
import time

from benchmarks._sandbox import running_sandbox
from kubexpu.kube.api import Api, connect
from kubexpu.kube.nodes import read_node
from kubexpu.sandbox import cards
from kubexpu.sandbox.layout import Layout
from kubexpu.waiting import wait_until

CASES = {"910c": ("80E01801", "lost", "hang"), "a100": ("48", "119", "lost", "hang")}
ROUNDS = 3
TARGETS = {"out_s": 5.0, "back_s": 30.0}

Figures = dict[str, dict[str, float]]


async def seconds_until(api: Api, layout: Layout, node: str, chip: int, code: str) -> float:
    async def obstacle() -> str | None:
        report = read_node(await api.get(f"/api/v1/nodes/{node}")).report
        # A chip leaves `withheld` only once kubelet's own checkpoint offers it again.
        is_out = [bool(report.faults), bool(report.withheld)]
        return None if is_out == [code != "clear"] * 2 else f"{node} has not followed {code}"

    start = time.monotonic()
    cards.inject_fault(layout.cards(node), chip, code)
    await wait_until(obstacle, seconds=90, interval=0.02)
    return time.monotonic() - start


async def measure_node(api: Api, layout: Layout, node: str, model: str) -> Figures:
    figures = {}
    for code in CASES[model]:
        print(f"{model}: {code}", file=sys.stderr)
        rounds = [
            [await seconds_until(api, layout, node, chip, step) for step in (code, "clear")]
            for chip in range(ROUNDS)
        ]
        slowest = (round(max(times), 1) for times in zip(*rounds, strict=True))
        figures[f"{model} {code}"] = dict(zip(TARGETS, slowest, strict=True))
    return figures


async def measure(layout: Layout) -> Figures:
    async with connect(layout.kubeconfig) as api:
        nodes = layout.read_plan().nodes
        found = await asyncio.gather(*(measure_node(api, layout, n.name, n.model) for n in nodes))
    return {case: times for figures in found for case, times in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench faults", description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    with running_sandbox(CASES) as layout:
        figures = asyncio.run(measure(layout)) | {"target": TARGETS}
    if as_json:
        print(json.dumps(figures))
        return
    print(f"{'':16}{'out_s':>8}{'back_s':>8}")
    for case, times in figures.items():
        print(f"{case:16}{times['out_s']:8}{times['back_s']:8}")


if __name__ == "__main__":
    main()
