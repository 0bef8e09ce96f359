"""`npu-smi info`: a table of chips, with two rows for each, and a table of processes."""

import re
from collections.abc import Iterable

from msgspec import Struct

from kubexpu.host.inspect.cells import Row, Title, split_row, titles_of, values_of
from kubexpu.host.inspect.fields import ABSENT, integer, is_elision, key_of, known, number

_HEALTHS = ("ok", "warning", "alarm", "critical", "unknown")
_BUS_ID = re.compile(r"[0-9a-f]{2,8}:[0-9a-f:.]+", re.IGNORECASE)
_BANNER = re.compile(r"\bnpu-smi +(\S+)\s+Version *: *([^\s|]+)[ |]")
_MIB_IN = {"gb": 1024, "gib": 1024}

# For a paste that begins below the header, by the number of cells.
_USUAL_UPPER = {
    3: "| NPU Name | Health | Power Temp Hugepages-Usage |",
    4: "| NPU ID | Name | Health | Power Temp Hugepages-Usage |",
}
_USUAL_LOWER = {
    3: "| Chip Other | Bus-Id | AICore Memory-Usage HBM-Usage |",
    4: "| | | Bus-Id | AICore Memory-Usage HBM-Usage |",
}
_USUAL_PROCESSES = "| NPU Chip | Process id | Process name | Process memory(MB) |"
_PROCESS_ROW = re.compile(r"\| *\d+(?: +\d+)? *\| *\d+ *\|[^|]*\| *\d+ *\|")

Header = list[list[Title]]


class ChipRow(Struct, frozen=True, kw_only=True):
    npu: int
    chip: int | None
    name: str | None
    health: str | None
    bus_id: str | None
    memory_used_mib: int | None
    memory_total_mib: int | None
    aicore_percent: float | None
    temp_c: float | None
    power_w: float | None


class ProcessRow(Struct, frozen=True, kw_only=True):
    npu: int
    chip: int | None
    pid: int
    memory_mib: int | None


class Overview(Struct, kw_only=True):
    version: str | None = None
    tool_version: str | None = None
    chips: list[ChipRow] = []
    processes: list[ProcessRow] = []


def read_overview(lines: Iterable[tuple[int, str]], notes: list[str]) -> Overview:
    reader = _Reader(notes)
    for line_number, line in lines:
        if not reader.take(line_number, line):
            notes.append(f"line {line_number}: a second `npu-smi info` begins, and is not read")
            break
    reader.end_chip()
    return reader.overview


