"""Recognises known failures in a log. Nothing of the log is repeated, since it may hold secrets."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from kubexpu.host.doctor.failures import Layer, failures, found
from kubexpu.host.doctor.report import Report, judged

MOST_MIB = 64

_GAP = "(?s:.{0,160}?)"
# Each program that passes a message on quotes and escapes it once more.
_UNQUOTED = str.maketrans("", "", "\"'`\\")


class Sighting(NamedTuple):
    kind: str
    message: str
    """As the table has it."""
    line: int


def recognise(text: str) -> Iterator[Sighting]:
    """Each known message, where it first appears."""
    plain = _plain(text)
    for kind, failure in failures().items():
        for message in failure.messages:
            match = _search(message, plain)
            if match and not any(_search(each, plain) for each in failure.unless):
                yield Sighting(kind, message, plain.count("\n", 0, match.start()) + 1)


def examine_log(name: str, text: str) -> Report:
    evidence: dict[str, list[str]] = {}
    for each in recognise(text):
        evidence.setdefault(each.kind, []).append(f"line {each.line}: {each.message}")
    findings = [finding for kind, lines in evidence.items() for finding in found(kind, *lines)]
    steps = [
        judged(layer, own)
        for layer in Layer
        if (own := [each for each in findings if failures()[each.kind].layer is layer])
    ]
    clean = judged("log", detail="it holds none of the known messages")
    return Report(subject=f"log {name}", steps=tuple(steps) or (clean,))


def _plain(text: str) -> str:
    return text.lower().translate(_UNQUOTED)


def _search(message: str, plain: str) -> re.Match[str] | None:
    """A log may be full of a message's first word, and its last is quick to miss."""
    return _pattern(message).search(plain) if _plain(message).split()[-1] in plain else None


@cache
def _pattern(message: str) -> re.Pattern[str]:
    return re.compile(_GAP.join(map(_words, _plain(message).split(" ... "))))


def _words(part: str) -> str:
    """A number must be the whole of one: 507008 may be the end of a timestamp."""
    words = r"\s{1,80}".join(map(re.escape, part.split()))
    return rf"(?<![\d.]){words}(?!\d)" if part.isdecimal() else words
