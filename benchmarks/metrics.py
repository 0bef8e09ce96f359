"""How long a scrape of 16 chips with 320 slices takes, beside prometheus-client's writer."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from benchmarks._metrics.node import book, exporting
from benchmarks._tenants import Load, Server, Tenant, build_load
from kubexpu.limiter import CardLimit
from kubexpu.model.metrics import FOREIGN_NAMES

SLICES_A_CHIP = 20
ROUNDS = 41
TARGET_MS = 50
MEASURED = b"\nkubexpu_container_compute_used_ratio{"


class _Ready(Collector):
    """Its samples are made beforehand, so the baseline pays for writing them and nothing else."""

    def __init__(self, page: bytes) -> None:
        self.families = list(text_string_to_metric_families(page.decode()))

    def collect(self) -> Iterable[Metric]:
        return self.families


def _times_ms(action: Callable[[], object]) -> dict[str, float]:
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - began))
    return {"median_ms": round(statistics.median(times), 1), "worst_ms": round(max(times), 1)}


def _fill(server: Server, stack: ExitStack) -> int:
    """Each slice has a process that holds a context under the limiter."""
    tenants = [Tenant(cores=5, load=Load(kernel_us=1000))] * SLICES_A_CHIP
    for index, uuid in server.uuids.items():
        print(f"starting the tenants of chip {index}", file=sys.stderr)
        limit = CardLimit(uuid=uuid, index=index, memory_mib=3072, core_percent=5)
        for number, each in enumerate(stack.enter_context(server.hosting(tenants, index))):
            book(each.directory, f"inference-7d9c6b5f48-{index}x{number}", server.vendor, limit)
    return len(server.uuids) * SLICES_A_CHIP


def _measure(directory: Path, slices: int, names: tuple[str, ...]) -> dict[str, dict[str, float]]:
    with exporting(directory, names=names) as agent:
        while (page := agent.fetch("/metrics")[1]).count(MEASURED) < slices:
            time.sleep(1)
        size = {"series": sum(not line.startswith(b"#") for line in page.splitlines())}
        registry = CollectorRegistry()
        registry.register(_Ready(page))
        which = "all names" if names else "kubexpu's names"
        rows = {
            f"scrape, {which}": _times_ms(lambda: agent.fetch("/metrics")) | size,
            f"prometheus-client, {which}": _times_ms(lambda: generate_latest(registry)) | size,
        }
        return rows if names else rows | {"readings": _times_ms(lambda: agent.fetch("/readings"))}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench metrics", description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        directory = Path(name)
        slices = _fill(Server("910c", directory, build_load(directory)), stack)
        rows = _measure(directory, slices, FOREIGN_NAMES) | _measure(directory, slices, ())
    if as_json:
        print(json.dumps({"slices": slices, "target_ms": TARGET_MS, "rows": rows}))
        return
    print(f"{slices} slices on simulated chips; a scrape's target is {TARGET_MS} ms")
    print(f"{'':36}{'median ms':>10}{'worst ms':>10}{'series':>8}")
    for what, row in rows.items():
        print(f"{what:36}{row['median_ms']:10}{row['worst_ms']:10}{row.get('series', ''):8}")


if __name__ == "__main__":
    main()
