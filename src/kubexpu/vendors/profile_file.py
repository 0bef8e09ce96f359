"""An operator's TOML file, whose every fault is reported with its line."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from kubexpu.inputs import NotUnicode, decode_text
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.toml_lines import Keys, TooMuch, lines_of, locate_fault

MAX_KIB = 128

T = TypeVar("T")


class ProfileError(DriverError):
    def __init__(self, name: str, line: int, cause: str) -> None:
        super().__init__(f"{name} is not a valid hardware profile: line {line}: {cause}")
        self.line = line


class ProfileFile:
    """Raises ProfileError unless the content is TOML, however an editor saved it."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name = name
        text = self._decode(content)
        try:
            self._lines = lines_of(text)
            self._table = tomllib.loads(text)
        except TooMuch as error:
            raise ProfileError(name, error.line, str(error)) from None
        except tomllib.TOMLDecodeError as error:
            raise self._not_toml(error, text) from None

    def has(self, keys: Keys) -> bool:
        return keys in self._lines

    def read(self, shape: type[T]) -> T:
        try:
            value = msgspec.convert(self._table, shape)
        except msgspec.ValidationError as error:
            raise self._misshapen(error, shape) from None
        # Checked here, since shapes that are also stored must accept a later version's fields.
        for keys, known in _unknown_fields(self._table, value):
            raise self.error(keys, f"there is no such field{_suggestion(str(keys[-1]), known)}")
        return value

    def error(self, keys: Keys, cause: str) -> ProfileError:
        """At the value under the keys, or at the nearest that there is."""
        places = (keys[:length] for length in range(len(keys), 0, -1))
        line = next((self._lines[place] for place in places if place in self._lines), 1)
        path = ".".join(key for key in keys if isinstance(key, str))
        return ProfileError(self.name, line, f"{path}: {cause}" if path else cause)

    def _decode(self, content: bytes) -> str:
        if len(content) > (limit := MAX_KIB * 1024):
            line = content.count(b"\n", 0, limit) + 1
            raise ProfileError(self.name, line, f"here the file passes its limit of {MAX_KIB} KiB")
        try:
            return decode_text(content)
        except NotUnicode as error:
            cause = "the text is not Unicode; save the file as UTF-8"
            raise ProfileError(self.name, error.line, cause) from None

    def _not_toml(self, error: tomllib.TOMLDecodeError, text: str) -> ProfileError:
        number, line, cause = locate_fault(error, text)
        return ProfileError(self.name, number, f"{line.strip()[:60]!r} is not valid TOML: {cause}")

    def _misshapen(self, error: msgspec.ValidationError, shape: type) -> ProfileError:
        cause, _, path = str(error).partition(" - at `$")
        steps = re.findall(r"\.(\w+)|\[(\d+)\]", path)
        keys: Keys = tuple(name or int(index) for name, index in steps)
        value: Any = self._table
        for key in keys:
            value = value[key]
        if "[...]" in path:  # It does not say which entry of a table of texts.
            keys += (next(key for key, each in value.items() if not isinstance(each, str)),)
        elif cause.startswith("Invalid enum value"):
            cause = f"{value!r} is not known; write {' or '.join(_choices(shape, keys))}"
        elif error.__cause__ and isinstance(value, dict):
            # A table's own check speaks first of the field that it blames.
            keys += tuple(word for word in re.findall(r"\w+", cause) if word in value)[:1]
        return self.error(keys, _in_toml_terms(cause))


def _unknown_fields(
    written: Any, value: object, keys: Keys = ()
) -> Iterator[tuple[Keys, tuple[str, ...]]]:
    """Each with the fields that there are."""
    if isinstance(value, msgspec.Struct):
        for name, each in written.items():
            if name in value.__struct_fields__:
                yield from _unknown_fields(each, getattr(value, name), (*keys, name))
            else:
                yield (*keys, name), value.__struct_fields__
    elif isinstance(value, tuple):
        for index, pair in enumerate(zip(written, value, strict=True)):
            yield from _unknown_fields(*pair, (*keys, index))


def _choices(shape: type, keys: Keys) -> list[str]:
    """The values that the enum or literal under the keys may have."""
    kind: Any = inspect.type_info(shape)
    for key in keys:
        if isinstance(key, int):
            kind = kind.item_type
        else:
            kind = next(field.type for field in kind.fields if field.name == key)
        if isinstance(kind, inspect.UnionType):
            kind = next(each for each in kind.types if not isinstance(each, inspect.NoneType))
    values = (
        [each.value for each in kind.cls] if isinstance(kind, inspect.EnumType) else kind.values
    )
    return [json.dumps(value) for value in values]


def _suggestion(name: str, known: tuple[str, ...]) -> str:
    if close := difflib.get_close_matches(name.lower(), known, n=1):
        return f"; did you mean {close[0]}?"
    return f"; there are {', '.join(known)}"


def _in_toml_terms(cause: str) -> str:
    cause = cause.replace("Object missing required field", "missing the field")
    cause = cause.replace(" | null`", "`").replace("`object`", "`table`")
    return cause[0].lower() + cause[1:]
