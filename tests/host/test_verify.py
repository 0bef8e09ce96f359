import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from host.conftest import CALLERS
from proofs.installs import Install
from simcard.rig import in_child

from kubexpu.host.verify.discovery import discover
from kubexpu.host.verify.report import anonymous
from kubexpu.model.chips import Chip
from kubexpu.native import native_path
from kubexpu.sandbox import cards

MEMORY_CHECKS = {
    "a slice shows its own size",
    "memory cap, one process",
    "memory cap, two processes",
    "memory cap, cleared environment",
}
SHARE_CHECKS = {"compute share, alone", "compute share, contended"}

# Gives each process a copy of the slice, so each has the whole cap to itself.
PRIVATE_SLICES = """#!/bin/sh
[ -d /etc/kubexpu-slice ] || exec {probe} "$@"
copy=$(mktemp -d) && cp /etc/kubexpu-slice/l* "$copy" && : >"$copy/usage"
exec unshare --map-root-user --mount sh -c \
    'mount --bind "$0" /etc/kubexpu-slice && exec "$@"' "$copy" {probe} "$@"
"""
# Takes the share out of the slice's limits, and leaves its memory.
WITHOUT_SHARES = """#!/bin/sh
sed -i 's/core_percent=[0-9]*/core_percent=0/' /etc/kubexpu-slice/limits 2>/dev/null
exec {probe} "$@"
"""


class Host:
    """An install of its own, whose native files can be replaced."""

    def __init__(self, directory):
        install = Install(directory / "install")
        install.copy_native()
        self.native = install.native
        self.command = [install.python, "-m", "kubexpu", "verify", "--local"]
        self.temporary = directory / "tmp"
        self.temporary.mkdir()
        self.environment = os.environ | {"TMPDIR": str(self.temporary)}

    def replace(self, name, text):
        (self.native / name).write_text(text)

    def verify(self, model, *, seconds=1, caller=()):
        options = ["--simulate", model, "--seconds", str(seconds), "--json"]
        command = [*caller, *self.command, *options]
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert result.stdout, result.stderr
        return result.returncode, json.loads(result.stdout)


@pytest.fixture
def host(tmp_path, runs):  # `runs` skips where there are no namespaces.
    return Host(tmp_path)


def with_verdict(verdict, report):
    return {
        check["name"]: check["detail"] for check in report["checks"] if check["verdict"] == verdict
    }


@pytest.mark.parametrize("model", ["910b", pytest.param("a100", marks=pytest.mark.slow)])
def test_it_passes_on_simulated_cards(host, model):
    status, report = host.verify(model, seconds=3)
    assert (status, report["cards"], report["model"]) == (0, "simulated", model), report
    assert with_verdict("passed", report).keys() == {check["name"] for check in report["checks"]}
    assert with_verdict("passed", report).keys() > MEMORY_CHECKS | SHARE_CHECKS
    assert not re.search(rf"GPU-|{host.temporary}|\b{socket.gethostname()}\b", json.dumps(report))


@pytest.mark.slow
def test_it_fails_when_only_the_shares_do_not_hold(host):
    host.replace(
        "workload/cardprobe", WITHOUT_SHARES.format(probe=native_path("workload/cardprobe"))
    )
    status, report = host.verify("910b")
    assert (status, with_verdict("failed", report).keys()) == (1, SHARE_CHECKS)


def test_it_fails_when_the_limiter_holds_nothing(host):
    empty_library = ["cc", "-shared", "-xc", "/dev/null", "-o", host.native / "libkubexpu.so"]
    subprocess.run(empty_library, check=True)
    status, report = host.verify("a100")
    failures = with_verdict("failed", report)
    assert (status, report["failed"]) == (1, True)
    assert failures.keys() == MEMORY_CHECKS | SHARE_CHECKS
    assert "got 4224 MiB, and no refusal" in failures["memory cap, one process"]


@pytest.mark.slow
def test_it_fails_when_the_cap_is_for_each_process(host):
    host.replace(
        "workload/cardprobe", PRIVATE_SLICES.format(probe=native_path("workload/cardprobe"))
    )
    status, report = host.verify("a100")
    assert status == 1
    assert with_verdict("failed", report).keys() & MEMORY_CHECKS == {"memory cap, two processes"}


