"""Makes of Ascend chips what a profile says that they are."""

import logging
import re
import statistics
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct, structs

from kubexpu.model.chips import Chip, Template, Vendor
from kubexpu.vendors.ascend.chips import Memory, Npu
from kubexpu.vendors.profile_checks import Problems, bad_resource, bad_template
from kubexpu.vendors.profile_file import ProfileFile
from kubexpu.vendors.profiles import Hardware, Profile, Row, TemplateRow, fill, first_match

log = logging.getLogger(__name__)


class Family(Row, frozen=True, kw_only=True):
    """A generation of chips. docs/reference/profiles.md describes the fields."""

    resource: str
    cce_resource: str | None = None
    model: str = "Ascend$chip_name"
    kinds: Annotated[tuple[str, ...], Meta(max_length=8)] = ()
    memory: Annotated[tuple[Memory, ...], Meta(min_length=1)] = ("hbm", "ddr")
    reserve_mib: Annotated[int, Meta(ge=0)]
    paired_dies: bool = False
    devices: tuple[str, ...] = ()

    def problems(self, vendor: Vendor) -> Problems:
        yield from super().problems(vendor)
        yield from bad_resource(("resource",), self.resource)
        if self.cce_resource is not None:
            yield from bad_resource(("cce_resource",), self.cce_resource)
        yield from bad_template(("model",), self.model, ["chip_name"])
        for number, kind in enumerate(self.kinds):
            yield from bad_template(("kinds", number), kind, ["chip_name"])
        for number, path in enumerate(self.devices):
            if not re.fullmatch(r"/dev(/\w[\w.-]*)+", path):
                yield ("devices", number), f"{path!r} is not a path under /dev"


class Member(Struct, frozen=True, kw_only=True):
    """A chip in its family."""

    chip: Chip
    family: Family
    hardware: Hardware
    total_mib: int


def identify(npu: Npu, families: Sequence[Family]) -> Member:
    family = first_match(families, npu.hardware)
    total_mib = next(filter(None, (npu.memory_mib[kind] for kind in family.memory)), 0)
    chip_id = f"{family.resource.rpartition('/')[2]}-{npu.physical_id}"
    names = {"chip_name": npu.hardware.chip_name}
    chip = Chip(
        id=chip_id,
        index=npu.physical_id,
        uuid=npu.die_id or chip_id,
        model=fill(family.model, names) or npu.hardware.chip_name,
        memory_mib=total_mib - family.reserve_mib,
        kinds=tuple(kind for template in family.kinds if (kind := fill(template, names))),
        numa=npu.numa,
        address=npu.port.address,
        super_device_id=npu.port.super_device_id,
    )
    hardware = structs.replace(npu.hardware, family=family.name)
    return Member(chip=chip, family=family, hardware=hardware, total_mib=total_mib)


def shortfall(member: Member) -> str | None:
    """Why the chip has no memory to offer."""
    if member.chip.memory_mib > 0:
        return None
    return (
        f"{member.chip.id} reports {member.total_mib} MiB of {' or '.join(member.family.memory)}, "
        f"and the profile row {member.family.name!r} reserves {member.family.reserve_mib} MiB"
    )


def on_offer(members: Sequence[Member]) -> list[Member]:
    """By physical id. A node advertises one resource, so the commonest family has it."""
    for problem in filter(None, map(shortfall, members)):
        log.warning("a chip is left out: %s", problem)
    usable = [member for member in members if not shortfall(member)]
    if not usable:
        return []
    resource = statistics.mode(member.family.resource for member in usable)
    for member in usable:
        if member.family.resource != resource:
            log.warning("%s is left out: this node's chips are %s", member.chip.id, resource)
    offered = (member for member in usable if member.family.resource == resource)
    return sorted(offered, key=lambda member: member.chip.index)


def templates_for(member: Member, rows: Sequence[TemplateRow]) -> tuple[Template, ...]:
    """The first of each name counts."""
    found: dict[str, Template] = {}
    for row in rows:
        if row.matches(member.hardware):
            found.setdefault(row.name, row.template())
    return tuple(sorted(found.values(), key=lambda each: (each.ai_cores, each.name)))


def refuse_misfits(own: ProfileFile, profile: Profile[Family], member: Member) -> None:
    """The rows of `own` come first in the profile, so they have the same numbers in both."""
    row = ("family", profile.family.index(member.family))
    if own.has(row) and (cause := shortfall(member)):
        raise own.error((*row, "reserve_mib"), cause)
    sizes = {"ai_cores": member.hardware.ai_cores, "memory_mib": member.total_mib}
    for number, template in enumerate(profile.template):
        if own.has(("template", number)) and template.matches(member.hardware):
            for field, size in sizes.items():
                if 0 < size < (getattr(template, field) or 0):
                    cause = f"{member.chip.id} has only {size}; narrow the row's `when`"
                    raise own.error(("template", number, field), cause)
