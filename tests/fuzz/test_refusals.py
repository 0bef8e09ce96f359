"""Inputs that are built to be dear, each read by a child that dies at its cap."""

import json
import re
import sys
from pathlib import Path

import pytest

from benchmarks._inputs.child import run_capped
from benchmarks._inputs.readers import (
    CLAIM,
    NODES_HEADER,
    NPU_SMI_HEADER,
    READERS,
    oci_config,
    stored_pod,
)

MEMORY_MIB, SECONDS = 768, 30
MIB = 2**20
ENDLESS = Path("/dev/zero")
READ = None
"""In place of a refusal: it is within the limits, and must be read."""


def doubling(entry):
    return "a0: &a0 {k: v}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {entry.replace('*', f'*a{n}')}\n" for n in range(40)
    )


def numbered(text, count):
    return "".join(text.replace("#", str(n)) for n in range(count))


def a_pod(name, containers):
    return json.dumps(
        {"kind": "Pod", "metadata": {"name": name}, "spec": {"containers": containers}}
    )


def misplaced(count):
    return {f"nvidia.com/mig-1g.{n}gb": 1 for n in range(1, count)}


def long_names():
    spec = {"containers": [{"name": "c", "resources": {"limits": {"nvidia.com/gpu": 1}}}]}
    return json.dumps({"kind": "K" * MIB, "k" * MIB: [spec] * 5000})


def claims(names):
    return json.dumps({"mounts": [{"source": f"/state/claims/{name}"} for name in names]})


