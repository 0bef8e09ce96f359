"""Tables, and the parts of a page that are generated."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

_PART = re.compile(r"(?<=<!-- generated: )([\w-]+) -->\n(.*?)(?=<!-- end -->)", re.DOTALL)

UNEXPLAINED = "TO BE EXPLAINED"

Writer = Callable[[str], Iterable[str]]
"""Given a part as it stands, it returns the new lines."""


def code(*texts: object) -> str:
    return ", ".join(f"`{each}`" for each in texts if each != "")


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield row(heads)
    yield "|" + "---|" * len(heads)
    yield from map(row, rows)


def row(cells: Iterable[str]) -> str:
    escaped = (" ".join(cell.split()).replace("|", r"\|") for cell in cells)
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in escaped)


def filled(page: str, writers: Mapping[str, Writer]) -> str:
    """Rewrites what lies between `<!-- generated: NAME -->` and `<!-- end -->`."""

    def fill(part: re.Match[str]) -> str:
        text = "\n".join(writers[part[1]](part[2])).strip()
        return f"{part[1]} -->\n{text}\n\n"

    return _PART.sub(fill, page)


def glossary(part: str, names: Iterable[str]) -> Iterator[str]:
    """Tables whose first column holds exactly these names, and whose meanings people write.

    A new name gets a last row, which a test then asks to have filled.
    """
    wanted, listed, columns = set(names), set(), 2
    for line in part.strip().splitlines():
        if line.startswith("|---"):
            columns = line.count("|") - 1
        if not line.startswith("| `"):
            yield line
            continue
        first, _, rest = line[2:].partition(" |")
        if kept := [name for name in re.findall("`(.+?)`", first) if name in wanted]:
            listed.update(kept)
            yield f"| {code(*kept)} |{rest}"
    for name in sorted(wanted - listed):
        yield row((code(name), *[UNEXPLAINED] * (columns - 1)))
