"""Hardware as data: rows of a TOML file, of which the first that matches counts."""

import re
import string
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Annotated, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from kubexpu.model.chips import Template, Topology, Vendor
from kubexpu.vendors.codes import read_code
from kubexpu.vendors.faults import FaultRow
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.patterns import matches_whole
from kubexpu.vendors.profile_checks import Problems, bad_label_key, bad_pattern, bad_template
from kubexpu.vendors.profile_file import MAX_KIB, ProfileFile
from kubexpu.vendors.support import support_for

OPERATOR_PROFILES = "/etc/kubexpu/profiles"

_BUILT_IN = ("profile.toml", "templates.toml", "faults.toml")
_MOST_TEMPLATES = 256

Amount = Annotated[int, Meta(ge=1, le=2**24)]


class Hardware(Struct, frozen=True, kw_only=True):
    """What a driver reports, as far as rows can ask about it."""

    chip_name: str
    chips: int = 1
    family: str = ""
    board_id: int | None = None
    mainboard_id: int | None = None
    capability: str = ""
    ai_cores: int = 0


class Condition(Struct, frozen=True, kw_only=True):
    """Holds when every field that is set does. Patterns must match the whole text."""

    chip_name: str = ".*"
    capability: str = ".*"
    family: str | None = None
    board_ids: tuple[int, ...] = ()
    mainboard_ids: tuple[int, ...] = ()
    min_chips: int = 0
    ai_cores: tuple[int, ...] = ()

    def holds(self, hardware: Hardware) -> bool:
        return (
            matches_whole(self.chip_name, hardware.chip_name)
            and matches_whole(self.capability, hardware.capability)
            and self.family in (None, hardware.family)
            and (not self.board_ids or hardware.board_id in self.board_ids)
            and (not self.mainboard_ids or hardware.mainboard_id in self.mainboard_ids)
            and hardware.chips >= self.min_chips
            and (not self.ai_cores or hardware.ai_cores in self.ai_cores)
        )


class Conditional(Struct, frozen=True, kw_only=True):
    name: Annotated[str, Meta(min_length=1)]
    when: tuple[Condition, ...] = (Condition(),)
    """Any one of these is enough. A row that names none matches everything."""

    def matches(self, hardware: Hardware) -> bool:
        return any(condition.holds(hardware) for condition in self.when)

    def problems(self, vendor: Vendor) -> Problems:
        if not self.when:
            yield ("when",), "an empty list matches nothing; leave it out to match anything"
        for number, condition in enumerate(self.when):
            yield from bad_pattern(("when", number, "chip_name"), condition.chip_name)
            yield from bad_pattern(("when", number, "capability"), condition.capability)


class Row(Conditional, frozen=True, kw_only=True):
    labels: dict[str, str] = {}

    def problems(self, vendor: Vendor) -> Problems:
        yield from super().problems(vendor)
        for key, value in self.labels.items():
            yield from bad_label_key(("labels", key), key)
            yield from bad_template(("labels", key), value, support_for(vendor).label_values)


class TemplateRow(Conditional, frozen=True, kw_only=True):
    ai_cores: Amount
    ai_cpus: Amount | None = None
    memory_mib: Amount | None = None
    suffix: str

    def problems(self, vendor: Vendor) -> Problems:
        yield from super().problems(vendor)
        if not re.fullmatch(r"\w{1,31}", self.name, re.ASCII):
            yield ("name",), "write the driver's name for it, such as vir05_1c_16g"
        if not re.fullmatch(r"[a-z0-9]([a-z0-9.]{0,38}[a-z0-9])?", self.suffix):
            yield ("suffix",), "write the end of a resource name, such as 5c.1cpu.16g"

    def template(self) -> Template:
        return msgspec.convert(self, Template, from_attributes=True)


class Server(Row, frozen=True, kw_only=True):
    topology: Topology = Topology()


RowT = TypeVar("RowT", bound=Row)


class Profile(Struct, Generic[RowT], frozen=True, kw_only=True):
    format: Literal[1]
    family: tuple[RowT, ...] = ()
    server: tuple[Server, ...] = ()
    template: Annotated[tuple[TemplateRow, ...], Meta(max_length=_MOST_TEMPLATES)] = ()
    fault: tuple[FaultRow, ...] = ()


def load_profile(
    host: HostFiles, vendor: Vendor, shape: type[Profile[RowT]], own: ProfileFile | None = None
) -> Profile[RowT]:
    """The rows of `own`, of the host's file, and the built-in ones, whose last matches anything."""
    files = [own] if own else []
    if host.exists(path := f"{OPERATOR_PROFILES}/{vendor}.toml"):
        with host.locate(path).open("rb") as opened:
            files.append(ProfileFile(path, opened.read(MAX_KIB * 1024 + 1)))
    profiles = [_read(file, vendor, shape) for file in files]
    package = resources.files(f"kubexpu.vendors.{vendor}")
    profiles += (
        msgspec.toml.decode(entry.read_bytes(), type=shape)
        for name in _BUILT_IN
        if (entry := package / name).is_file()
    )
    return Profile(
        format=1,
        family=tuple(row for each in profiles for row in each.family),
        server=tuple(row for each in profiles for row in each.server),
        template=tuple(row for each in profiles for row in each.template),
        fault=tuple(row for each in profiles for row in each.fault),
    )


def _read(file: ProfileFile, vendor: Vendor, shape: type[Profile[RowT]]) -> Profile[RowT]:
    profile = file.read(shape)
    if profile.template and vendor is not Vendor.ASCEND:
        raise file.error(("template", 0), "only Ascend chips have templates")
    for kind in ("family", "server", "template"):
        for number, row in enumerate(getattr(profile, kind)):
            for keys, cause in row.problems(vendor):
                raise file.error((kind, number, *keys), cause)
    faults = []
    for number, fault in enumerate(profile.fault):
        try:
            faults.append(msgspec.structs.replace(fault, code=read_code(vendor, fault.code)))
        except ValueError as error:
            raise file.error(("fault", number, "code"), str(error)) from None
    return msgspec.structs.replace(profile, fault=tuple(faults))


def first_match(rows: Iterable[RowT], hardware: Hardware) -> RowT:
    return next(row for row in rows if row.matches(hardware))


def fill(template: str, values: Mapping[str, object]) -> str | None:
    """Replaces each `$name`. None if the driver did not report one of them."""
    try:
        return string.Template(template).substitute({k: v for k, v in values.items() if v})
    except (KeyError, ValueError):
        return None


def row_labels(rows: Iterable[Row], values: Mapping[str, object]) -> dict[str, str | None]:
    return {key: fill(template, values) for row in rows for key, template in row.labels.items()}
