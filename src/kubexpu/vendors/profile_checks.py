"""Values in a profile that have the right type, and still could not work."""

import re
import string
from collections.abc import Collection, Iterator

from kubexpu.model.request import SLICE_RESOURCES
from kubexpu.vendors.toml_lines import Keys

Problems = Iterator[tuple[Keys, str]]
"""The keys of each bad value within its row, and what is wrong with it."""

_WORD = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_DOMAIN = rf"(?=[^/]{{1,253}}/){_WORD}(?:\.{_WORD})*/"
_NAME = r"[A-Za-z0-9](?:[\w.-]{0,%d}[A-Za-z0-9])?"
_LABEL_KEY = re.compile(f"(?:{_DOMAIN})?{_NAME % 61}", re.ASCII)
# The name also ends up in the path of a socket, which must be short.
_RESOURCE = re.compile(rf"(?!requests\.|.*kubernetes\.io/){_DOMAIN}{_NAME % 38}", re.ASCII)
_TAKEN = {"gpu", *(name.partition("/")[2] for name in SLICE_RESOURCES.values())}


def bad_pattern(keys: Keys, pattern: str) -> Problems:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        yield keys, f"{pattern!r} is not a regular expression: {error}"


def bad_template(keys: Keys, text: str, names: Collection[str]) -> Problems:
    template = string.Template(text)
    if not (template.is_valid() and set(template.get_identifiers()) <= set(names)):
        yield keys, f"{text!r} may hold only these after a $: {', '.join(names)}"


def bad_label_key(keys: Keys, key: str) -> Problems:
    """The API server would refuse the whole of the node's update, its faults included."""
    if not _LABEL_KEY.fullmatch(key):
        yield keys, "this is no label key; write one such as example.com/chip"


def bad_resource(keys: Keys, name: str) -> Problems:
    if not _RESOURCE.fullmatch(name):
        yield keys, f"{name!r} is no resource name; write DOMAIN/NAME, with a NAME of 40 at most"
    elif name.partition("/")[2] in _TAKEN:
        yield keys, f"{name!r} is taken by other devices"
