"""The names that manifests, selectors, scripts and alerts rely on."""

import ast
import importlib
import re
import tomllib
from collections.abc import Iterator

import yaml

from kubexpu.kube.gangs import NEARNESS_KEYS
from kubexpu.kube.keys import SCHEDULER_NAME
from kubexpu.model.dialects.hard_split import TEMPLATE_KEYS
from kubexpu.model.dialects.partitions import NPU_CORE, partition_of
from kubexpu.model.dialects.table import DIALECTS, HAMI_PRIORITY, VENDOR_OF, Dialect
from kubexpu.model.recovery import RECOVERY_KEYS
from tools import source
from tools.markdown import code, table

_NOT_PRODUCT = ("sandbox", "py.typed")
_PRODUCT = [each.stem for each in source.PACKAGE.glob("[a-z]*") if each.name not in _NOT_PRODUCT]
_MARK_READERS = (
    "agent",
    *(f"kube/{name}" for name in ("ascend_marks", "constraints", "gangs", "launch")),
    *(f"model/dialects/{name}" for name in ("filters", "hard_split", "packing", "service")),
    *("model/dialects/soft_split", "model/gangs", "scheduler/rank_tables"),
)
_KEY = r"[a-z][a-z0-9.-]*\.(?:io|com|sh|org)/(?!v\d)[\w{][\w.{}-]*[\w}]|hccl/\w+"
_PARTITIONS = (
    *(f"nvidia.com/mig-{each}" for each in ("3g.40gb", "1g.10gb.me", "1c.3g.40gb")),
    *(f"huawei.com/Ascend{each}" for each in ("310P-4c.3cpu.ndvpp", "910-8c", "910-5c.1cpu.16g")),
)
_SERVERS = {
    "agent": ("agent", "probes"),
    "scheduler": ("scheduler", "probes"),
    "dashboard": ("overview",),
}
_REASON = re.compile(r"([A-Z][a-z]+)+")
_TELLERS = re.compile(r"_?(tell|warn|inform|complain|on|Notice)(_\w+)?")


def own_keys() -> set[str]:
    return source.strings(r"kubexpu\.io/[\w.-]+", *_PRODUCT)


def foreign_keys() -> set[str]:
    """Other projects' labels and annotations, which are read or written as they do."""
    found = source.strings(_KEY, *_MARK_READERS) - own_keys() - resources()
    found |= source.strings(r"npu-310-strategy|distributed-job", "model/dialects/modes")
    found |= source.strings(r"ring-controller\.atlas", "scheduler")
    return {*found, *NEARNESS_KEYS, *TEMPLATE_KEYS, *RECOVERY_KEYS}


def resources() -> set[str]:
    return {*VENDOR_OF, HAMI_PRIORITY, NPU_CORE}


def own_variables() -> set[str]:
    wrapper = "".join(each.read_text() for each in (source.ROOT / "native/runtime").glob("*.[ch]"))
    in_c = re.findall(r'"(KUBEXPU_\w+)"', wrapper)
    return {*in_c, *source.strings(r"KUBEXPU_\w+", *_PRODUCT, "sandbox/layout")}


def event_reasons() -> set[str]:
    """What a function that tells is given, and the first of a pair with a sentence."""
    found = set()
    for node in source.nodes("agent", "scheduler", "placement/recovery", holding='"[A-Z][a-z]'):
        if isinstance(node, ast.Call):
            words = [source.called(node), *map(ast.unparse, node.args[:1])]
            if any(_TELLERS.fullmatch(word.rpartition(".")[2]) for word in words):
                branches = (each for argument in node.args for each in ast.walk(argument))
                found |= set(map(source.text_of, branches))
        elif isinstance(node, ast.Tuple) and len(node.elts) == 2:
            reason, rest = node.elts
            if isinstance(rest, ast.JoinedStr) or re.fullmatch(r"[^/]+", source.text_of(rest)):
                found.add(source.text_of(reason))
    found |= source.strings(r"Profile[A-Z]\w+", "agent/profiles")
    return set(filter(_REASON.fullmatch, found)) - {"Pending", "Running"}  # Those are phases.


