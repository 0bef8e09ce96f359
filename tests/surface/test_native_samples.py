"""The limiter and the wrapper of today read what those of an earlier release ran with."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from kubexpu.agent.metrics.tallies import Tally, read_tally
from kubexpu.native import native_path
from kubexpu.sandbox import cards

LIMITER = Path(__file__).parents[2] / "native/limiter"
CLAIM = "199d264b36137a0d4e0f23e95c408688"


def test_the_agent_reads_an_earlier_limiters_totals(samples):
    tally = read_tally(str(samples / "slice/usage"), 0)
    assert tally == pytest.approx(Tally(1, 16.212807953, 7.127918898, 0))


def test_the_limiter_keeps_to_earlier_limits_and_goes_on_counting(samples, tmp_path):
    server, root, directory = cards.server("a100"), tmp_path / "root", samples / "slice"
    cards.install(server, root, tmp_path / "cards", seed="node-0", serial=0, plain=True)
    shutil.copy(directory / "turns", directory / "turns-0")
    environment = {
        "LD_PRELOAD": shutil.copy(native_path("libkubexpu.so"), directory),
        "LD_LIBRARY_PATH": ":".join(map(str, cards.library_dirs(server, root))),
    }
    steps = ["--device", "4", "info", "alloc", "9000"]
    command = [native_path("workload/cardprobe"), "nvidia", *steps]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    info = json.loads(result.stdout.splitlines()[0])
    # The sample's process has ended, so only the new one's context counts.
    assert (info["total_mib"], info["free_mib"]) == (8192, 8192 - 414), result.stderr
    assert read_tally(str(directory / "usage"), 0).refusals == 2


def test_the_limiter_reads_an_earlier_neighbours_terms_and_turns(samples, tmp_path):
    sources = [Path(__file__).with_name("read_slice.c"), LIMITER / "compute/board.c"]
    options = ["-D_GNU_SOURCE", f"-I{LIMITER}", "-ffunction-sections", "-Wl,--gc-sections"]
    subprocess.run(["cc", *options, *sources, "-o", tmp_path / "read"], check=True)
    assert subprocess.check_output([tmp_path / "read", samples / "slice"], text=True).split() == [
        *("cores=30", "capped=1", "high=0"),
        *("bell=700", "paid_until=1153148614520", "owner=14323595086368"),
        *("age=46882844221", "since=1153117155779"),
        *("busy_from=1153097063413", "busy_until=1153117077425"),
        *("away=1", "borrowing=1", "pace=0", "overdue=0"),
    ]


def test_the_wrapper_applies_all_of_an_earlier_spec(samples, tmp_path):
    (edits,) = (
        it["containerEdits"] for it in json.loads((samples / "cdi.json").read_text())["devices"]
    )
    (samples / "cdi.json").rename(samples / f"kubexpu-{CLAIM}.json")
    claim = {"destination": "/run/claim", "source": str(tmp_path / "claims" / CLAIM)}
    (config := tmp_path / "config.json").write_text(json.dumps({"mounts": [claim]}))
    environment = {
        **dict.fromkeys(("KUBEXPU_STATE_DIR", "KUBEXPU_SETTINGS_DIR"), tmp_path),
        "KUBEXPU_CDI_DIR": samples,
        "KUBEXPU_NEXT_RUNTIME": shutil.which("true"),
    }
    command = [native_path("kubexpu-runtime"), "create", "--bundle", tmp_path, "id"]
    subprocess.run(command, env=environment, check=True)

    edited = json.loads(config.read_text())
    assert edited["process"]["env"] == ["NVIDIA_VISIBLE_DEVICES=void", "ASCEND_VISIBLE_DEVICES="]
    assert [it["minor"] for it in edited["linux"]["devices"]] == [6, 255, 253, 252, 254]
    assert {it["destination"] for it in edited["mounts"]} == {
        "/run/claim",
        *(it["containerPath"] for it in edits["mounts"]),
    }
    hooks = edited["hooks"]["createContainer"]
    assert [it["args"] for it in hooks] == [it["args"] for it in edits["hooks"]]
