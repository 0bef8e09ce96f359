"""Hardware as data: rows of a TOML file, of which the first that matches counts."""

import re
import string
import tomllib
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from kubexpu.model.chips import Topology, Vendor
from kubexpu.vendors.codes import read_code
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.faults import FaultRow
from kubexpu.vendors.hostfiles import HostFiles

OPERATOR_PROFILES = "/etc/kubexpu/profiles"


class Hardware(Struct, frozen=True, kw_only=True):
    """What a driver reports, as far as rows can ask about it."""

    chip_name: str
    chips: int = 1
    family: str = ""
    board_id: int | None = None
    mainboard_id: int | None = None
    capability: str = ""
    ai_cores: int = 0


class Condition(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Holds when every field that is set does. Patterns must match the whole text."""

    chip_name: str = ".*"
    capability: str = ".*"
    family: str | None = None
    board_ids: tuple[int, ...] = ()
    mainboard_ids: tuple[int, ...] = ()
    min_chips: int = 0

    def __post_init__(self) -> None:
        for pattern in (self.chip_name, self.capability):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error

    def holds(self, hardware: Hardware) -> bool:
        return bool(
            re.fullmatch(self.chip_name, hardware.chip_name)
            and re.fullmatch(self.capability, hardware.capability)
            and self.family in (None, hardware.family)
            and (not self.board_ids or hardware.board_id in self.board_ids)
            and (not self.mainboard_ids or hardware.mainboard_id in self.mainboard_ids)
            and hardware.chips >= self.min_chips
        )


class Row(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    when: tuple[Condition, ...] = (Condition(),)
    """Any one of these is enough. A row that names none matches everything."""
    labels: dict[str, str] = {}


class Server(Row, frozen=True, kw_only=True):
    topology: Topology = Topology()


RowT = TypeVar("RowT", bound=Row)


class Profile(Struct, Generic[RowT], frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1]
    family: tuple[RowT, ...] = ()
    server: tuple[Server, ...] = ()
    fault: tuple[FaultRow, ...] = ()


def load_profile(host: HostFiles, vendor: Vendor, shape: type[Profile[RowT]]) -> Profile[RowT]:
    """The operator's rows, then the built-in ones, whose last row matches anything."""
    package = resources.files(f"kubexpu.vendors.{vendor}")
    hardware, codes = (
        msgspec.toml.decode((package / name).read_bytes(), type=shape)
        for name in ("profile.toml", "faults.toml")
    )
    built_in = msgspec.structs.replace(hardware, fault=codes.fault)
    path = f"{OPERATOR_PROFILES}/{vendor}.toml"
    if not host.exists(path):
        return built_in
    try:
        own = msgspec.convert(tomllib.loads(host.locate(path).read_text("utf-8-sig")), shape)
        faults = tuple(
            msgspec.structs.replace(row, code=read_code(vendor, row.code)) for row in own.fault
        )
    except (ValueError, msgspec.ValidationError) as error:
        raise DriverError(f"{path} is not a valid hardware profile: {error}") from error
    return msgspec.structs.replace(
        built_in,
        family=own.family + built_in.family,
        server=own.server + built_in.server,
        fault=faults + built_in.fault,
    )


def first_match(rows: Iterable[RowT], hardware: Hardware) -> RowT:
    return next(row for row in rows if any(condition.holds(hardware) for condition in row.when))


def fill(template: str, values: Mapping[str, object]) -> str | None:
    """Replaces each `$name`. None if the driver did not report one of them."""
    try:
        return string.Template(template).substitute({k: v for k, v in values.items() if v})
    except (KeyError, ValueError):
        return None


def row_labels(rows: Iterable[Row], values: Mapping[str, object]) -> dict[str, str | None]:
    return {key: fill(template, values) for row in rows for key, template in row.labels.items()}
