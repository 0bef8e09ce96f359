"""Text that someone has copied from a terminal, a chat or a web page."""

import html
import json
import re
import sys
import unicodedata
from contextlib import nullcontext
from pathlib import Path

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.model.units import MIB

# The escape character itself is often lost on the way, or spelt out.
_ESCAPE = r"(?:\x1b|\ufffd|\u241b|\^\[|\\x1b|\\033|\\e)"
_TERMINAL_CODES = re.compile(
    rf"{_ESCAPE}\[[0-9;?]{{0,40}}[A-Za-z]|\[[0-9;]{{1,40}}m|\x1b\([A-Z]"
    r"|\x1b\][^\x07\x1b\n]{0,400}(?:\x07|\x1b\\)|[\ufeff\u200b-\u200d\x00\x1a]"
)
_LOOKALIKES = {"\u2502": "|", "\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
_SPELT_OUT = re.compile(r"&#?\w{2,6};|\\u(?![dD])([0-9a-fA-F]{4})")
"""A character as HTML or JSON writes it."""
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


def read_pasted(name: str, most_mib: int) -> str:
    """`-` is standard input. Lines end in a line feed, and colours and odd spaces are gone."""
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
            content = file.read(most_mib * MIB + 1)
    except OSError as error:
        raise UsageError(
            f"{name}: {error.strerror}; name a file, or - for standard input"
        ) from None
    shown = "standard input" if name == "-" else name
    if len(content) > most_mib * MIB:
        raise KubexpuError(f"{shown} is larger than {most_mib} MiB; give only a part of it")
    if not content.strip():
        raise KubexpuError(f"{shown} is empty; for what a tool prints as an error, add 2>&1")
    if content.startswith(_ARCHIVES):
        raise KubexpuError(f"{shown} is compressed; unpack it first")
    return clean(content.decode(json.detect_encoding(content), errors="replace"))


def clean(text: str) -> str:
    text = _SPELT_OUT.sub(_character, text)
    text = re.sub(r"\r\r?\n?", "\n", _TERMINAL_CODES.sub("", text))
    if text.isascii():
        return text
    for odd, plain in _LOOKALIKES.items():
        text = text.replace(odd, plain)
    return unicodedata.normalize("NFKC", text)


def _character(spelt: re.Match[str]) -> str:
    return chr(int(spelt[1], 16)) if spelt[1] else html.unescape(spelt[0])
