"""Reads a CSV file as people and spreadsheets save one, and blames a line for what is wrong."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.inputs import NotUnicode, TooLarge, decode_text, read_at_most

MOST_BYTES = 256 * 1024**2
LONGEST_ROW = 250_000
HEADER_WITHIN = 20
"""Lines. A title or a spreadsheet's `sep=;` may come first."""
DELIMITERS = ",;\t"

_LINE = re.compile(rf"[^\n]{{1,{LONGEST_ROW + 1}}}\n?|\n")
# Three zeros after a point or a comma may be thousands, so those are not taken for a fraction.
_WHOLE_NUMBER = re.compile(r"\+?([0-9]{1,18})(?:[.,]00?)?")
_SCIENTIFIC = re.compile(r"\+?[0-9](?:[.,][0-9]{1,18})?[eE]\+?[0-9]{1,2}")
_GROUPED_NUMBER = re.compile(r"[0-9]{1,3}(?:[.,'\s][0-9]{3})+")


class TraceError(KubexpuError):
    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(f"{path}:{line}: {problem}")


class Row:
    def __init__(self, path: Path, line: int, cells: dict[str, str]) -> None:
        self.line = line
        self._path = path
        self._cells = cells

    def error(self, problem: str) -> TraceError:
        return TraceError(self._path, self.line, problem)

    def text(self, column: str) -> str:
        return self._cells.get(column, "")

    def name(self, column: str) -> str:
        if not (name := self._cells[column]):
            raise self.error(f"{column} is empty")
        return name

    def number(self, column: str, most: int) -> int:
        cell = self._cells[column]
        if (number := whole_number(cell)) is not None and number <= most:
            return number
        shown = repr(cell if len(cell) <= 40 else f"{cell[:40]}...") if cell else "empty"
        if _GROUPED_NUMBER.fullmatch(cell):
            raise self.error(f"{column} is {shown}; write it without separators or decimals")
        raise self.error(f"{column} is {shown}; it must be a whole number from 0 to {most}")


def whole_number(cell: str) -> int | None:
    if match := _WHOLE_NUMBER.fullmatch(cell):
        return int(match[1])
    if _SCIENTIFIC.fullmatch(cell):  # R writes 100000 as 1e+05.
        number = Fraction(cell.replace(",", "."))
        return int(number) if number.denominator == 1 else None
    return None


def read_rows(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Row]:
    """Columns may come in any order, and those not named are ignored."""
    text = _read_text(path)
    header_line, delimiter, header = _find_header(path, text, required)
    for column in (*required, *optional):
        if header.count(column) > 1:
            raise TraceError(path, header_line, f"the column {column} is there twice")
    positions = {name: header.index(name) for name in (*required, *optional) if name in header}

    for line, cells in _records(path, text, delimiter, skip=header_line):
        if not any(cells):
            continue
        if len(cells) <= max(positions.values()) or any(cells[len(header) :]):
            raise TraceError(
                path, line, f"the header has {len(header)} fields, and this row has {len(cells)}"
            )
        yield Row(path, line, {name: cells[position] for name, position in positions.items()})


def _read_text(path: Path) -> str:
    try:
        return decode_text(read_at_most(path, MOST_BYTES))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; name a CSV file") from None
    except TooLarge as error:
        raise KubexpuError(f"{path}: {error}") from None
    except NotUnicode as error:
        problem = "this is not Unicode text; save it as UTF-8 CSV"
        raise TraceError(path, error.line, problem) from None


def _lines(text: str) -> Iterator[str]:
    """One that is too long comes in parts. A StringIO would take four times the text's memory."""
    return (found[0] for found in _LINE.finditer(text))


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line that names the most of the required columns, and how it is divided."""
    lines = itertools.islice(_lines(text), HEADER_WITHIN)
    readings = (
        (number, delimiter, [_column_name(cell) for cell in line.split(delimiter)])
        for number, line in enumerate(lines, 1)
        for delimiter in DELIMITERS
    )
    number, delimiter, header = max(
        readings, key=lambda each: len(set(required) & set(each[2])), default=(1, ",", [])
    )
    if missing := [column for column in required if column not in header]:
        columns = "column" if len(missing) == 1 else "columns"
        raise TraceError(path, number, f"the header lacks the {columns} {', '.join(missing)}")
    return number, delimiter, header


def _column_name(cell: str) -> str:
    return "_".join(cell.replace('"', "").casefold().split())


def _records(path: Path, text: str, delimiter: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    """Each with the number of its first line."""
    line = skip + 1

    def measured() -> Iterator[str]:
        length = 0
        for number, each in enumerate(_lines(text), 1):
            length = length + len(each) if number > line else len(each)
            if length > LONGEST_ROW:
                problem = f"the row has over {LONGEST_ROW:,} characters"
                raise TraceError(path, min(line, number), problem)
            if number > skip:
                yield each

    reader = csv.reader(measured(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield line, [cell.rstrip("\0").strip() for cell in cells]
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise TraceError(path, line, f"this is not valid CSV, check its quotes: {error}") from None
