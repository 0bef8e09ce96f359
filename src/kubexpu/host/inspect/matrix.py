"""`nvidia-smi topo -m` and `npu-smi info -t topo`: how each pair of devices is linked."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from kubexpu.errors import KubexpuError
from kubexpu.host.inspect.fields import key_of, known
from kubexpu.model.chips import Vendor
from kubexpu.model.topology import MOST_CHIPS

SELF = "X"

_CHIP = re.compile(r"(GPU|NPU|Phy-ID)([0-9]{1,4})")
_DEVICE = re.compile(r"[A-Za-z][\w-]*[0-9]")
_LINK = re.compile(r"N/A|[A-Z][A-Z0-9_]*")
_ROWS_END = re.compile(r"[-A-Z0-9_/, ]+")
_PEER_ACCESS = {"OK", "NS", "CNS", "GNS", "TNS"}
"""What `nvidia-smi topo -p2p` prints in a table of the same shape."""


class Device(Struct, frozen=True, kw_only=True):
    name: str
    index: int
    cpus: str | None
    numa: str | None
    links: dict[str, str | None]
    """To each other chip, by name. None where the table does not say."""
    nics: dict[str, str]


class Matrix(Struct, frozen=True, kw_only=True):
    vendor: Vendor
    devices: list[Device]


class _Row(NamedTuple):
    line_number: int
    words: list[str]


def read_matrix(lines: Iterable[tuple[int, str]], notes: list[str]) -> Matrix | None:
    header, rows = _find_table(lines, notes)
    if not rows:
        return None
    if not header:
        notes.append("the topology's header is missing, so only the rows' own columns are read")
    columns = _columns(header) or _columns_by_diagonal(rows)
    titles = re.findall(r"\S.*?(?:Affinity|ID)\b", " ".join(header[len(columns) :]))
    chips = sorted({*filter(_CHIP.fullmatch, columns), *rows}, key=_index)
    if len(chips) > MOST_CHIPS:
        raise KubexpuError(f"the topology has {len(chips)} chips, and {MOST_CHIPS} is the most")

    links, affinities = {}, {}
    for name, row in rows.items():
        words = list(takewhile(_LINK.fullmatch, row.words[: len(columns)]))
        if len(row.words) < len(columns):
            notes.append(f"line {row.line_number} is cut short")
            words = words[:-1]  # NV1 may be what is left of NV18.
        links[name] = dict(zip(columns, words, strict=False))
        if links[name].get(name, SELF) != SELF:
            raise KubexpuError(
                f"line {row.line_number}: {name}'s own column holds {links[name][name]} and not "
                f"{SELF}, so a column is missing from the row or from the header; paste it again"
            )
        rest = row.words[len(columns) :]
        affinities[name] = _affinities(titles, rest)
        if header and len(rest) != len(titles) and len(row.words) >= len(columns):
            notes.append(f"line {row.line_number} has more or fewer columns than the header")

    devices = [
        Device(
            name=name,
            index=_index(name),
            cpus=affinities.get(name, {}).get("cpuaffinity"),
            numa=affinities.get(name, {}).get("numaaffinity"),
            links={other: _link(links, name, other) for other in chips if other != name},
            nics={nic: link for nic, link in links.get(name, {}).items() if nic not in chips},
        )
        for name in chips
    ]
    if missing := [name for name in chips if name not in rows]:
        notes.append(f"the topology has no row for {', '.join(missing)}")
    vendor = Vendor.NVIDIA if chips[0].startswith("GPU") else Vendor.ASCEND
    return Matrix(vendor=vendor, devices=devices)


def _find_table(
    lines: Iterable[tuple[int, str]], notes: list[str]
) -> tuple[list[str], dict[str, _Row]]:
    header: list[str] = []
    rows: dict[str, _Row] = {}
    loose_end, previous, has_begun = None, None, False
    for line_number, line in lines:
        words = line.replace("|", " ").split()
        chips = (n for n, word in enumerate(words) if _CHIP.fullmatch(word))
        start = next(chips, None) if _CHIP.search(line) else None
        if start is None and previous and _ROWS_END.fullmatch(line) and re.search(r"\w", line):
            loose_end = None if _is_device(words[0]) else line_number
        previous = None
        if start is None or _PEER_ACCESS & set(words):
            continue
        name, *rest = words[start:]
        is_header = not rest or rest[0] == "CPU" or _is_device(rest[0])
        is_row = not is_header and _is_link(rest[0], rest)
        if has_begun and ((is_header and rest) or (name in rows and SELF in rest)):
            notes.append(f"line {line_number}: a second topology begins, and is not read")
            break
        if is_header and not has_begun and (rest or not header):
            header, rows = [name, *rest], {}  # What looked like rows was prose.
        elif is_row and (SELF in rest or (name not in rows and (name in header or rest[1:]))):
            if loose_end:
                raise KubexpuError(
                    f"line {loose_end} is the end of the row above, which a narrow terminal has "
                    "broken; save the output with `> FILE`, and give that"
                )
            rows[name] = previous = _Row(line_number, rest)
            has_begun |= SELF in rest
    if not header and not has_begun:
        return [], {}
    return header, rows


def _affinities(titles: list[str], words: list[str]) -> dict[str, str]:
    """With fewer words than titles, the last may be cut short, or the first may be blank."""
    if len(words) < len(titles):
        words = words[:-1] if words and not words[0].isdecimal() else []
    pairs = zip(map(key_of, titles), words, strict=False)
    return {key: word for key, word in pairs if _is_number_list(word)}


def _is_number_list(word: str) -> bool:
    """Such as `0-31,64-95`. What a cut leaves of it seldom rises."""
    if not re.fullmatch(r"[0-9]{1,6}(?:[-,][0-9]{1,6})*", word):
        return False
    numbers = [int(each) for each in re.split("[-,]", word)]
    return numbers == sorted(numbers)


def _is_device(word: str) -> bool:
    return bool(_DEVICE.fullmatch(word)) and not re.fullmatch(r"NV[0-9]+", word)


def _is_link(word: str, row: list[str]) -> bool:
    """Prose may name a GPU too."""
    return bool(_LINK.fullmatch(word)) and not any(map(str.islower, row))


def _columns(header: list[str]) -> list[str]:
    # A network card may have any name, so only a whole header shows where those end.
    columns = header[: header.index("CPU")] if "CPU" in header else [*takewhile(_is_device, header)]
    # A cut may leave GPU1 of GPU12.
    return columns[:-1] if columns and columns[-1] in columns[:-1] else columns


def _columns_by_diagonal(rows: dict[str, _Row]) -> list[str]:
    places = {row.words.index(SELF): name for name, row in rows.items() if SELF in row.words}
    last = max(places, default=-1)
    if last < 0 or last > _index(places[last]):
        return []
    prefix = places[last].rstrip("0123456789")
    return [f"{prefix}{_index(places[last]) - last + place}" for place in range(last + 1)]


def _index(name: str) -> int:
    return int(name[len(name.rstrip("0123456789")) :])


def _link(links: dict[str, dict[str, str]], one: str, other: str) -> str | None:
    """The table says it twice, so one half may stand in for the other."""
    there, back = (known(links.get(a, {}).get(b)) or "" for a, b in ((one, other), (other, one)))
    shorter, longer = sorted((there, back), key=len)
    if not longer.startswith(shorter):
        raise KubexpuError(
            f"the topology links {one} to {other} by {there}, but {other} to {one} by {back}; "
            "paste it again"
        )
    return longer or None
