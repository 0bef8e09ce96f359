"""What a command can reach, for each kind of caller."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from kubexpu.native import native_path
from kubexpu.sandbox import cards

OUT_OF_MEMORY = {"ascend": 207001, "nvidia": 2}
SERVERS = [("910b", "ascend"), ("a100", "nvidia")]


def probe(vendor, steps):
    return [native_path("workload/cardprobe"), vendor, *steps.split()]


def reports(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("caller", ["root", "user"])
@pytest.mark.parametrize(("model", "vendor"), SERVERS)
def test_the_cap_and_the_one_card_hold_with_no_environment(runs, caller, model, vendor):
    command = ["env", "-i", *probe(vendor, "info alloc 6144 alloc 3072")]
    result = runs.run(f"--simulate {model} --memory 8Gi", *command, caller=caller)
    info, within, beyond = reports(result)
    assert (info["devices"], info["total_mib"]) == (1, 8192)
    assert (within["code"], beyond["code"]) == (0, OUT_OF_MEMORY[vendor])
    assert "escapes" not in result.stderr


@pytest.mark.parametrize(("model", "vendor"), SERVERS)
def test_with_no_namespace_the_environment_holds_the_grant_and_we_say_so(runs, model, vendor):
    runs.hold(f"--simulate {model} --cards 3")
    command = probe(vendor, "info alloc 6144 alloc 3072")
    result = runs.run(f"--simulate {model} --memory 8Gi", *command, caller="no-namespaces")
    info, within, beyond = reports(result)
    assert (info["devices"], info["total_mib"]) == (1, 8192)
    assert (within["code"], beyond["code"]) == (0, OUT_OF_MEMORY[vendor])
    assert "clears its environment escapes" in result.stderr


@pytest.mark.parametrize("caller", ["root", "user"])
def test_two_slices_of_one_ascend_chip_both_get_their_memory(runs, caller):
    options = "--simulate 910c --memory 8Gi"
    first = runs.start(options, *probe("ascend", "alloc 7168 hold"), caller=caller)
    assert json.loads(first.stdout.readline())["code"] == 0
    second = runs.run(options, *probe("ascend", "alloc 7168"), caller=caller)
    assert "index 0" in second.stderr
    assert reports(second)[0]["code"] == 0


@pytest.mark.parametrize(("model", "vendor"), SERVERS)
def test_a_lost_chip_is_passed_over_and_hidden(runs, model, vendor):
    runs.run(f"--simulate {model}", "true", check=True)
    cards.inject_fault(runs.state / "cards", 0, "lost")
    result = runs.run(f"--simulate {model}", *probe(vendor, "info alloc 1024"))
    info, allocation = reports(result)
    assert (info["devices"], allocation["code"]) == (1, 0)
    assert "index 1" in result.stderr


def test_whole_cards_have_no_cap_and_ignore_the_callers_choice_of_card(runs):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "7"}
    command = probe("nvidia", "info alloc 71680")
    info, allocation = reports(runs.run("--simulate a100 --cards 2", *command, env=environment))
    assert (info["devices"], allocation["code"]) == (2, 0)


@pytest.mark.parametrize(
    ("model", "tool", "mark"),
    [("910b", "npu-smi info", "910B"), ("a100", "nvidia-smi -L", "GPU-")],
)
def test_the_vendors_tool_is_on_the_path_and_lists_only_the_grant(runs, model, tool, mark):
    result = runs.run(f"--simulate {model} --cards 2", *tool.split(), caller="user")
    assert result.stdout.count(mark) == 2


@pytest.mark.parametrize(("caller", "user"), [("root", "0"), ("user", "1234")])
def test_the_command_keeps_its_user_and_the_hosts_etc(runs, caller, user):
    show = "cat /etc/passwd /etc/os-release /etc/hosts; ls -A /etc/ld.so.conf.d"
    before = {entry.name for entry in Path("/etc").iterdir()}
    script = f"id -u; {show}; ls -A /etc >&2"
    result = runs.run("--simulate a100 --memory 1Gi", "sh", "-c", script, caller=caller)
    assert result.stdout == f"{user}\n" + subprocess.check_output(show, shell=True, text=True)
    assert before <= set(result.stderr.splitlines())
    assert before == {entry.name for entry in Path("/etc").iterdir()}


def on_a_host_of_our_own(script, arguments):
    """Runs a script that may mount, where mounts are shared as they are under systemd."""
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    script = f"mount --make-rshared /; {script}"
    return subprocess.run([*prefix, script, "sh", *arguments], capture_output=True, text=True)


def test_no_mount_spreads_to_the_host(runs):
    arguments = runs.arguments("--simulate 910b --memory 1Gi", ["true"])
    script = 'cat /proc/self/mountinfo; "$@"; echo then; cat /proc/self/mountinfo'
    before, after = on_a_host_of_our_own(script, arguments).stdout.split("then\n")
    assert before == after


def test_the_hosts_own_preloads_and_mounts_in_etc_are_kept(runs):
    script = """
        mount -t tmpfs etc /etc
        echo libm.so.6 >/etc/ld.so.preload
        mkdir /etc/site; mount -t tmpfs site /etc/site; echo mounted >/etc/site/note
        "$@"
        cat /etc/ld.so.preload /etc/site/note
    """
    inside = "cat /etc/ld.so.preload; echo written >>/etc/site/note"
    arguments = runs.arguments("--simulate a100 --memory 1Gi", ["sh", "-c", inside])
    assert on_a_host_of_our_own(script, arguments).stdout.split() == [
        *("/etc/kubexpu-slice/libkubexpu.so", "libm.so.6"),
        *("libm.so.6", "mounted", "written"),
    ]


def test_a_command_is_not_started_when_the_limiter_cannot_load(runs):
    bookings = runs.state / "bookings"
    bookings.mkdir(parents=True)
    arguments = runs.arguments("--simulate a100 --memory 1Gi", ["echo", "started"])
    result = on_a_host_of_our_own(f'mount -t tmpfs -o noexec x {bookings}; "$@"', arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert "limiter does not load" in result.stderr
