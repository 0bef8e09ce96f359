"""The first steps of reading anything: so many bytes and no more, as text, as JSON.

docs/reference/limits.md states each reader's limits.
"""

import json
import os
import re
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

T = TypeVar("T")

MAX_DEPTH = 100
"""Of JSON and YAML. A Kubernetes object has some 20 levels."""
LARGEST_STATE_BYTES = 16 * 1024**2

_STEP_BYTES = 1024**2
# The closing quote is optional, so that broken text too is read in one pass.
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]+|\\.)*"?|[\[\]{}]', re.DOTALL)


class TooLarge(ValueError):
    def __init__(self, most_bytes: int) -> None:
        mib, rest = divmod(most_bytes, 1024**2)
        self.limit = f"{most_bytes // 1024} KiB" if rest else f"{mib} MiB"
        super().__init__(f"it is larger than {self.limit}")


class NotUnicode(ValueError):
    def __init__(self, line: int) -> None:
        super().__init__(f"line {line} is not Unicode; save the file as UTF-8")
        self.line = line


def read_at_most(source: Path | BinaryIO | BufferedIOBase, most_bytes: int) -> bytes:
    """Raises TooLarge, also for a pipe or a device that never ends."""
    if isinstance(source, Path):
        with source.open("rb") as file:
            if os.fstat(file.fileno()).st_size > most_bytes:
                raise TooLarge(most_bytes)
            return read_at_most(file, most_bytes)
    # In steps, since one `read` reserves all that it is asked for.
    parts, size = [], 0
    while part := source.read(_STEP_BYTES):
        parts.append(part)
        if (size := size + len(part)) > most_bytes:
            raise TooLarge(most_bytes)
    return b"".join(parts)


def decode_text(content: bytes) -> str:
    """With lines that end in a line feed, however an editor saved it. Raises NotUnicode."""
    # It knows UTF-8, 16 and 32, by a byte order mark or by where the zero bytes are.
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        before = with_line_feeds(error.object[: error.start].decode(encoding, "replace"))
        raise NotUnicode(before.count("\n") + 1) from None
    # Files joined by `cat` keep their byte order marks, and DOS's `copy` adds a Ctrl-Z.
    return with_line_feeds(text).replace("\n\ufeff", "\n").lstrip("\ufeff").removesuffix("\x1a")


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_json(content: bytes | str | msgspec.Raw, shape: type[T]) -> T:
    """Whatever is wrong with it, raises msgspec.DecodeError, which is a ValueError."""
    try:
        return msgspec.json.decode(content, type=shape)
    except RecursionError:
        raise msgspec.DecodeError(f"values are nested over {MAX_DEPTH} deep") from None
    except UnicodeError:
        raise msgspec.DecodeError("the text is not UTF-8") from None


def read_state(path: Path, shape: type[T]) -> T:
    """A JSON file that a program wrote. Raises OSError, or ValueError if it is damaged."""
    return decode_json(read_at_most(path, LARGEST_STATE_BYTES), shape)


def decode_objects(content: bytes) -> dict[str, Any]:
    """Kubernetes objects. The API server stores ten times the depth that Python can follow, so
    where one tenant's object would make a whole list unreadable, its depths are read as null."""
    try:
        return msgspec.json.decode(content, type=dict[str, Any])
    except RecursionError:
        return decode_json(b"null".join(_shallow_parts(content)), dict[str, Any])
    except UnicodeError:
        raise msgspec.DecodeError("the text is not UTF-8") from None


def _shallow_parts(content: bytes) -> Iterator[bytes]:
    depth = start = 0
    for token in _STRING_OR_BRACKET.finditer(content):
        if token[0] in (b"[", b"{"):
            if (depth := depth + 1) == MAX_DEPTH + 1:
                yield content[start : token.start()]
        elif token[0] in (b"]", b"}") and (depth := depth - 1) == MAX_DEPTH:
            start = token.end()
    yield content[start:] if depth <= MAX_DEPTH else b""


def count_values(value: object, most_levels: int) -> int | None:
    """None if it has more levels, of which the value itself is the first."""
    level, count = [value], 0
    for _ in range(most_levels):
        count += len(level)
        groups = (
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        )
        if not (level := [child for group in groups for child in group]):
            return count
    return None
