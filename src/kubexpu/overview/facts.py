"""What has been read of a cluster, from which a view is made with no further I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from kubexpu.kube.api import Json
from kubexpu.kube.pods import read_relevant_pod
from kubexpu.model.cluster import Pod
from kubexpu.model.dialects.containers import GROUPS
from kubexpu.model.dialects.table import VENDOR_OF
from kubexpu.model.readings import NodeReadings
from kubexpu.overview.view import Gap, Lack
from kubexpu.placement.jobs.roster import Roster
from kubexpu.scheduler.explain.replay import last_said


class Sighting(Struct, frozen=True):
    """A pod, with what people want to know of it and placement does not."""

    pod: Pod
    starting: bool = False
    said: str | None = None
    """Its scheduler's reason."""
    words: dict[str, frozenset[str]] = {}
    """By container, the resource names in which it asks for cards."""


def read_sighting(item: Json) -> Sighting | None:
    if (pod := read_relevant_pod(item)) is None:
        return None
    containers = (each for group in GROUPS for each in item["spec"].get(group, ()))
    words = {
        each["name"]: frozenset(each.get("resources", {}).get("limits", {}).keys() & VENDOR_OF)
        for each in (containers if pod.requests else ())
    }
    return Sighting(pod, item.get("status", {}).get("phase") == "Pending", last_said(item), words)


class Silence(Struct, frozen=True):
    """In place of an agent's readings."""

    kind: Lack
    detail: str = ""


UNASKED = Silence(Lack.UNASKED)


@dataclass(frozen=True, kw_only=True)
class Facts:
    roster: Roster
    pods: Mapping[str, Sighting]
    """By uid."""
    readings: Mapping[str, NodeReadings | Silence] = field(default_factory=dict)
    only: tuple[str, ...] | None = None
    """The namespaces whose pods may be listed. None for all."""
    complete: bool = True
    """All that the scheduler reads has been read, so its judgement can be repeated."""
    gaps: Sequence[Gap] = ()