def test_what_cannot_be_run_is_not_checked_and_says_why(host):
    host.replace("simcard/libopapi.so", "not a library")
    status, report = host.verify("910b", caller=CALLERS["no-namespaces"])
    skipped = with_verdict("not checked", report)
    assert (status, with_verdict("failed", report)) == (0, {})
    assert "no mount namespace" in skipped.pop("memory cap, cleared environment")
    assert "libopapi.so" in skipped.pop("throughput of a whole card")
    assert skipped.keys() == SHARE_CHECKS


def test_a_host_without_cann_fails_with_advice(host):
    host.replace("simcard/libascendcl.so", "not a library")
    status, report = host.verify("910b")
    assert status == 1
    assert with_verdict("failed", report) == {
        "a whole card opens": "libascendcl.so does not load; install CANN and source its set_env.sh"
    }
    assert with_verdict("passed", report).keys() == {"discovery"}


def test_the_report_for_people_says_what_it_ran_on(host):
    host.replace("simcard/libcuda.so.1", "not a library")
    result = subprocess.run([*host.command, "--simulate", "v100"], capture_output=True, text=True)
    headline, *lines = result.stdout.splitlines()
    assert "on simulated cards (v100); nothing ran on real hardware" in headline
    assert {"NVIDIA driver:  550.107.02", "FAILED       nvidia: a whole card opens"} < set(lines)
    assert (result.returncode, lines[-1]) == (1, "1 passed, 1 failed, 7 not checked")
    assert "Checking nvidia: discovery" in result.stderr


@pytest.mark.parametrize(
    ("model", "complaint"),
    [("a100", "GPU 2 is left out"), ("910b", "is left out"), (None, "found no NVIDIA or Ascend")],
)
def test_a_lost_card_or_none_at_all_fails_discovery(tmp_path, model, complaint):
    root, state = tmp_path / "root", tmp_path / "state"
    if model:
        cards.install(cards.server(model), root, state, seed="verify", plain=True)
        cards.inject_fault(state, 2, "lost")
    # In a child, since a vendor's library never leaves the process that loads it.
    problems = in_child(lambda: discover(root)[1])
    assert [(each.verdict, complaint in each.detail) for each in problems] == [("failed", True)]


def test_a_workload_that_dies_is_a_failure_with_its_last_words(host):
    host.replace(
        "workload/cardprobe", f"#!/bin/sh\necho no luck on {socket.gethostname()} >&2\nexit 3\n"
    )
    _, report = host.verify("a100")
    assert with_verdict("failed", report) == {
        "a whole card opens": "the workload ended early with status 3: no luck on <host>"
    }


@pytest.mark.parametrize(
    "stop", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_an_interruption_leaves_nothing(host, stop):
    def tenants():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if os.fsencode(host.temporary) in (process / "environ").read_bytes():
                    found.append((process / "comm").read_text().strip())
            except OSError:
                continue
        return found

    command = [*host.command, "--simulate", "a100", "--seconds", "200"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=host.environment, text=True, **pipes) as process:
        assert any("throughput" in line for line in process.stderr)
        while "cardprobe" not in tenants():
            time.sleep(0.05)
        process.send_signal(stop)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output) == (130, "")
    assert "Traceback" not in errors
    assert "cardprobe" not in tenants()
    deadline = time.monotonic() + 60
    while tenants() or any(host.temporary.iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--simulate 910b", "--simulate goes with --local"),
        ("--local node-0", "--local checks this host"),
        ("node-0 --selector a=b", "either by name or with --selector"),
        ("--namespace a/b", "not the name of a namespace"),
        ("--timeout 0", "--timeout"),
        ("--local --simulate h100", "h100"),
        ("--local --seconds 0", "--seconds"),
    ],
)
def test_wrong_use(options, cause):
    command = [sys.executable, "-m", "kubexpu", "verify", *options.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_messages_lose_the_names_of_the_host_the_home_and_the_cards(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu")
    monkeypatch.setenv("HOME", "/home/ada")
    chip = Chip(id="GPU-5d1c", index=3, uuid="GPU-5d1c", model="A100", memory_mib=1)
    message = "GPU-5d1c is busy, as are all gpus; see /home/ada/run/gpu/lock"
    assert anonymous(message, [chip]) == "<card 3> is busy, as are all gpus; see ~/run/<host>/lock"
