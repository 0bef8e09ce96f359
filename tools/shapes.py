"""The fields of what is stored, of what is printed as JSON, and of what policies are given."""

import inspect
import pkgutil
import tomllib
from collections.abc import Iterator
from typing import Any

from msgspec import inspect as types

from kubexpu.sandbox import cards
from kubexpu.scheduler.site_policies import GROUP
from tools import source
from tools.markdown import code, table

# A type's name is no part of the surface: when one moves, only its row here changes.
STORED = {
    "assignment": "kube.assignments:_Stored",
    "rank": "kube.gangs:_StoredRank",
    "inventory": "model.cluster:NodeReport",
    "cordons": "kube.cordons:Cordons",
    "checkup": "kube.checkups:Checkup[host.doctor.report:Step]",
    "labels": "agent.labels:_Owned",
    "terms": "scheduler.terms:_Stored",
    "rank-table": "kube.rank_tables:Table",
    "recovery": "model.recovery:Record",
    "profile": "vendors.profiles:Profile[vendors.ascend.families:Family]",
    "ledger": "agent.ledger:Grant",
    "made": "agent.splits.intents:Intent",
    "splits": "agent.splits.notes:Notes",
    "holds": "agent.health.holds:_Stored",
    "rivals": "agent.coexistence.rivals:_Stored",
    "boot-note": "vendors.recall:_Note",
    "journal": "host.setup.journal:Journal",
    "run-state": "host.run.state:_Identity",
    "run-booking": "host.run.state:_Booking",
    "snapshot": "kube.snapshot:Snapshot",
    "readings": "model.readings:NodeReadings",
}
PRINTED = {
    "explain": "scheduler.explain.answers:Answer",
    "top": "overview.view:Overview",
    "inspect": "host.inspect.capture:Capture",
    "doctor steps[]": "host.doctor.report:Step",
    "setup check": "host.setup.trial:Trial",
    "verify": "host.verify.report:Report",
    "verify of a cluster": "host.verify.cluster.report:ClusterReport",
    "demo workloads[]": "sandbox.demo:Outcome",
}
PRINTED_AS_LITERALS = {
    **{name: f"cli/{name}" for name in ("check", "cordon", "dashboard", "demo", "sandbox")},
    **{name: f"cli/{name}" for name in ("chart", "simulate", "verify")},
    "cluster": "cli/lifecycle",
    "doctor": "host/doctor/report",
    "setup": "cli/setup_dialogue",
}
_NOT_PRINTED = {"allow_interspersed_args", "ignore_unknown_options", "clear", "lost", "hang"}
FOR_POLICIES = (
    *("model.cluster:Pod", "placement.load:NodeLoad", "model.cluster:Node"),
    *("model.cluster:NodeReport", "model.chips:Inventory", "model.chips:Chip"),
    *("model.request:Request", "model.usage:Usage"),
)


def resolve(name: str) -> Any:
    generic, _, argument = name.removesuffix("]").partition("[")
    found = pkgutil.resolve_name(f"kubexpu.{generic}")
    return found[resolve(argument)] if argument else found


def _leaves(shape: types.Type, path: str = "", within: tuple[type, ...] = ()) -> Iterator[str]:
    """Each field by its path, with a line for each kind of value that it may have."""
    match shape:
        case types.StructType() | types.DataclassType() | types.NamedTupleType():
            if shape.cls in within:
                yield f"{path}: as above"
                return
            if tag := getattr(shape, "tag", None):
                yield f"{(path := f'{path}<{tag}>')}: object"
            for field in shape.fields:
                yield from _leaves(field.type, f"{path}.{field.encode_name}", (*within, shape.cls))
        case types.UnionType():
            for each in shape.types:
                yield from _leaves(each, path, within)
        case types.CollectionType():
            yield from _leaves(shape.item_type, f"{path}[]", within)
        case types.TupleType():
            for position, each in enumerate(shape.item_types):
                yield from _leaves(each, f"{path}[{position}]", within)
        case types.DictType():
            yield from _leaves(shape.value_type, f"{path}{{}}", within)
        case types.Metadata():
            yield from _leaves(shape.type, path, within)
        case types.LiteralType():
            yield from (f"{path}: {each!r}" for each in shape.values)
        case types.EnumType():
            yield from (f"{path}: {each.value!r}" for each in shape.cls)
        case types.NoneType():
            pass
        case _:
            yield f"{path}: {type(shape).__name__.removesuffix('Type').lower()}"


def _fields(shapes: dict[str, str]) -> Iterator[str]:
    for name, shape in shapes.items():
        yield from (f"{name} {leaf}" for leaf in _leaves(types.type_info(resolve(shape))))


def stored() -> Iterator[str]:
    return _fields(STORED)


def printed() -> Iterator[str]:
    yield from _fields(PRINTED)
    for name, module in PRINTED_AS_LITERALS.items():
        keys = source.dictionary_keys(module) - _NOT_PRINTED
        yield from (f"{name} {key}" for key in keys)


def python() -> Iterator[str]:
    project = tomllib.loads((source.ROOT / "pyproject.toml").read_text())["project"]
    yield from (f"program {name}" for name in project["scripts"])
    yield f"entry points {GROUP}: {resolve('placement.policies:Policy')}"
    for name in (*FOR_POLICIES, "errors:KubexpuError", "errors:UsageError"):
        yield from _members(f"kubexpu.{name.replace(':', '.')}", resolve(name))
    for name in cards.__all__:
        yield from _members(f"{cards.__name__}.{name}", getattr(cards, name))


def _members(path: str, value: object) -> Iterator[str]:
    yield path
    if inspect.isfunction(value):
        for position, each in enumerate(inspect.signature(value).parameters.values(), 1):
            place = "" if each.kind is each.KEYWORD_ONLY else f" in place {position}"
            optional = "" if each.default is each.empty else ", optionally"
            if each.name != "self":
                yield f"{path} takes {each.name}{place}{optional}"
    elif isinstance(value, type):
        for name in {*vars(value), *inspect.get_annotations(value)}:
            if not name.startswith("_"):
                yield from _members(f"{path}.{name}", vars(value).get(name))


def stored_table() -> Iterator[str]:
    rows = []
    for name, shape in STORED.items():
        info = types.type_info(resolve(shape))
        assert isinstance(info, types.StructType)
        fields = {each.encode_name: each for each in info.fields}
        mark = fields.pop("version", None) or fields.pop("format")
        versions = getattr(mark.type, "values", (mark.default,))
        rows.append((name, f"`{mark.name}` {' or '.join(map(str, versions))}", code(*fields)))
    return table(("Format", "Marked by", "Fields"), rows)
