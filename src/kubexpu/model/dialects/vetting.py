"""Checks for a pod that is being created. One that exists is only ever read."""

import math
from collections.abc import Container, Iterator, Mapping
from fractions import Fraction

from kubexpu.model.chips import Vendor
from kubexpu.model.dialects.containers import (
    SIDES,
    Fields,
    PodContainer,
    containers_of,
    section,
    vendor_of,
)
from kubexpu.model.dialects.filters import overlong_lists
from kubexpu.model.dialects.modes import unknown_strategy
from kubexpu.model.dialects.packing import unknown_packings
from kubexpu.model.dialects.problems import InvalidRequest, Problem, shortened
from kubexpu.model.dialects.reading import Reading, read_pod
from kubexpu.model.dialects.service import unknown_choices
from kubexpu.model.dialects.soft_split import SCHEDULE_POLICY
from kubexpu.model.dialects.spelling import meant_name
from kubexpu.model.dialects.table import ASCEND_310, GPU, SETTINGS
from kubexpu.model.edits import covered_limiter_path
from kubexpu.model.quantity import InvalidQuantity, parse_quantity
from kubexpu.model.request import WHOLE, Request

_RIGHT_PLACES = [("resources", side) for side in SIDES]


def vet(metadata: Fields, spec: Fields, *, advertised: Container[str] = ()) -> tuple[Request, ...]:
    """The pod's requests, unless something would keep it from getting what its author meant."""
    readings, problems = read_pod(metadata, spec)
    for container in containers_of(spec, problems=[]):
        problems += _misspelt_names(container, advertised)
        problems += _misplaced_names(container)
    for reading in readings:
        problems += _broken_pairs(reading, metadata, spec)
        problems += _mounts_over_the_limiter(reading.container)
    for vendor, kind in dict.fromkeys(
        (each.request.vendor, each.request.chips.kind) for each in readings
    ):
        problems += overlong_lists(metadata, vendor, kind)
    if readings:
        problems += unknown_choices(metadata)
        problems += unknown_packings(metadata)
        problems += unknown_strategy(metadata)
    problems += _kai_annotations(metadata)
    if problems:
        raise InvalidRequest(problems)
    return tuple(reading.request for reading in readings)


def _misspelt_names(container: PodContainer, advertised: Container[str]) -> Iterator[Problem]:
    for name in container.resource_names():
        if (meant := meant_name(name)) and name not in advertised:
            yield container.resource_problem(name, f"{name!r} is no resource", f"write {meant}")


def _misplaced_names(container: PodContainer) -> Iterator[Problem]:
    """A slip in indentation or in `limits` leaves a pod that starts, and has no card."""

    def search(fields: Fields, keys: tuple[str, ...]) -> Iterator[Problem]:
        for key, value in fields.items():
            below = (*keys, str(key))
            if vendor_of(key):
                place = ".".join(map(shortened, keys)) or "the container"
                cause = f"{key} is under {place}, where nothing reads it"
                yield container.problem(cause, "put it under resources.limits", *below)
            elif isinstance(value, Mapping) and len(below) <= 2 and below not in _RIGHT_PLACES:
                yield from search(value, below)

    return search(container.fields, ())


def _broken_pairs(reading: Reading, metadata: Fields, spec: Fields) -> Iterator[Problem]:
    request = reading.request
    if request.vendor is not Vendor.ASCEND or request.partition:
        return
    if request.cards == 1 or request.cards % 2 == 0:
        return
    if evidence := _says_910c(request, metadata, spec):
        name = next(name for name in reading.written if name not in SETTINGS)
        yield reading.container.resource_problem(
            name,
            f"{name} is {request.cards}, but {evidence} means 910C, whose chips come in pairs",
            f"ask for 1 or an even number, such as {request.cards - 1} or {request.cards + 1}",
        )


def _says_910c(request: Request, metadata: Fields, spec: Fields) -> str | None:
    if request.chips.kind == "Ascend910C":
        return "that name"
    if request.chips.kind not in (None, "Ascend910") or request.resources & set(ASCEND_310):
        return None
    for fields, key, prefix in (
        (section(metadata, "annotations"), SCHEDULE_POLICY, "chip2-"),
        (section(spec, "nodeSelector"), "accelerator-type", "module-a3-"),
    ):
        if str(fields.get(key)).startswith(prefix):
            return f"{key}: {fields[key]}"
    return None


def _mounts_over_the_limiter(container: PodContainer) -> Iterator[Problem]:
    for path, keys in container.mount_paths():
        if reserved := covered_limiter_path(path):
            yield container.problem(
                f"the volume at {path} would cover kubexpu's own {reserved}",
                "remove the mount, or give it another path",
                *keys,
            )


def _kai_annotations(metadata: Fields) -> Iterator[Problem]:
    def number(key: str) -> Fraction | None:
        # The keys have no prefix, so any other value may well be someone else's.
        try:
            return parse_quantity(section(metadata, "annotations").get(key))
        except InvalidQuantity:
            return None

    cards = math.ceil(number("gpu-fraction-num-devices") or 1)
    for key, resource, scale in (
        ("gpu-fraction", "nvidia.com/gpumem-percentage", WHOLE),
        ("gpu-memory", "nvidia.com/gpumem", 1),
    ):
        if amount := number(key):
            yield Problem(
                cause=f"KAI's annotation {key} bypasses quotas, so it is not honoured",
                fix=f"remove it, and write {GPU}: {cards} and "
                f"{resource}: {math.ceil(amount * scale)} in the container's limits",
                keys=("metadata", "annotations", key),
            )
