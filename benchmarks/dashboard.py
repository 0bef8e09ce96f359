"""`top` and the page at 1,000 nodes and 10,000 pods, beside kubectl listing the same objects.

The API server is real. Its nodes are objects with no agents, so each is asked and is unreachable.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playwright.sync_api import Page

from benchmarks._browser import chromium, serving_command
from benchmarks._scheduler import crowd
from benchmarks._scheduler.stage import Stage, on_a_stage, peak_mib

NODES, WAITING, ROUNDS = 1_000, 100, 5
REFRESH_SECONDS = 2.5
FIGURES = {
    "kubectl_s": "kubectl get nodes,pods -A -o json",
    "top_s": "kubexpu top",
    "ready_s": "kubexpu dashboard, until it listens",
    "load_s": "the page, until its nodes are drawn",
    "turn_s": "the next page of nodes",
    "find_s": "finding a node, with the pause after typing",
    "refresh_s": "the slowest of five refreshes",
    "refresh_kib": "its size",
    "peak_mib": "the server's memory",
}


def seconds(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return round(time.monotonic() - start, 2)


def measure_page(page: Page, url: str) -> dict[str, float]:
    def until_drawn(action: Callable[[], object], node: int) -> float:
        drawn = page.locator(f'.node[data-key="node-{node}"]').wait_for
        return seconds(lambda: (action(), drawn()))

    def refresh() -> float:
        time.sleep(REFRESH_SECONDS)
        return seconds(lambda: page.request.get(f"{url}api/view"))

    rounds = [
        {
            "load_s": until_drawn(lambda: page.goto(url), 0),
            "turn_s": until_drawn(lambda: page.click("#next"), 12),
            "find_s": until_drawn(lambda: page.fill("#find", "node-777"), 777),
        }
        for _ in range(ROUNDS)
    ]
    page.goto("about:blank")
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]} | {
        "refresh_s": max(refresh() for _ in range(ROUNDS)),
        "refresh_kib": len(page.request.get(f"{url}api/view").body()) // 1024,
    }


def measure(kubectl: str, kubeconfig: Path) -> dict[str, float]:
    def run(*command: str) -> float:
        quietly = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
        return seconds(lambda: quietly([*command, f"--kubeconfig={kubeconfig}"]))

    cache = f"--cache-dir={kubeconfig.parent / 'cache'}"
    figures = {
        "kubectl_s": run(kubectl, cache, "get", "nodes,pods", "-A", "-o=json"),
        "top_s": run("kubexpu", "top"),
    }
    start = time.monotonic()
    with serving_command("dashboard", f"--kubeconfig={kubeconfig}") as (url, server):
        figures["ready_s"] = round(time.monotonic() - start, 2)
        with chromium() as browser:
            figures |= measure_page(browser.new_page(), url)
        return figures | {"peak_mib": peak_mib(server)}


async def play(stage: Stage) -> dict[str, float]:
    print(f"creating {NODES} nodes and {NODES * crowd.PODS_PER_NODE} pods", file=sys.stderr)
    await stage.create([*crowd.nodes(NODES), *crowd.arriving_pods(WAITING)])
    await stage.create_running(crowd.running_pods(NODES))
    layout = stage.cluster.layout
    return await asyncio.to_thread(measure, layout.kubectl()[0], layout.pki / "admin.conf")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench dashboard", description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    figures = on_a_stage(play)
    if as_json:
        print(json.dumps(figures))
        return
    for name, words in FIGURES.items():
        print(f"{words:46}{figures[name]:8} {name.rpartition('_')[2]}")


if __name__ == "__main__":
    main()
