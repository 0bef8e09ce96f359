"""Whether the invariants hold while pods come and go, chips fail and every component is killed."""

import argparse
import asyncio
import math
import sys
import tempfile
from pathlib import Path

import msgspec

from benchmarks._sandbox import running_sandbox
from benchmarks._soak.auditor.api import connect
from benchmarks._soak.evidence import Evidence
from benchmarks._soak.play import Play
from benchmarks._soak.report import Report
from benchmarks._soak.stage import Stage
from benchmarks._soak.workloads import MODELS, RUNTIMES
from kubexpu.sandbox.layout import Layout


async def soak(layout: Layout, seed: int, minutes: float, directory: Path) -> Report:
    with Evidence(directory, layout.logs) as evidence:
        evidence.note(f"the evidence goes to {directory}", aloud=True)
        async with connect(layout.directory) as api:
            try:
                report = await Play(Stage(api, layout, evidence), seed, minutes).run()
            finally:
                await evidence.keep_events(api)
        evidence.save("report.json", report)
        return report


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench soak", description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--evidence", type=Path, default=Path("build/soak"), metavar="DIRECTORY")
    arguments = parser.parse_args()
    if not 0 < arguments.minutes < math.inf:
        parser.error(f"--minutes is a number above 0, not {arguments.minutes}")
    arguments.evidence.mkdir(parents=True, exist_ok=True)
    directory = tempfile.mkdtemp(prefix=f"seed-{arguments.seed}-", dir=arguments.evidence)
    with running_sandbox(MODELS, "--runtime", ",".join(RUNTIMES)) as layout:
        report = asyncio.run(soak(layout, arguments.seed, arguments.minutes, Path(directory)))
    print(msgspec.json.encode(report).decode() if arguments.json else "\n".join(report.lines()))
    sys.exit(0 if report.passed else 1)


if __name__ == "__main__":
    main()
