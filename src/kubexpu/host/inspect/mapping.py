"""`npu-smi info -m`: a chip's several numbers."""

import re
from collections.abc import Iterable
from itertools import takewhile

from msgspec import Struct

from kubexpu.host.inspect.cells import join_name
from kubexpu.host.inspect.fields import integer, is_elision, key_of, known

_FIRST_TITLE = re.compile(r"\b(?:NPU|Chip|Slot) ID\b")
_FIRST_VALUE = re.compile(r"(?<!\S)-?[0-9]+(?!\S)")
_NUMBER = re.compile(r"-?[0-9]+|-|NA")


class MappingRow(Struct, frozen=True, kw_only=True):
    npu: int | None
    chip: int | None
    logic_id: int | None
    physical_id: int | None
    slot: int | None
    name: str | None
    """`Mcu` is a card's controller, which computes nothing."""


def read_mapping(lines: Iterable[tuple[int, str]], notes: list[str]) -> list[MappingRow]:
    keys: list[str] = []
    rows: list[MappingRow] = []
    for line_number, ruled in lines:
        line = ruled.replace("|", " ")
        if not keys:
            keys = _keys(line)
        elif re.search(r"\w", line) and not is_elision(line):
            start = _FIRST_VALUE.search(line)
            words = line[start.start() :].split() if start else []
            if "/" not in "".join(words) and (values := _values(words, keys)):
                rows.append(_row(values))
                continue
            if len(words) > 1:  # A prompt may end in a number.
                notes.append(f"line {line_number} does not fit the header, and ends the mapping")
            break
    return rows


def _values(words: list[str], keys: list[str]) -> dict[str, str] | None:
    numbers = len(list(takewhile(_NUMBER.fullmatch, words[:-1])))
    if keys[-1] == "chipname":  # Numbers beyond the header's are a margin's, as from `cat -n`.
        words = words[max(numbers - len(keys) + 1, 0) :]
    values = dict(zip(keys, join_name(words, keys), strict=False))
    fits = all(_NUMBER.fullmatch(text) for key, text in values.items() if key.endswith("id"))
    return values if fits and len(values) == len(keys) else None


def _keys(line: str) -> list[str]:
    """Empty unless it is the header."""
    if not (start := _FIRST_TITLE.search(line)) or ":" in line[start.start() :]:
        return []
    titles = re.split(r"\t|\s{2,}|(?<=ID) |(?<=Name) ", line[start.start() :])
    keys = [key_of(title) for title in titles if title.strip()]
    return keys if "npuid" in keys and {"chiplogicid", "chipphyid"} & set(keys) else []


def _row(values: dict[str, str]) -> MappingRow:
    return MappingRow(
        npu=integer(values["npuid"]),
        chip=integer(values.get("chipid")),
        logic_id=integer(values.get("chiplogicid")),
        physical_id=integer(values.get("chipphyid")),
        slot=integer(values.get("slotid")),
        name=known(values.get("chipname")),
    )
