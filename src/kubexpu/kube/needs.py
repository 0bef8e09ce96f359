"""What a pod asks for. Reading that is most of a pod's cost, so replicas share one reading."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from kubexpu.kube.api import Json
from kubexpu.kube.init_amounts import revealed
from kubexpu.kube.keys import ASSIGNMENT, RANK
from kubexpu.kube.redaction import is_read
from kubexpu.kube.resources import read_demand
from kubexpu.kube.scopes import read_scopes
from kubexpu.model.cluster import Amounts
from kubexpu.model.dialects import InvalidRequest, read_requests
from kubexpu.model.dialects.containers import GROUPS
from kubexpu.model.request import Request
from kubexpu.model.scopes import Scopes

LONGEST_REMEMBERED_BYTES = 4096

_SPEC = ("resources", "overhead", "affinity", "activeDeadlineSeconds", "priorityClassName")
_CONTAINER = ("name", "restartPolicy", "resources", "allocatedResources", "securityContext")
_STATUSES = ("initContainerStatuses", "containerStatuses")


class Needs(NamedTuple):
    requests: tuple[Request, ...]
    invalid: str | None
    demand: Amounts
    scopes: Scopes


def read_needs(item: Json) -> Needs:
    """The readers see the gist alone, so two pods with one gist cannot differ."""
    metadata, spec, status = item["metadata"], revealed(item["spec"]), item.get("status", {})
    resizes = [each for each in status.get("conditions", ()) if each["type"] == "PodResizePending"]
    gist = msgspec.json.encode(
        (
            {place: _marks(metadata.get(place, {})) for place in ("labels", "annotations")},
            _only(spec, _SPEC) | _containers(spec, GROUPS),
            _containers(status, _STATUSES) | {"conditions": resizes},
        )
    )
    return _remembered(gist) if len(gist) <= LONGEST_REMEMBERED_BYTES else _read(gist)


def _read(gist: bytes) -> Needs:
    marks, spec, status = msgspec.json.decode(gist)
    demand = read_demand(spec, status)
    try:
        requests = read_requests(marks | {"uid": "stored"}, spec)
    except InvalidRequest as error:
        return Needs((), str(error), demand, Scopes())
    return Needs(requests, None, demand, read_scopes(spec) if requests else Scopes())


_remembered = lru_cache(maxsize=4096)(_read)


def _marks(marks: Json) -> Json:
    return {key: marks[key] for key in marks if key not in (ASSIGNMENT, RANK) and is_read(key)}


def _containers(holder: Json, groups: tuple[str, ...]) -> Json:
    return {group: [_only(each, _CONTAINER) for each in holder.get(group, ())] for group in groups}


def _only(fields: Json, keys: tuple[str, ...]) -> Json:
    return {key: fields[key] for key in keys if key in fields}
