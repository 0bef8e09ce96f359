"""The chart's values, from its schema: their surface, and their page."""

import json
from collections.abc import Iterator
from typing import Any

from tools.markdown import code, table
from tools.source import ROOT

Schema = dict[str, Any]


def schema() -> Schema:
    read: Schema = json.loads((ROOT / "charts/kubexpu/values.schema.json").read_text())
    return read


def _values(parent: Schema, prefix: str = "") -> Iterator[tuple[str, Schema]]:
    for name, each in parent["properties"].items():
        if "properties" in each:
            yield from _values(each, f"{prefix}{name}.")
        else:
            yield prefix + name, each


def _types(value: Schema) -> list[str]:
    return [value["type"]] if isinstance(value["type"], str) else value["type"]


def _choices(value: Schema) -> list[str]:
    return list(value.get("enum") or value.get("items", {}).get("enum", ()))


def surface() -> Iterator[str]:
    for name, value in _values(schema()):
        yield f"{name} is by default {json.dumps(value.get('default'))}"
        yield from (f"{name} may be of type {each}" for each in _types(value))
        yield from (f"{name} may be {each}" for each in _choices(value))


def page() -> Iterator[str]:
    properties = schema()["properties"]
    sections = {name: each for name, each in properties.items() if "properties" in each}
    for name, section in sections.items():
        yield from (f"## {name}", "", section["description"], "")
        yield from _table(_values(section, f"{name}."))
    yield from ("## Others", "")
    yield from _table((name, each) for name, each in properties.items() if name not in sections)


def _table(values: Iterator[tuple[str, Schema]]) -> Iterator[str]:
    rows = ((code(name), _default(each), _meaning(each)) for name, each in values)
    yield from (*table(("Value", "Default", "Meaning"), rows), "")


def _default(value: Schema) -> str:
    """As it would be written in a values file."""
    return code(json.dumps(value["default"]).replace('"', "") or '""') if "default" in value else ""


def _meaning(value: Schema) -> str:
    text = value.get("description", "").replace("<", r"\<").replace("*", r"\*")
    if choices := _choices(value):
        return f"{text} ({code(*choices)})"
    return f"{text} ({value['minimum']} to {value['maximum']})" if "maximum" in value else text
