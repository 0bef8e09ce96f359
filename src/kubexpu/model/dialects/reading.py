"""From a pod's resources to one request for each container."""

from msgspec import Struct
from msgspec.structs import replace

from kubexpu.model.dialects.containers import (
    Amounts,
    Fields,
    PodContainer,
    containers_of,
    vendor_of,
)
from kubexpu.model.dialects.filters import chip_filter
from kubexpu.model.dialects.hard_split import with_split_marks
from kubexpu.model.dialects.packing import chip_packing_of, node_packing_of
from kubexpu.model.dialects.partitions import NPU_CORE, partition_of
from kubexpu.model.dialects.problems import InvalidRequest, Problem
from kubexpu.model.dialects.rules import breaches
from kubexpu.model.dialects.service import policy_of, priority_of
from kubexpu.model.dialects.soft_split import without_soft_split
from kubexpu.model.dialects.table import ADVERTISABLE, SETTINGS, Dialect, dialect_of
from kubexpu.model.request import WHOLE, Request

MOST_CARD_CONTAINERS = 64
"""Placing them costs more than linear time, on a thread that all pods share."""


class Reading(Struct, frozen=True, kw_only=True):
    """A request, with what it was read from."""

    container: PodContainer
    request: Request
    dialect: Dialect | None
    """None for a hard split."""
    written: Amounts
    meant: Amounts
    """As written, but for a soft split, whose labels are folded in."""


def read_requests(metadata: Fields, spec: Fields) -> tuple[Request, ...]:
    """One request for each container that asks for cards, in the order they start."""
    # Labels can be edited for as long as a pod lives, so they give amounts only to a pod that the
    # API server has yet to store, which is when it gets its uid.
    readings, problems = read_pod(metadata, spec, soft_split=not metadata.get("uid"))
    if problems:
        raise InvalidRequest(problems)
    return tuple(reading.request for reading in readings)


def read_pod(
    metadata: Fields, spec: Fields, *, soft_split: bool = True
) -> tuple[list[Reading], list[Problem]]:
    readings: list[Reading] = []
    problems: list[Problem] = []
    for container in containers_of(spec, problems):
        try:
            if written := _in_force(container):
                meant = without_soft_split(container, written, metadata) if soft_split else written
                readings.append(_read(container, written, meant, metadata))
        except InvalidRequest as error:
            problems += error.problems
        if len(readings) > MOST_CARD_CONTAINERS:
            cause = f"more than {MOST_CARD_CONTAINERS} containers of the pod ask for cards"
            return [], [container.problem(cause, "split them over several pods")]
    return readings, problems


def _in_force(container: PodContainer) -> Amounts:
    """Charts write 0 for cards they do not want, and 0 for those cards' settings."""
    amounts = container.amounts()
    vendors = {vendor_of(name) for name, amount in amounts.items() if amount}
    in_force = {
        name: amount
        for name, amount in amounts.items()
        if amount or (name in SETTINGS and vendor_of(name) in vendors)
    }
    if in_force and in_force.keys() <= SETTINGS:
        setting = next(name for name, amount in in_force.items() if amount)
        for name in amounts:
            if name not in SETTINGS and vendor_of(name) == vendor_of(setting):
                cause = f"{name} is 0, but {setting} asks for part of a card"
                fix = f"write 1, or remove {setting}"
                raise InvalidRequest([container.resource_problem(name, cause, fix)])
    return in_force


def _read(container: PodContainer, written: Amounts, meant: Amounts, metadata: Fields) -> Reading:
    first = next(iter(meant))
    dialect = dialect_of(frozenset(meant))
    if dialect:
        if problems := [container.resource_problem(*b) for b in breaches(dialect, meant)]:
            raise InvalidRequest(problems)
        request, kind = _request(container.name, dialect, meant), dialect.kind
    elif len(meant) == 1 and (partition := partition_of(first)):
        kind = partition.kind
        request = Request(
            container=container.name,
            vendor=partition.vendor,
            cards=1 if first == NPU_CORE else meant[first],
            memory_mib=partition.memory_mib,
            core_percent=partition.core_percent,
            partition=first,
            ai_cores=meant[first] if first == NPU_CORE else 0,
        )
    else:
        raise InvalidRequest([_conflict(container, list(meant))])
    request = replace(
        with_split_marks(request, metadata),
        role=container.role,
        privileged=container.privileged,
        policy=policy_of(metadata),
        priority=priority_of(metadata, container),
        node_packing=node_packing_of(metadata) or request.node_packing,
        chip_packing=chip_packing_of(metadata) or request.chip_packing,
        chips=chip_filter(metadata, request.vendor, kind),
        resources=ADVERTISABLE.intersection(written),
    )
    return Reading(
        container=container, request=request, dialect=dialect, written=written, meant=meant
    )


def _request(container: str, dialect: Dialect, amounts: Amounts) -> Request:
    def setting(name: str | None) -> int | None:
        return amounts.get(name) if name else None

    memory, percent = setting(dialect.memory), setting(dialect.memory_percent)
    cores = setting(dialect.cores)
    if cores is None:
        all_memory = percent == WHOLE or not (memory or percent)
        cores = (
            dialect.default_cores_of_all_memory
            if all_memory
            else dialect.default_cores_of_some_memory
        )
    return Request(
        container=container,
        vendor=dialect.vendor,
        cards=next((amounts[name] for name in dialect.counts if name in amounts), 1),
        memory_mib=memory * dialect.memory_unit_mib if memory else None,
        memory_percent=percent if percent and not memory else WHOLE,
        core_percent=min(cores, WHOLE),
        node_packing=dialect.packing,
        chip_packing=dialect.packing,
        time_sliced=dialect.time_sliced,
    )


def _conflict(container: PodContainer, names: list[str]) -> Problem:
    listed = f"{', '.join(names[:-1])} and {names[-1]}"
    if len({vendor_of(name) for name in names}) > 1:
        cause, fix = f"{listed} ask for cards of two vendors", "give each vendor its own container"
    else:
        cause = f"{listed} do not go together"
        fix = "keep the names of one dialect, for one kind of card"
    return container.resource_problem(names[-1], cause, fix)