class _Reader:
    def __init__(self, notes: list[str]) -> None:
        self.overview = Overview()
        self._notes = notes
        self._lead = 1
        self._upper: Header = []
        self._lower: Header = []
        self._lower_is_cut = False
        self._processes: Header = []
        self._begun: tuple[int, dict[str, str]] | None = None
        """The first row of a chip whose second has not come."""

    def take(self, line_number: int, line: str) -> bool:
        """False where another capture begins."""
        if "|" not in line or is_elision(line):
            if "+-" in line or "+=" in line or is_elision(line):
                self.end_chip()
            return True
        keys = [key_of(part) for part in line.split("|")]
        banner = _BANNER.search(line)
        is_header = any("health" in key for key in keys) and any("name" in key for key in keys)
        if (banner or is_header) and (self.overview.chips or self.overview.processes):
            return False
        lead = next((n for n, key in enumerate(keys) if n and key.startswith("npu")), None)
        if banner:
            self.overview.tool_version, self.overview.version = banner.groups()
        elif lead and is_header:
            self._lead, self._upper = lead, titles_of(split_row(line, lead))
        elif lead and any(key.startswith("processid") for key in keys):
            self.end_chip()
            self._lead, self._processes = lead, titles_of(split_row(line, lead))
        elif any("busid" in key for key in keys) and "Disp.A" not in line:
            row = split_row(line, self._lead)
            self._lower, self._lower_is_cut = titles_of(row), row.cut
        elif self._processes or _PROCESS_ROW.search(line):
            self._take_process(line_number, split_row(line, self._lead))
        else:
            self._take_chip(line_number, split_row(line, self._lead))
        return True

    def end_chip(self) -> None:
        if self._begun:
            self._notes.append(f"line {self._begun[0]}: a chip without its second row is left out")
        self._begun = None

    def _take_process(self, line_number: int, row: Row) -> None:
        values = values_of(row, self._processes or titles_of(split_row(_USUAL_PROCESSES)))
        npu, pid = integer(_npu(values)), integer(values.get("processid"))
        if npu is not None and pid is not None:
            memory = integer(values.get("processmemory"))
            process = ProcessRow(npu=npu, chip=_chip(values), pid=pid, memory_mib=memory)
            self.overview.processes.append(process)
        if npu is not None and row.cut:
            self._notes.append(f"line {line_number} is cut short")

    def _take_chip(self, line_number: int, row: Row) -> None:
        healthy_or_not = any(cell.strip().lower() in _HEALTHS for cell in row.cells)
        if not self._upper:
            if not (healthy_or_not and len(row.cells) in _USUAL_UPPER):
                return
            self._assume_header(len(row.cells))
        upper = values_of(row, self._upper)
        if row.cut:
            self._notes.append(f"line {line_number} is cut short")
        lower = values_of(row, self._lower)
        if self._begun and "busid" in lower and not healthy_or_not:
            lower.pop("npu", None)  # The first row numbers the card, whatever the titles say.
            self._add(lower | self._begun[1], cut=row.cut)
            self._begun = None
        elif self._is_first_row(upper):
            self.end_chip()
            self._begun = line_number, upper
            if "busid" in upper or not self._lower:
                self._add(upper, cut=row.cut)
                self._begun = None
        elif any(_BUS_ID.fullmatch(cell.strip()) for cell in row.cells):
            self._notes.append(f"line {line_number}: a chip without its first row is left out")

    def _is_first_row(self, values: dict[str, str]) -> bool:
        health = values.get("health", "")
        if integer(_npu(values)) is None or not health or health[0].isdecimal():
            return False
        return health not in ABSENT or not values.get("name", "0").isdecimal()

    def _assume_header(self, cells: int) -> None:
        self._notes.append("the header is missing, so the usual order of columns is assumed")
        self._upper, lower = (
            [
                [title._replace(start=None) for title in cell]
                for cell in titles_of(split_row(usual[cells]))
            ]
            for usual in (_USUAL_UPPER, _USUAL_LOWER)
        )
        self._lower = self._lower or lower

    def _add(self, values: dict[str, str], *, cut: bool) -> None:
        npu = integer(_npu(values))
        assert npu is not None
        used, total = self._memory(values, cut=cut)
        self.overview.chips.append(
            ChipRow(
                npu=npu,
                chip=_chip(values),
                name=known(values.get("name") or values.get("chipname")),
                health=known(values.get("health")),
                bus_id=known(values.get("busid")),
                memory_used_mib=used,
                memory_total_mib=total,
                aicore_percent=number(values.get("aicore") or values.get("npuutil")),
                temp_c=number(values.get("temp") or values.get("temperature")),
                power_w=number(values.get("power")),
            )
        )

    def _memory(self, values: dict[str, str], *, cut: bool) -> tuple[int | None, int | None]:
        """HBM, where there is any. It is the last column, so a cut may have taken it."""
        key = "hbmusage" if "hbmusage" in values else "memoryusage"
        if key != "hbmusage" and (cut or self._lower_is_cut):
            return None, None
        titles = (title for cell in (*self._upper, *self._lower) for title in cell)
        scale = next((_MIB_IN.get(t.unit.lower(), 1) for t in titles if t.key == key), 1)
        used, _, total = values.get(key, "").partition("/")
        return _scaled(used, scale), _scaled(total, scale)


def _scaled(text: str, scale: int) -> int | None:
    value = number(text.strip())
    return None if value is None else round(value * scale)


def _npu(values: dict[str, str]) -> str | None:
    return values.get("npu") or values.get("npuid")


def _chip(values: dict[str, str]) -> int | None:
    """A table without that column has one chip on each card."""
    return integer(values.get("chip") or values.get("chipid") or "0")
