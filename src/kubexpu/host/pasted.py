"""Text that someone has copied from a terminal, a chat or a web page."""

import html
import json
import re
import sys
import unicodedata
from functools import lru_cache
from pathlib import Path

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.inputs import TooLarge, read_at_most, with_line_feeds
from kubexpu.model.units import MIB

# The escape character itself is often lost on the way, or spelt out.
_ESCAPE = r"(?:\x1b|\ufffd|\u241b|\^\[|\\x1b|\\033|\\e)"
_TERMINAL_CODES = re.compile(
    rf"{_ESCAPE}\[[0-9;?]{{0,40}}[A-Za-z]|\[[0-9;]{{1,40}}m|\x1b\([A-Z]"
    r"|\x1b\][^\x07\x1b\n]{0,400}(?:\x07|\x1b\\)|[\ufeff\u200b-\u200d\x00\x1a]"
)
_LOOKALIKES = {"\u2502": "|", "\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
_SPELT_OUT = re.compile(r"&#?\w{2,6};|\\u(?![dD])[0-9a-fA-F]{4}")
"""A character as HTML or JSON writes it."""
_PIECE = re.compile(r"(?s:.{1,262144})[^\n]{0,4096}\n?")
"""It ends with a line, unless that is very long."""
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


def read_pasted(name: str, most_mib: int) -> str:
    """`-` is standard input. Lines end in a line feed, and colours and odd spaces are gone."""
    shown = "standard input" if name == "-" else name
    try:
        content = read_at_most(sys.stdin.buffer if name == "-" else Path(name), most_mib * MIB)
    except OSError as error:
        raise UsageError(
            f"{name}: {error.strerror}; name a file, or - for standard input"
        ) from None
    except TooLarge as error:
        raise KubexpuError(
            f"{shown} is larger than {error.limit}; give only a part of it"
        ) from None
    if not content.strip():
        raise KubexpuError(f"{shown} is empty; for what a tool prints as an error, add 2>&1")
    if content.startswith(_ARCHIVES):
        raise KubexpuError(f"{shown} is compressed; unpack it first")
    return clean(content.decode(json.detect_encoding(content), errors="replace"))


def clean(text: str) -> str:
    # A substitution keeps an object for each match, which for a whole log may be gigabytes.
    return "".join(_clean(piece[0]) for piece in _PIECE.finditer(text))


def _clean(text: str) -> str:
    text = _SPELT_OUT.sub(lambda spelt: _character(spelt[0]), text)
    text = with_line_feeds(_TERMINAL_CODES.sub("", text).replace("\r\r", "\r"))
    if text.isascii():
        return text
    plain = {ord(odd): twin for odd in set(text) if (twin := _ascii_twin(odd)) != odd}
    return text.translate(plain) if plain else text


@lru_cache(maxsize=4096)
def _character(spelt: str) -> str:
    return html.unescape(spelt) if spelt.startswith("&") else chr(int(spelt[2:], 16))


def _ascii_twin(character: str) -> str:
    """Normalising a whole text takes the square of a run of accents, and can grow it 18 times."""
    twin = _LOOKALIKES.get(character) or unicodedata.normalize("NFKC", character)
    return twin if twin.isascii() else character