QUICK = {
    "manifests: aliases": (lambda: doubling("[*, *]"), "over 500,000 values"),
    "kubelet: merges": (lambda: doubling("{<<: [*, *]}"), "over 500,000 values"),
    "containerd: a dotted key": (lambda: "a." * 400_000 + "a = 1", "line 1: .*over 32 levels"),
    "profile: size": (lambda: 4096 * MIB, "limit of 128 KiB"),
    "tool output: bars": (lambda: "|" * 4 * MIB, "over 300,000 lines and cells"),
    "list of driver files: size": (lambda: 4096 * MIB, "larger than 16 MiB"),
    "OCI spec: values": (lambda: '["claims"' + ",0" * 8_000_000 + "]", "more than 1000000 values"),
    "OCI spec: endless": (lambda: ENDLESS, "larger than 16 MiB"),
    "OCI spec: many claims": (lambda: claims(f"{n:032}" for n in range(65)), "more than 64 claims"),
    "OCI spec: one claim again and again": (lambda: claims([CLAIM] * 100_000), READ),
}
SLOW = {
    "pod: thousands of containers": (lambda: json.dumps(stored_pod("it", 30_000)), READ),
    "manifests: endless": (lambda: ENDLESS, "over 8 MiB"),
    "manifests: merges": (lambda: doubling("{<<: [*, *]}"), "over 500,000 values"),
    "manifests: aliases of a long text": (
        lambda: f"a: &a {'x' * 4 * MIB}\nb: [{'*a, ' * 400_000}]",
        "over 64,000,000 characters",
    ),
    "manifests: values": (lambda: "- 1\n" * 2_000_000, "over 500,000 values"),
    "manifests: JSON values": (lambda: '{"a":[' + "{}," * 2_700_000 + "1]}", "over 500,000 values"),
    "manifests: depth": (lambda: "[" * 8 * MIB, "over 100 deep"),
    "manifests: long names, often repeated": (long_names, READ),
    "manifests: many faults under long names": (
        lambda: a_pod("p" * MIB, [{"name": "c" * MIB, **misplaced(50_000)}]),
        "where nothing reads it",
    ),
    "snapshot: endless": (lambda: ENDLESS, "larger than a snapshot may be, 512 MiB"),
    "snapshot: depth": (lambda: '{"a":' * MIB, "over 100 deep"),
    "trace of pods: endless": (lambda: ENDLESS, "larger than 256 MiB"),
    "trace of nodes: one line": (lambda: "," * 100 * MIB, ":1: the header lacks"),
    "trace of nodes: one row": (
        lambda: NODES_HEADER + '"\n",' * 25 * MIB,
        ":2: the row has over 250,000",
    ),
    "trace of nodes: cards": (
        lambda: NODES_HEADER + numbered("n#,1,1,128,A\n", 100_000),
        "1,000,000 cards at most",
    ),
    "tool output: endless": (lambda: ENDLESS, "larger than 4 MiB"),
    "tool output: lines": (lambda: "x\n" * 2 * MIB, "over 300,000 lines and cells"),
    "tool output: words": (lambda: ("x " * 2000 + "\n") * 1000, "found no whole row"),
    "tool output: tabs": (lambda: "\t" * 4 * (MIB - 1) + "x", "found no whole row"),
    "tool output: accents": (lambda: "a" + "\u0301\u0316" * 1_000_000, "found no whole row"),
    "tool output: cells": (lambda: NPU_SMI_HEADER + "|1 1|2|a|3|\n" * 49_000, READ),
    "tool output: broken rows": (
        lambda: f"+{'-' * 4000}\n-+\n" + "|\nx\n" * 99_000,
        "found no whole row",
    ),
    "log: endless": (lambda: ENDLESS, "larger than 64 MiB"),
    "log: ligatures": (lambda: "\ufdfa" * 22_000_000, READ),
    "log: line ends": (lambda: "ab\r" * 22_000_000, READ),
    "log: first words": (lambda: "failed to error: " * 3_900_000, READ),
    "containerd: endless": (lambda: ENDLESS, "not a regular file|no such file|not a file"),
    "containerd: size": (lambda: 4096 * MIB, "larger than 1 MiB"),
    "containerd: a header": (lambda: f"[{'a.' * 400_000}a]", "over 32 levels"),
    "containerd: a number": (lambda: "version = " + "9" * 500_000, "thousands of digits"),
    "containerd: a pattern": (lambda: f'imports = ["absent{"/*" * 2000}"]', READ),
    "containerd: a path": (lambda: f'imports = ["{"/a" * 500_000}"]', "over 4096 characters"),
    "containerd: tables": (lambda: READERS["containerd"].sample(12_000), READ),
    "containerd: imports": (
        lambda: "imports = [" + numbered('"#.toml",', 50_000) + "]",
        "over 1000 files",
    ),
    "docker: depth": (lambda: '{"a":' * 900 + "1" + "}" * 900, "over 32 levels"),
    "docker: tables": (lambda: READERS["docker"].sample(30_000), READ),
    "kubeconfig: merges": (lambda: doubling("{<<: [*, *]}"), "kubeconfig in: .*500,000 values"),
    "kubeconfig: depth": (lambda: "[" * MIB, "over 100 deep"),
    "kubeconfig: endless": (lambda: ENDLESS, "over 8 MiB"),
    "kubelet: depth": (lambda: "[" * MIB, "over 100 deep"),
    "profile: depth": (lambda: "a = " + "[" * 100_000, "more than 16 deep"),
    "OCI spec: mounts": (lambda: oci_config(100_000), READ),
}


@pytest.mark.parametrize("case", [*QUICK, *(pytest.param(c, marks=pytest.mark.slow) for c in SLOW)])
def test_it_is_read_or_refused_within_the_caps(case, tmp_path):
    reader = READERS[case.partition(":")[0]]
    content, refusal = (QUICK | SLOW)[case]
    reader.prepare(tmp_path, content())
    outcome = run_capped(reader.command, tmp_path, MEMORY_MIB, SECONDS)
    (tmp_path / reader.file).unlink()

    said = outcome.errors[-2000:]
    assert outcome.status in ((1, 2) if refusal else (0,)), said
    assert "Traceback" not in said
    assert re.search(refusal or "", said), said


def test_imports_through_a_loop_of_links_are_refused(tmp_path):
    (tmp_path / "d").mkdir()
    for name in "abcd":
        (tmp_path / "d" / name).symlink_to(".")
    reader = READERS["containerd"]
    reader.prepare(tmp_path, f'imports = ["d{"/*" * 30}"]')
    assert "over 1000 files" in run_capped(reader.command, tmp_path, MEMORY_MIB, SECONDS).errors


def test_the_caps_bite(tmp_path):
    hungry = run_capped([sys.executable, "-IS", "-c", "bytearray(2**27)"], tmp_path, 64, SECONDS)
    assert "MemoryError" in hungry.errors
    assert run_capped(["sh", "-c", "while :; do :; done"], tmp_path, MEMORY_MIB, 1).status < 0
