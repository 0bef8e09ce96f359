"""A table's own lines, out of what a web page, a JSON string or a terminal has made of them."""

import re
from collections.abc import Iterator

from kubexpu.errors import KubexpuError

MOST_PARTS = 300_000
"""Lines and cells together. 4 MiB of `npu-smi info` in a loop has about half as many."""
LONGEST_LINE = 4096
"""A longer one is no row of these tables."""

_WIDEST_RULE = 512
_MARKUP = (
    (re.compile(r"(?:\\r)?\\n|<br ?/?>\n?"), "\n"),
    (re.compile(r"\\t"), "\t"),
    # What `cat -v` shows for a carriage return, and `grep -n` puts in front.
    (re.compile(r'\^M|",?$|^\d{1,9}:(?!\d)|</?(?:pre|code|span)\b[^<>]{0,200}>', re.M), ""),
    (re.compile(r'[`"]'), " "),
)
_BROKEN_RULE = re.compile(r"^( *\+[-=+]{20,})\n((?: *[-=+]+\n){0,8}? *[-=+]*\+) *\n(?= *\|)", re.M)


def table_lines(text: str) -> list[tuple[int, str]]:
    """Each with its number, less the blank ones."""
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    if text.count("\n") + text.count("|") > MOST_PARTS:
        raise KubexpuError(
            f"the paste has over {MOST_PARTS:,} lines and cells; give only the tool's output"
        )
    lines = _unwrapped(text.expandtabs())
    return [(n, line) for n, line in lines if line.strip() and len(line) <= LONGEST_LINE]


def _unwrapped(text: str) -> Iterator[tuple[int, str]]:
    """Joins the parts of ruled rows that a narrow terminal has broken. Its rules tell where."""
    lines = text.split("\n")
    margin, width, whole = _breaks(text)
    position = 0
    while position < len(lines):
        number, line = position + 1, lines[position]
        position += 1
        if line[margin:].startswith(("|", "+")):
            for length in range(width, whole, width - margin or 1):
                if position < len(lines):
                    line = line.ljust(length) + lines[position][margin:]
                    position += 1
        yield number, line


def _breaks(text: str) -> tuple[int, int, int]:
    """The margin, and the length of a broken line and of a whole one. Zeros if none is broken."""
    if found := _BROKEN_RULE.search(text):
        first, rest = found[1], [part.strip() for part in found[2].split("\n")]
        # One table may end just above the next, and then both rules are whole.
        if not (rest[-1].startswith("+") and len(rest[-1]) > 20):
            whole = len(first) + sum(map(len, rest))
            if whole <= _WIDEST_RULE:
                return first.index("+"), len(first), whole
    return 0, 0, 0
