"""Each figure on the page of limits is the code's."""

import importlib
import inspect
import re
from pathlib import Path

from aiohttp.web import RequestHandler

ROOT = Path(__file__).parents[2]
KIB, MIB = 2**10, 2**20


def python(module, *names):
    return [getattr(importlib.import_module(f"kubexpu.{module}"), name) for name in names]


def c(file, *names):
    source = (ROOT / "native" / file).read_text()
    found = (re.search(rf"\b{name} (?:= |\()?(\d+)( \* 1024)?", source) for name in names)
    return [int(each[1]) * (KIB if each[2] else 1) for each in found]


def times(unit, figures):
    return [unit * each for each in figures]


def in_the_code():
    engines_file = python("host.engines.documents", "MAX_BYTES")
    return {
        "Manifest": times(MIB, python("kube.documents", "MAX_MIB"))
        + python("kube.strict_yaml", "MAX_DEPTH", "MAX_VALUES", "MAX_CHARACTERS")
        + python("model.dialects.problems", "LONGEST_NAME"),
        "Snapshot": python("kube.snapshot", "LARGEST_FILE_BYTES"),
        "Trace": python("replay.table", "MOST_BYTES", "LONGEST_ROW")
        + python("replay.trace", "MOST_NODES", "MOST_CARDS", "MOST_CARDS_IN_ALL"),
        "Tool output": times(MIB, python("host.inspect.capture", "MOST_MIB"))
        + python("host.inspect.lines", "MOST_PARTS")
        + python("host.inspect.matrix", "MOST_CHIPS")
        + python("host.inspect.lines", "LONGEST_LINE"),
        "Log": times(MIB, python("host.doctor.logs", "MOST_MIB")),
        "Profile or fault table": times(KIB, python("vendors.profile_file", "MAX_KIB"))
        + python("vendors.toml_lines", "MAX_DEPTH", "MAX_WORD")
        + python("vendors.profiles", "_MOST_TEMPLATES")
        + python("vendors.patterns", "MOST_CPU_SECONDS"),
        "An engine's configuration": engines_file
        + python("host.engines.documents", "MAX_DEPTH", "LONGEST_PATH")
        + python("host.engines.containerd", "MOST_IMPORTS")
        + python("host.setup.runtime.editing", "MOST_EDITED_TABLES"),
        "Kubelet's configuration": engines_file,
        "List of driver files": python("vendors.hostfiles", "LARGEST_TEXT_BYTES"),
        "Kubelet's checkpoint": python("inputs", "LARGEST_STATE_BYTES"),
        "OCI or CDI spec": times(MIB, c("runtime/files.h", "MAX_FILE_MIB"))
        + c("runtime/json.h", "JSON_MAX_DEPTH", "JSON_MAX_VALUES")
        + c("runtime/claims.c", "MAX_CLAIMS"),
        "An image's `ld.so.preload`": times(KIB, c("runtime/preload.c", "MAX_LIST_KIB")),
        "Limits file": c("limiter/core/slice.c", "MAX_FILE_BYTES")
        + c("limiter/core/slice.h", "MAX_CARDS"),
        "A chip's boards": c("limiter/compute/board.h", "MAX_NOTICES")
        + c("limiter/compute/neighbours.h", "MAX_RIVALS")
        + c("limiter/compute/turns.c", "LONGEST_WAIT"),
        "Quantity": python("model.quantity", "_MAX_LENGTH"),
        "A pod's request": python("model.dialects.reading", "MOST_CARD_CONTAINERS")
        + python("model.dialects.filters", "MOST_MODELS", "MOST_UUIDS"),
        "A pod's [constraints]": python(
            "kube.constraints", "MOST_TERMS", "MOST_POD_TERMS", "MOST_SELECTOR_VALUES"
        ),
        "Gang": python("kube.gangs", "MOST_MEMBERS") + python("model.recovery", "MOST_RETRIES"),
        "Queue": python("placement.queue_tree", "DEEPEST"),
        "Node report": python("kube.nodes", "MOST_CHIPS", "MOST_PARTITIONS"),
        "Checkup": python("kube.checkups", "MOST_BYTES"),
        "Rank table": python("kube.rank_tables", "CONFIG_MAP_BYTES", "LARGEST_TABLE_BYTES"),
        "Admission review": [*python("scheduler.webhook", "LARGEST_REVIEW_BYTES"), 413],
        "A request for metrics": [
            inspect.signature(RequestHandler).parameters["max_line_size"].default
        ],
        "An agent's readings": python("overview.agents", "LARGEST_ANSWER_BYTES")
        + python("model.readings", "MOST_BYTES", "LARGEST_RATIO", "MOST_POINTS"),
        "An exporter's page": python("host.doctor.metrics.sources", "READ_BYTES"),
        "An answer of Prometheus": python("host.doctor.metrics.servers", "LARGEST_ANSWER_BYTES"),
    }


def on_the_page():
    text = (ROOT / "docs/reference/limits.md").read_text()
    for name, limit in re.findall(r"^\| ([^,(|]*[^ ,(|]).*\|([^|]*)\|$", text, re.MULTILINE):
        if figures := re.findall(r"(\d[\d,]*)(?: ([KMP]iB))?", limit):
            units = {"": 1, "KiB": KIB, "MiB": MIB, "PiB": 2**50}
            yield name, [int(number.replace(",", "")) * units[unit] for number, unit in figures]


def test_the_page_states_the_codes_limits():
    assert dict(on_the_page()) == in_the_code()
