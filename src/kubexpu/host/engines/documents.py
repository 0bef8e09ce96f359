"""Parses an engine's files, and names the line at which one goes wrong."""

import json
import re
import stat
import tomllib
from typing import Any, TypeVar

from kubexpu.host.engines.model import ConfigError
from kubexpu.vendors.hostfiles import HostFiles

Table = dict[str, Any]
T = TypeVar("T")

MAX_BYTES = 1024**2
BOM = "\ufeff"

_KINDS = {str: "a string", bool: "true or false", int: "a number", list: "a list", dict: "a table"}


def read_text(host: HostFiles, path: str) -> str | None:
    """The exact text, line ends and all. None if there is no such file."""
    file = host.locate(path)
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ConfigError(path, "it is not a regular file")
        if status.st_size > MAX_BYTES:
            raise ConfigError(path, f"it is larger than {MAX_BYTES // 1024**2} MiB")
        return file.read_bytes().decode()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConfigError(path, f"cannot read it: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ConfigError(path, "this is not UTF-8; save the file as UTF-8", line) from error


def parse_toml(path: str, text: str) -> Table:
    try:
        return tomllib.loads(text.removeprefix(BOM))
    except RecursionError as error:
        raise ConfigError(path, "it is nested too deeply") from error
    except tomllib.TOMLDecodeError as error:
        lines = text.rstrip("\n").split("\n")
        place = re.search(r"\(at line (\d+)", str(error))
        line = min(int(place[1]), len(lines)) if place else len(lines)
        if "{{" in lines[line - 1]:
            raise ConfigError(path, "this is a Go template, not TOML", line) from error
        cause = str(error).rpartition(" (at ")[0]
        raise ConfigError(path, f"this is not TOML: {cause}", line) from error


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
    except (RecursionError, ValueError) as error:
        raise ConfigError(path, "it is nested too deeply, or a number is too long") from error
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
    _refuse_nul(path, keys[-1], value)
    found: T = value
    return found


def table_at(path: str, table: Table, *keys: str) -> Table:
    return value_at(path, table, dict, *keys) or {}


def strings_at(path: str, table: Table, key: str) -> list[str]:
    values = value_at(path, table, list, key) or []
    if not all(isinstance(each, str) for each in values):
        raise ConfigError(path, f"{key} must be a list of strings")
    return values


def _refuse_nul(path: str, key: str, value: object) -> None:
    """Most of what is asked for is a path, which cannot hold one."""
    values = value if isinstance(value, list) else [value]
    if any(isinstance(each, str) and "\0" in each for each in values):
        raise ConfigError(path, f"{key} holds a NUL character")
