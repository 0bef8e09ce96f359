"""Parses an engine's files, and names the line at which one goes wrong."""

import json
import stat
import tomllib
from typing import Any, TypeVar

from kubexpu.host.engines.model import ConfigError
from kubexpu.inputs import TooLarge, count_values, read_at_most
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.toml_lines import TooMuch, check_depth, locate_fault

Table = dict[str, Any]
T = TypeVar("T")

MAX_BYTES = 1024**2
MAX_DEPTH = 32
LONGEST_PATH = 4096
BOM = "\ufeff"

_TOO_DEEP = f"it is nested too deeply, over {MAX_DEPTH} levels"
_LONG_NUMBER = "a number in it has thousands of digits"
_KINDS = {str: "a string", bool: "true or false", int: "a number", list: "a list", dict: "a table"}


def read_text(host: HostFiles, path: str) -> str | None:
    """The exact text, line ends and all. None if there is no such file."""
    file = host.locate(path)
    try:
        if not stat.S_ISREG(file.stat().st_mode):
            raise ConfigError(path, "it is not a regular file")
        return read_at_most(file, MAX_BYTES).decode()
    except TooLarge as error:
        raise ConfigError(path, str(error)) from None
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConfigError(path, f"cannot read it: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ConfigError(path, "this is not UTF-8; save the file as UTF-8", line) from error


def read_toml(host: HostFiles, path: str) -> Table:
    """Empty if there is no such file."""
    return parse_toml(path, read_text(host, path) or "")


def parse_toml(path: str, text: str) -> Table:
    try:
        check_depth(text, MAX_DEPTH)
        return tomllib.loads(text.removeprefix(BOM))
    except TooMuch as error:
        raise ConfigError(path, _TOO_DEEP, error.line) from None
    except tomllib.TOMLDecodeError as error:
        number, line, cause = locate_fault(error, text)
        if "{{" in line:
            raise ConfigError(path, "this is a Go template, not TOML", number) from error
        raise ConfigError(path, f"this is not TOML: {cause}", number) from error
    except ValueError:
        raise ConfigError(path, _LONG_NUMBER) from None


def parse_json(path: str, text: str) -> Table:
    def without_repeats(pairs: list[tuple[str, Any]]) -> Table:
        table: Table = {}
        for key, value in pairs:
            if key in table:
                line = text.count("\n", 0, max(text.rfind(json.dumps(key)), 0)) + 1
                raise ConfigError(path, f"{json.dumps(key)} is given twice; keep one", line)
            table[key] = value
        return table

    content = text.removeprefix(BOM)
    try:
        document = json.loads(content, object_pairs_hook=without_repeats) if content.strip() else {}
    except json.JSONDecodeError as error:
        raise ConfigError(path, f"this is not JSON: {error.msg}", error.lineno) from error
    except RecursionError:
        raise ConfigError(path, _TOO_DEEP) from None
    except ValueError:
        raise ConfigError(path, _LONG_NUMBER) from None
    if count_values(document, MAX_DEPTH + 1) is None:
        raise ConfigError(path, _TOO_DEEP)
    if not isinstance(document, dict):
        raise ConfigError(path, "it must be an object in braces", 1)
    return document


def spelling(table: Table, key: str) -> str:
    """Go's decoders take a field in either case, and guides write `systemdCgroup`."""
    return max((each for each in table if each.lower() == key.lower()), default=key)


def value_at(path: str, table: Table, kind: type[T], *keys: str) -> T | None:
    value: Any = table
    for depth, key in enumerate(keys, 1):
        if (value := value.get(key)) is None:
            return None
        expected = kind if depth == len(keys) else dict
        if type(value) is not expected:
            raise ConfigError(path, f"{'.'.join(keys[:depth])} must be {_KINDS[expected]}")
    _refuse_odd_paths(path, keys[-1], value)
    found: T = value
    return found


def table_at(path: str, table: Table, *keys: str) -> Table:
    return value_at(path, table, dict, *keys) or {}


def strings_at(path: str, table: Table, key: str) -> list[str]:
    values = value_at(path, table, list, key) or []
    if not all(isinstance(each, str) for each in values):
        raise ConfigError(path, f"{key} must be a list of strings")
    return values


def _refuse_odd_paths(path: str, key: str, value: object) -> None:
    """Most of what is asked for is a path."""
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, str) and "\0" in each:
            raise ConfigError(path, f"{key} holds a NUL character")
        if isinstance(each, str) and len(each) > LONGEST_PATH:
            raise ConfigError(path, f"{key} holds a text of over {LONGEST_PATH} characters")
