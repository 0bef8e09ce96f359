"""The checks that an agent publishes: `python -m kubexpu.host.doctor.checkup ROOT`."""

import os
import signal
import sys
from pathlib import Path

import msgspec
from msgspec import structs

from kubexpu.host.doctor.examination import examine_host
from kubexpu.host.doctor.failures import HOST_LAYERS
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Step
from kubexpu.host.scrubbing import scrub
from kubexpu.kube.checkups import MOST_BYTES, Examination
from kubexpu.vendors.hostfiles import HostFiles

_LONGEST_LINE = 240
_LASTING = ("/etc/", "/usr/", "/lib/", "/dev/", "/var/lib/rancher/", "/var/lib/kubelet/config")


class _Recorded(HostFiles):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.looked_at: set[str] = set()

    def locate(self, path: str) -> Path:
        located = super().locate(path)
        if path.startswith(_LASTING) and not path.startswith("/dev/char/"):
            self.looked_at.add(str(located))
        return located


def bounded(steps: list[Step]) -> list[object]:
    """Evidence is given up until they fit."""
    for lines in (17, 4, 1, 0):
        short = scrub(msgspec.to_builtins([_shortened(step, lines) for step in steps]))
        if len(msgspec.json.encode(short)) <= MOST_BYTES:
            break
    assert isinstance(short, list)
    return short


def _shortened(step: Step, lines: int) -> Step:
    of_each_kind = {finding.kind: finding for finding in reversed(step.findings)}
    findings = (
        structs.replace(
            each, evidence=tuple(text[:_LONGEST_LINE] for text in each.evidence[:lines])
        )
        for each in (step.findings if lines > 1 else reversed(of_each_kind.values()))
    )
    return structs.replace(step, detail=step.detail[:_LONGEST_LINE], findings=tuple(findings))


def main(root: str) -> None:
    os.nice(10)
    host = _Recorded(Path(root))
    steps = list(examine_host(Node(host), HOST_LAYERS).steps)
    result = Examination(
        steps=bounded(steps),
        broken=any(step.findings for step in steps),
        files=sorted(host.looked_at.copy()),
    )
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # The agent may have been killed meanwhile.
    sys.stdout.buffer.write(msgspec.json.encode(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
