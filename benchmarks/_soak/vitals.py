"""What kubexpu's services hold while the cluster rests, and whether that grows."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from benchmarks._soak.auditor.verdicts import Rule, Verdict
from benchmarks._soak.components import SCHEDULER, Component, status_of
from benchmarks._soak.stage import Stage
from benchmarks._soak.workloads import NODES

SERVICES = (SCHEDULER, *(Component(node, "agent") for node in NODES))
ALLOWANCES = {
    "memory_mib": (1.05, 2),
    "descriptors": (1, 16),
    "threads": (1, 8),
    "files": (1, 2),
    "series": (1.05, 20),
}
"""As a factor and a sum. Pools of connections and threads breathe, and a counter's series appears
when it first counts. Anything that is left by each pod or broken watch passes these."""

_OWN_END = re.compile(r"(?m)^(?:agent|kubexpu-scheduler) ended with status (?!-9;).*")
_SCRAPE = """\
import http.client, sys
connection = http.client.HTTPConnection(sys.argv[1], timeout=30)
connection.request("GET", "/metrics")
sys.stdout.buffer.write(connection.getresponse().read())
"""


class Vitals(Struct, frozen=True):
    pid: int
    memory_mib: float
    """Anonymous and resident. The libraries' pages are the kernel's to drop."""
    names: dict[str, dict[str, int]]
    """What makes up each of the other figures."""

    def figures(self) -> dict[str, float]:
        counts = {key: sum(names.values()) for key, names in self.names.items()}
        return {"memory_mib": self.memory_mib, **counts}


def measure(stage: Stage, service: Component) -> Vitals:
    if (pid := service.pid(stage.cgroup)) is None:
        raise ProcessLookupError(f"the {service} is not running")
    status, process = status_of(pid), Path(f"/proc/{pid}")
    targets = (str(each.resolve().name) for each in process.glob("fd/*"))
    names = {
        "descriptors": Counter(re.sub(r"\d+", "", each) for each in targets),
        "threads": {"threads": int(status["Threads"])},
        "series": Counter(re.findall(r"(?m)^\w+", _scrape(stage, service, pid))),
    }
    if service != SCHEDULER:
        machine = stage.machines[service.place]
        # Each chip gets one at its first fault, and so they cannot add up.
        bounded = {f"faults/{chip.uuid}.json" for chip in machine.chips()}
        names["files"] = Counter(machine.files().keys() - bounded)
    return Vitals(pid, round(int(status["RssAnon"].split()[0]) / 1024, 1), names)


def flatness(
    before: dict[str, Vitals], after: dict[str, Vitals], spared: Collection[str]
) -> Iterator[Verdict]:
    """Of a service that was killed in between, only the files say anything."""
    for name in sorted(before.keys() & after.keys()):
        old, new = before[name], after[name]
        if name in spared and old.pid != new.pid:
            yield Verdict(Rule.FLAT, name, "has ended, though nobody killed it")
        for key, figure in new.figures().items():
            if key == "files" or (name in spared and old.pid == new.pid):
                baseline, (factor, slack) = old.figures()[key], ALLOWANCES[key]
                added = Counter(new.names.get(key)) - Counter(old.names.get(key))
                problem = f"grew from {baseline} to {figure} {dict(added.most_common(10)) or ''}"
                is_flat = figure <= baseline * factor + slack
                yield Verdict(Rule.FLAT, f"{key} of the {name}", None if is_flat else problem)


def crashes(logs: Path) -> Iterator[Verdict]:
    """A service may be killed, but never fails by itself, whatever is taken away around it."""
    for service in SERVICES:
        log = "kubexpu-scheduler.log" if service == SCHEDULER else f"{service.place}/agent.log"
        count = (logs / log).read_text(errors="replace").count("Traceback (most recent call last)")
        yield Verdict(Rule.SERVICE, log, f"has {count} tracebacks" if count else None)
    for log in ("hub.log", *(f"{node}.log" for node in NODES)):
        ends = _OWN_END.findall((logs / log).read_text())
        yield Verdict(Rule.SERVICE, log, f"says {len(ends)} times: {ends[0]}" if ends else None)


def _scrape(stage: Stage, service: Component, pid: int) -> str:
    """From inside the service's network namespace, to which no route leads."""
    addresses = {node.name: f"{node.address}:9400" for node in stage.layout.read_plan().nodes}
    address = addresses.get(service.place, "127.0.0.1:9401")
    command = ["nsenter", f"--net=/proc/{pid}/ns/net", sys.executable, "-c", _SCRAPE, address]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
