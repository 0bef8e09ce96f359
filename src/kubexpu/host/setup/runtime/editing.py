"""Changes settings in a TOML or JSON text, and keeps the rest as it is written."""

import copy
import json
import re
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit import items
from tomlkit.exceptions import TOMLKitError

from kubexpu.host.engines.documents import BOM, Table, parse_json, parse_toml
from kubexpu.host.engines.model import ConfigError

Keys = tuple[str, ...]
Settings = dict[Keys, Any]

MOST_EDITED_TABLES = 200


def edit_json(path: str, text: str, settings: Settings) -> str:
    old = parse_json(path, text)
    if (new := _with(old, settings)) == old:
        return text
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    edited = json.dumps(new, indent=indent[1] if indent else "  ", ensure_ascii=False) + "\n"
    # Half a surrogate pair can only be written as it was, escaped.
    return _with_line_ends_of(text, edited.encode(errors="backslashreplace").decode())


def edit_toml(path: str, text: str, settings: Settings) -> str:
    old = parse_toml(path, text)
    if (wanted := _with(old, settings)) == old:
        return text
    # containerd 2 refuses a byte order mark, and no engine needs one.
    edited = text.removeprefix(BOM)
    if edited.count("\r\n") == edited.count("\n"):
        edited = edited.replace("\r\n", "\n")
    tables: dict[Keys, Table] = {}
    for keys, value in settings.items():
        if len(keys) == 1 and keys[0] not in old:
            # Further down, it might follow a header that is commented out.
            edited = tomlkit.dumps({keys[0]: value}) + edited
        elif _at(old, keys) != value:
            tables.setdefault(keys[:-1], {})[keys[-1]] = value
    if len(tables) > MOST_EDITED_TABLES:
        raise ConfigError(path, f"over {MOST_EDITED_TABLES} of its tables would have to change")
    try:
        edited = _set_in_tables(path, edited, old, tables)
        # The library that keeps comments has blind spots, so another one checks its work.
        is_right = repr(_sorted(parse_toml(path, edited))) == repr(_sorted(wanted))
    except (TOMLKitError, ConfigError):
        is_right = False
    if not is_right:
        raise ConfigError(path, f"cannot keep its layout; set these by hand:\n{as_toml(settings)}")
    return _with_line_ends_of(text, edited)


def as_toml(settings: Settings) -> str:
    return tomlkit.dumps(_with({}, settings)).rstrip()


def _set_in_tables(path: str, text: str, old: Table, tables: dict[Keys, Table]) -> str:
    in_place = {}
    for keys, values in tables.items():
        adds_only = all(_at(old, (*keys, key)) is None for key in values)
        if keys and adds_only and (appended := _appended(path, text, keys, values)):
            text = appended
        else:
            in_place[keys] = values
    if not in_place:
        return text
    # Once for all, as this parser takes ten times as long as the one that keeps no comments.
    document = tomlkit.parse(text)
    for keys, values in in_place.items():
        _set_in_table(document, keys, values)
    return tomlkit.dumps(document)


def _set_in_table(table: Any, keys: Keys, values: Table) -> None:
    depth = 0
    while depth < len(keys) and keys[depth] in table:
        table, depth = table[keys[depth]], depth + 1
    for key in keys[depth:]:
        table[key] = (
            tomlkit.inline_table() if isinstance(table, items.InlineTable) else tomlkit.table()
        )
        table = table[key]
    for key, value in values.items():
        if isinstance(value, list) and key in table:
            _edit_list(table[key], value)
        else:
            _set_value(table, key, value)


def _set_value(table: Any, key: str, value: object) -> None:
    """A new one is indented like the others."""
    others = []
    if isinstance(table, items.Table) and key not in table:
        body = table.value.body
        others = [item for name, item in body if name and not isinstance(item, items.Table)]
    table[key] = value
    if others:
        table.item(key).trivia.indent = others[0].trivia.indent


def _edit_list(existing: list[Any], wanted: list[Any]) -> None:
    """In place, for the comments among its items."""
    for index in reversed(range(len(existing))):
        if existing[index] not in wanted:
            del existing[index]
    existing.extend([each for each in wanted if each not in existing])


def _appended(path: str, text: str, keys: Keys, values: Table) -> str | None:
    """With a new header at its end. None if the table has a header, or is within braces."""
    header = ".".join(tomlkit.key(key).as_string() for key in keys)
    gap = "" if not text.strip() else "\n" if text.endswith("\n") else "\n\n"
    longer = f"{text}{gap}[{header}]\n{tomlkit.dumps(values)}"
    try:
        parse_toml(path, longer)
    except ConfigError:
        return None
    return longer


def _with(document: Table, settings: Mapping[Keys, Any]) -> Table:
    document = copy.deepcopy(document)
    for keys, value in settings.items():
        table = document
        for key in keys[:-1]:
            if table.get(key) is None:
                table[key] = {}
            table = table[key]
        table[keys[-1]] = value
    return document


def _at(table: Table, keys: Keys) -> object:
    value: Any = table
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _sorted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return value


def _with_line_ends_of(old: str, new: str) -> str:
    all_crlf = 0 < old.count("\r\n") == old.count("\n")
    return new.replace("\n", "\r\n") if all_crlf else new