def routes() -> Iterator[str]:
    for server, places in _SERVERS.items():
        for path in source.modules(*places):
            name = ".".join(path.relative_to(source.PACKAGE.parent).with_suffix("").parts)
            for node in source.nodes_of(path) if "router.add_" in path.read_text() else ():
                if isinstance(node, ast.Call) and source.called(node) in ("add_get", "add_post"):
                    constants = vars(importlib.import_module(name))
                    route = source.text_of(node.args[0]) or constants.get(ast.unparse(node.args[0]))
                    if route:
                        yield f"{server} {source.called(node)[4:].upper()} {route}"


def _node_labels() -> Iterator[str]:
    of_gpus = source.dictionary_keys("vendors/nvidia/features", assigned_to="labels")
    yield from (f"of a GPU {key}" for key in of_gpus)
    yield from source.dictionary_keys("vendors/ascend/driver", assigned_to="common")
    for path in (source.PACKAGE / "vendors").glob("*/profile.toml"):
        profile = tomllib.loads(path.read_text())
        for row in (*profile.get("family", ()), *profile["server"]):
            yield from (f"{key}={value}" for key, value in row.get("labels", {}).items())


def _defined_fields() -> Iterator[str]:
    for definition in yaml.safe_load((source.PACKAGE / "kube/definitions.yaml").read_text()):
        for version in definition["spec"]["versions"]:
            kind = f"{definition['metadata']['name']}/{version['name']}"
            for part, schema in version["schema"]["openAPIV3Schema"]["properties"].items():
                yield from (f"{kind} {part}.{name}" for name in schema.get("properties", ()))


def surface() -> Iterator[str]:
    templates = tomllib.loads((source.PACKAGE / "vendors/ascend/templates.toml").read_text())
    kinds = {
        "scheduler": [SCHEDULER_NAME],
        "resource": resources(),
        "resource such as": filter(partition_of, _PARTITIONS),
        "resource suffix": [row["suffix"] for row in templates["template"] if "suffix" in row],
        "dialect": [" ".join(filter(None, _cells(each))).replace("`", "") for each in DIALECTS],
        "key": own_keys() | foreign_keys(),
        "node label": _node_labels(),
        "field": _defined_fields(),
        "variable": own_variables(),
        "variable of a container": {
            *source.dictionary_keys("model/frameworks"),
            *source.strings(r"[A-Z_]+_(VISIBLE_DEVICES|OPTIONS)", "agent", "vendors"),
        },
        "event": event_reasons(),
        "route": routes(),
        "finding": tomllib.loads((source.PACKAGE / "host/doctor/failures.toml").read_text()),
    }
    return (f"{kind} {name}" for kind, names in kinds.items() for name in names)


def resource_table() -> Iterator[str]:
    alone = [each.count for each in DIALECTS if not each.settings]
    rows, models = {(code(*alone), "All of it", ""): None}, []
    for dialect in (each for each in DIALECTS if each.settings):
        models += [dialect.kind] if dialect.kind else []
        count, memory, cores = (
            it.replace(dialect.kind or "CHIP", "CHIP") for it in _cells(dialect)
        )
        rows[count, memory, cores] = None
    yield from table(("Cards", "Memory on each", "Cores of each, in percent"), rows)
    yield from ("", f"CHIP is one of {code(*models)}.")


def _cells(dialect: Dialect) -> tuple[str, str, str]:
    unit = {1: "MiB", 1024: "GiB"}[dialect.memory_unit_mib]
    amounts = ((dialect.memory, unit), (dialect.memory_percent, "percent"))
    memory = ", or ".join(f"{code(name)} in {unit}" for name, unit in amounts if name)
    return code(dialect.count), memory, code(dialect.cores or "")
