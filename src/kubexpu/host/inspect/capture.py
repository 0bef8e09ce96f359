"""All the tables that one paste holds."""

import re

from msgspec import Struct

from kubexpu.errors import KubexpuError
from kubexpu.host.inspect.fields import is_elision
from kubexpu.host.inspect.lines import table_lines
from kubexpu.host.inspect.mapping import MappingRow, read_mapping
from kubexpu.host.inspect.matrix import Matrix, read_matrix
from kubexpu.host.inspect.overview import ChipRow, ProcessRow, read_overview
from kubexpu.model.units import first_lines

MOST_MIB = 4
MOST_NOTES = 20


class Capture(Struct, frozen=True, kw_only=True):
    format: int = 1
    version: str | None
    """The driver's."""
    tool_version: str | None
    chips: list[ChipRow]
    processes: list[ProcessRow]
    mapping: list[MappingRow]
    topology: Matrix | None
    notes: list[str]
    """What was missing from the paste, or was left out of this."""


def read_capture(text: str) -> Capture:
    lines = table_lines(text)
    notes: list[str] = []
    overview = read_overview(lines, notes)
    mapping, topology = read_mapping(lines, notes), read_matrix(lines, notes)
    if not (overview.chips or overview.processes or mapping or topology):
        raise KubexpuError(
            "found no whole row of `npu-smi info`, `npu-smi info -m`, `npu-smi info -t topo` or "
            "`nvidia-smi topo -m`. If the tool printed an error, give it to `kubexpu doctor --log`"
        )
    elided = (n for n, line in lines if is_elision(line) and not re.search(r"\w", line))
    if line_number := next(elided, None):
        notes.append(f"line {line_number}: rows were left out of the paste")
    return Capture(
        version=overview.version,
        tool_version=overview.tool_version,
        chips=overview.chips,
        processes=overview.processes,
        mapping=mapping,
        topology=topology,
        notes=first_lines(notes, MOST_NOTES),
    )
