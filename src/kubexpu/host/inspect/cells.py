"""The ruled tables of `npu-smi`, in which one cell may hold several titled values."""

import re
from itertools import islice
from typing import NamedTuple

from kubexpu.host.inspect.fields import key_of

# Titles may be only one space apart, and some have a space in them.
_TITLE = re.compile(
    r"(?:NPU|Chip|Slot) ID\b|Process id(?: in container)?|Process name"
    r"|(?:[A-Za-z]+ ){0,3}[^\s(]{1,40} ?\([^()]{0,20}\)|\S+",
    re.IGNORECASE,
)
_VALUE = re.compile(r"[^\s/]{1,40} *(?:/ *[^\s/]*)|\S+")
_MOST_IN_A_CELL = 16
_WORDY = ("name", "chipname", "processname")


class Title(NamedTuple):
    key: str
    unit: str
    start: int | None
    """None for a title that is only assumed."""


class Row(NamedTuple):
    cells: list[str]
    cut: bool
    """Its closing bar is missing, so it may have lost its end."""


def split_row(line: str, lead: int = 1) -> Row:
    """`lead` counts the parts before the first cell: a margin, which may hold bars of its own."""
    *cells, last = line.split("|")[lead:] or [""]
    if not last.strip():
        return Row(cells, cut=False)
    # What touches the end of the line may be half a number.
    return Row([*cells, last[: last.rfind(" ") + 1]], cut=True)


def titles_of(row: Row) -> list[list[Title]]:
    cells = row.cells
    if row.cut:  # Only a title with a unit shows that it is whole.
        cells = [*cells[:-1], cells[-1][: cells[-1].rfind(")") + 1]]
    return [
        [
            Title(key_of(found[0]), found[0].partition("(")[2].rstrip(")"), found.start())
            for found in islice(_TITLE.finditer(cell), _MOST_IN_A_CELL)
        ]
        for cell in cells
    ]


def values_of(row: Row, header: list[list[Title]]) -> dict[str, str]:
    values: dict[str, str] = {}
    for position, (cell, titles) in enumerate(zip(row.cells, header, strict=False), 1):
        values |= _cell_values(cell, titles, cut=row.cut and position == len(row.cells))
    return values


def _cell_values(cell: str, titles: list[Title], *, cut: bool) -> dict[str, str]:
    keys = [title.key for title in titles]
    if len(keys) == 1 and keys[0] in _WORDY:
        return {keys[0]: cell.strip()}
    found = list(islice(_VALUE.finditer(cell), _MOST_IN_A_CELL))
    if len(found) < len(keys) and not cut and titles[0].start is not None:
        # One is blank, and only where the others stand can tell which.
        return {
            min(titles, key=lambda title: abs((title.start or 0) - each.start())).key: each[0]
            for each in found
        }
    words = [each[0] for each in found]
    return dict(zip(keys, join_name(words, keys), strict=False))


def join_name(words: list[str], keys: list[str]) -> list[str]:
    """Words beyond one for each key belong to the name, as in `Ascend 910A`."""
    start = next((position for position, key in enumerate(keys) if key in _WORDY), None)
    if start is None or len(words) <= len(keys):
        return words
    end = start + len(words) - len(keys) + 1
    return [*words[:start], " ".join(words[start:end]), *words[end:]]
