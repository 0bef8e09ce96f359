"""The documents of a manifest file, in YAML or JSON, however an editor saved it."""

import functools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import yaml
from msgspec import Struct

from kubexpu.inputs import MAX_DEPTH, NotUnicode, TooLarge, count_values, decode_text, read_at_most
from kubexpu.kube.strict_yaml import (
    FALSE_SPACE,
    MAX_VALUES,
    ManifestError,
    Outline,
    StrictLoader,
    false_space,
    repeated_key,
    too_deep,
    too_many_values,
)
from kubexpu.model.dialects.problems import Keys

MAX_MIB = 8

_JSON_START = re.compile(r'\s*(/[/*]|(\[\s*)?\{\s*["/])')
_YAML_SEPARATOR = re.compile(r"^---", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_USUAL_FAULTS = (
    (r"^ *\t", "the line is indented with a tab", "indent with spaces"),
    (r"^\s*```", "this is a Markdown fence", "remove the lines of backticks"),
    (r"^\s*/[/*]", "neither YAML nor JSON has such comments", "remove it"),
    (r"\{\{", "this looks like a template", "try `helm template . | kubexpu check -`"),
    ("\N{FULLWIDTH COLON}", "the line has a full-width colon", "type `: `"),
)


class Document(Struct, frozen=True):
    value: object
    line_of: Callable[[Keys], int]
    """The line of the value under the keys, or of the nearest that there is."""


def read_documents(file: BinaryIO) -> Iterator[Document | ManifestError]:
    """An error stands in for its document, and is the last item if the rest cannot be read."""
    try:
        text = read_text(file)
        is_json = _JSON_START.match(text) and not _YAML_SEPARATOR.search(text)
        yield from _json_documents(text) if is_json else _yaml_documents(text)
    except ManifestError as error:
        yield error


def read_text(file: BinaryIO) -> str:
    try:
        return decode_text(read_at_most(file, MAX_MIB * 2**20))
    except TooLarge as error:
        raise ManifestError(f"the file is over {error.limit}", "split it") from None
    except NotUnicode as error:
        cause = "the text is not Unicode"
        raise ManifestError(cause, "save the file as UTF-8", error.line) from None


def load_yaml(text: str) -> object:
    """A file of settings: its first document, within a manifest's limits. Of two values for one
    key the last counts. Raises ManifestError."""
    with _explaining(text):
        loader = StrictLoader(text)
        root = loader.get_node() if loader.check_node() else None
        return loader.construct_document(root) if root else None


def _yaml_documents(text: str) -> Iterator[Document | ManifestError]:
    with _explaining(text):
        loader = StrictLoader(text)
        while loader.check_node():
            root = loader.get_node()
            if faults := loader.take_faults():
                yield from faults
            elif root and (value := loader.construct_document(root)) is not None:
                yield Document(value, Outline(root).line_of)


@contextmanager
def _explaining(text: str) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text[: text.find(chr(error.character))].count("\n") + 1
        cause = f"the text has the control character U+{error.character:04X}"
        raise ManifestError(cause, "remove it", line) from None


def _explained(error: yaml.MarkedYAMLError, text: str) -> ManifestError:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    if "nesting depth" in str(error.problem):
        return too_deep(line)  # libyaml looks ahead, and can meet its own limit before ours.
    # The parser often notices a fault one line late.
    suspects = list(enumerate(text.split("\n", line)[:line], 1))[-2:]
    for number, source in reversed(suspects):
        if space := FALSE_SPACE.search(source):
            return false_space(space[0], number)
        for sign, cause, fix in _USUAL_FAULTS:
            if re.search(sign, source):
                return ManifestError(f"not valid YAML: {cause}", fix, number)
    fix = "check the indentation and the quotes here and on the line above"
    return ManifestError(f"not valid YAML: {error.problem}", fix, line)


def _json_documents(text: str) -> Iterator[Document | ManifestError]:
    """One value after another, as `jq` and `kubectl get --watch` print them."""
    repeated: list[str] = []

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            repeated.extend(key for key, n in Counter(key for key, _ in pairs).items() if n > 1)
        return fields

    decoder = json.JSONDecoder(object_pairs_hook=mapping, parse_int=_integer)
    end, line, values = 0, 1, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        line += space[0].count("\n")
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            fix = "JSON takes double quotes, no comments, and no comma before a closing bracket"
            cause = f"not valid JSON at column {error.colno}: {error.msg}"
            raise ManifestError(cause, fix, error.lineno) from None
        except RecursionError:
            raise too_deep(line) from None
        if (count := count_values(value, MAX_DEPTH)) is None:
            raise too_deep(line)
        if (values := values + count) > MAX_VALUES:
            raise too_many_values(line)
        outline = _JsonOutline(text[start:end], line)
        if repeated:
            yield from outline.faults() or [repeated_key(key, line) for key in repeated]
            repeated.clear()
        else:
            yield Document(value, outline.line_of)
        line += text.count("\n", start, end)


def _integer(digits: str) -> int | str:
    """Python refuses to convert very long numbers; they are no amounts, so text will do."""
    return int(digits) if len(digits) < 100 else digits


class _JsonOutline:
    """The JSON decoder keeps no positions. Nearly all JSON is YAML too, and YAML's parser does."""

    def __init__(self, text: str, first_line: int) -> None:
        self._text = text
        self._first_line = first_line

    @functools.cached_property
    def _composed(self) -> tuple[Outline | None, list[ManifestError]]:
        try:
            loader = StrictLoader(self._text.replace("\t", " "))
            root = loader.get_single_node()
            return Outline(root) if root else None, loader.take_faults()
        except (yaml.YAMLError, ManifestError):
            return None, []

    def faults(self) -> list[ManifestError]:
        _, faults = self._composed
        return [
            ManifestError(fault.cause, fault.fix, self._first_line + (fault.line or 1) - 1)
            for fault in faults
        ]

    def line_of(self, keys: Keys) -> int:
        outline, _ = self._composed
        return self._first_line + (outline.line_of(keys) - 1 if outline else 0)
