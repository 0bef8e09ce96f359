"""Rewrites the reference pages, and records what the public surface has gained.

It never takes a line out of the record: what a release has offered, the next must offer too.
"""

import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from tools import commands, metrics, names, shapes, values
from tools.markdown import UNEXPLAINED, Writer, filled, glossary
from tools.source import ROOT

PINNED = ROOT / "tests/surface/pinned"
SURFACE: dict[str, Callable[[], Iterable[str]]] = {
    "commands": commands.surface,
    "names": names.surface,
    "metrics": metrics.surface,
    "values": values.surface,
    "stored": shapes.stored,
    "json": shapes.printed,
    "python": shapes.python,
}
PAGES = {
    name: ROOT / f"docs/reference/{name}.md"
    for name in ("commands", "values", "annotations", "formats", "metrics")
}
_WRITERS: dict[str, Writer] = {
    "contents": lambda _: commands.contents(),
    "commands": lambda _: commands.page(),
    "variables": lambda part: glossary(part, names.own_variables()),
    "values": lambda _: values.page(),
    "resources": lambda _: names.resource_table(),
    "own-keys": lambda part: glossary(part, names.own_keys()),
    "foreign-keys": lambda part: glossary(part, names.foreign_keys()),
    "events": lambda part: glossary(part, names.event_reasons()),
    "fields": lambda _: shapes.stored_table(),
    "routes": lambda part: glossary(part, names.routes()),
    "chips": lambda _: metrics.own_table("agent", "chip"),
    "containers": lambda _: metrics.own_table("container"),
    "scheduler": lambda _: metrics.own_table("scheduler"),
    "foreign-metrics": lambda _: metrics.foreign_lists(),
}


def fresh_page(path: Path) -> str:
    return filled(path.read_text(), _WRITERS)


def unexplained(page: str) -> list[str]:
    return re.findall(rf"^\| `(.+?)` \| {UNEXPLAINED} \|", page, re.MULTILINE)


def pinned(kind: str) -> set[str]:
    return set((PINNED / f"{kind}.txt").read_text().splitlines())


def main() -> int:
    complaints = []
    for path in PAGES.values():
        path.write_text(page := fresh_page(path))
        complaints += [f"{path.relative_to(ROOT)}: say what {n} is for" for n in unexplained(page)]
    for kind, listing in SURFACE.items():
        before, now, path = pinned(kind), set(listing()), PINNED / f"{kind}.txt"
        path.write_text("".join(f"{line}\n" for line in sorted(before | now)))
        complaints += [f"{path.relative_to(ROOT)}: gone: {line}" for line in sorted(before - now)]
    for complaint in complaints:
        print(complaint, file=sys.stderr)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
