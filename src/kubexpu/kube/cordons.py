"""The chips that people have taken out of service, as an annotation on their Node."""

from typing import Literal

import msgspec
from msgspec import Struct

from kubexpu.inputs import decode_json
from kubexpu.kube.api import Json
from kubexpu.model.cluster import Fault, NodeReport

CORDONS = "kubexpu.io/cordons"
CORDONED = "cordoned"


class Cordons(Struct, frozen=True, kw_only=True):
    """By UUID, which follows the chip and outlasts a change of profile."""

    version: Literal[1] = 1
    reasons: dict[str, str] = {}
    pardons: dict[str, str] = {}
    """Each asks the agent, under a random name, to forget a chip's faults. It then removes it."""

    def hold_on(self, uuid: str) -> Fault | None:
        if uuid not in self.reasons:
            return None
        return Fault(code=CORDONED, meaning=self.reasons[uuid] or "no reason was given")

    def annotation(self) -> dict[str, str | None]:
        """For a patch, in which None removes it."""
        text = msgspec.json.encode(self, order="sorted").decode()
        return {CORDONS: text if self.reasons or self.pardons else None}


def read_cordons(metadata: Json) -> Cordons:
    """Raises ValueError for an annotation that was spoilt by hand."""
    try:
        return decode_json(metadata.get("annotations", {}).get(CORDONS, "{}"), Cordons)
    except ValueError as error:
        raise ValueError(f"the annotation {CORDONS} is malformed: {error}") from error


def without_pardons(metadata: Json) -> dict[str, str | None]:
    """The change to the annotations, if any, that removes them."""
    try:
        cordons = read_cordons(metadata)
    except ValueError:
        return {}
    return Cordons(reasons=cordons.reasons).annotation() if cordons.pardons else {}


def with_cordons(report: NodeReport, metadata: Json) -> NodeReport:
    """So that a cordon counts at once, and while the agent is down."""
    if CORDONS not in metadata.get("annotations", {}):
        return report
    try:
        cordons = read_cordons(metadata)
    except ValueError:
        return report  # The agent says so, and goes on reporting the last that it could read.
    chips = (chip for inventory in report.offers for chip in inventory.chips)
    holds = {chip.id: hold for chip in chips if (hold := cordons.hold_on(chip.uuid))}
    return msgspec.structs.replace(report, holds=report.holds | holds)
