"""What a test pod was given, and what `probe.sh` saw in it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from kubexpu.host.verify.cluster.manifests import CONTAINER
from kubexpu.host.verify.cluster.targets import Target
from kubexpu.host.verify.tenants import Step, read_step
from kubexpu.kube.api import Json
from kubexpu.kube.pods import read_pod
from kubexpu.model.assignment import chips_by_id
from kubexpu.model.chips import Chip, Vendor
from kubexpu.model.cluster import Pod
from kubexpu.model.usage import Usage

DONE = b'{"step":"hold"}'

_SECTION = re.compile(r"^== (\w+)\n(.*?)\n== \1 ended (\d+)$", re.MULTILINE | re.DOTALL)


class Section(NamedTuple):
    text: str
    status: int

    @property
    def first_line(self) -> str:
        return self.text.strip().partition("\n")[0]


@dataclass(frozen=True, kw_only=True)
class Sighting:
    pod: Pod
    vendor: Vendor
    chips: list[Chip]
    """Those assigned to it."""
    sections: dict[str, Section]
    steps: list[Step]

    @property
    def is_split(self) -> bool:
        """It has a vNPU or a MIG instance."""
        usages = (Usage.of(self.pod.requests[0], chip) for chip in self.chips if chip.cutter)
        return any(chip.part_of for chip in self.chips) or any(each.ai_cores for each in usages)

    @property
    def cap_mib(self) -> int:
        return Usage.of(self.pod.requests[0], self.chips[0]).memory_mib

    @property
    def variables(self) -> dict[str, str]:
        return dict(re.findall(r"(\w+)=(\S+)", self.sections["variables"].text))

    @property
    def has_runtime(self) -> bool:
        """Whether cardprobe could call CUDA or CANN."""
        return any(step.devices for step in self.named("info"))

    def named(self, *names: str) -> list[Step]:
        return [step for step in self.steps if step.step in names]


def read_sighting(item: Json, log: bytes, target: Target) -> Sighting:
    pod, known = read_pod(item), chips_by_id(target.node.report.offers)
    found = _SECTION.findall(log.decode(errors="replace"))
    return Sighting(
        pod=pod,
        vendor=target.inventory.vendor,
        chips=[known[each] for each in (pod.assignment or {}).get(CONTAINER, ()) if each in known],
        sections={name: Section(text, int(status)) for name, text, status in found},
        steps=[*filter(None, map(read_step, log.splitlines()))],
    )
