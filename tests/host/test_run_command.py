"""`kubexpu run` as a shell sees it."""

import os
import signal
import subprocess
import sys
import time

import pytest

SLICE = "--simulate a100 --memory 1Gi"


def test_streams_arguments_and_status_are_the_commands_own(runs):
    script = 'cat; echo "$@"; exit 42'
    result = runs.run(SLICE, "sh", "-c", script, "sh", "--cards", "a b", input="typed\n")
    assert (result.returncode, result.stdout) == (42, "typed\n--cards a b\n")
    assert "simulated" in result.stderr
    assert "1 GiB of" in result.stderr


def test_a_signal_reaches_the_command(runs):
    script = "trap 'exit 7' TERM; echo ready; read line"
    process = runs.start(SLICE, "sh", "-c", script)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 7


def test_the_command_inherits_nothing_from_python(runs):
    show = ["sh", "-c", "grep SigIgn /proc/self/status; echo ${LC_CTYPE-unset}"]
    bare = {"PATH": os.defpath}
    assert runs.run(SLICE, *show, env=bare).stdout == subprocess.check_output(
        show, env=bare, text=True
    )


@pytest.mark.parametrize(("command", "status"), [("no-such-program", 127), ("/dev/null", 126)])
def test_a_command_that_cannot_start_gets_the_shells_status(runs, command, status):
    result = runs.run(SLICE, command)
    assert result.returncode == status
    assert f"cannot run {command}" in result.stderr


def test_an_unset_variable_in_place_of_the_command_is_not_found(runs):
    result = runs.run(SLICE, "")
    assert result.returncode == 127
    assert result.stderr.endswith("cannot run a command whose name is empty\n")


@pytest.mark.slow
@pytest.mark.parametrize("caller", ["user", "no-namespaces"])
def test_the_state_may_have_a_name_that_is_not_unicode(runs, caller):
    runs.state = runs.state.with_name(os.fsdecode("状态".encode("gbk")))
    result = runs.run(SLICE, "nvidia-smi", caller=caller)
    assert result.returncode == 0, result.stderr
    assert "1024MiB" in result.stdout


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--simulate a100 --memory 16", 2, "write 16Gi"),
        ("--simulate h999", 2, "910b-box16"),
        ("--simulate 910b --memory 61Gi", 1, "needs 61 GiB on a chip; a chip here has 60 GiB"),
        ("--simulate 910c --cards 3", 1, "ask for 1, 2, 4"),
        ("--simulate 2080ti --cards 5", 1, "needs 5 chips"),
        ("--simulate a100 --vendor ascend", 1, "no ascend cards"),
    ],
)
def test_a_refusal_says_why_and_starts_nothing(runs, options, status, message):
    result = runs.run(options, "echo", "started")
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


@pytest.mark.parametrize("options", ["--simulate 910b", ""])
def test_a_state_belongs_to_the_model_that_made_it(runs, options):
    runs.run(SLICE, "true", check=True)
    result = runs.run(options, "true")
    assert result.returncode == 2
    assert "made for a simulated a100; use --simulate a100" in result.stderr


def test_a_run_inside_a_run_is_refused(runs):
    result = runs.run(SLICE, *runs.arguments(SLICE, ["true"]))
    assert result.returncode == 2
    assert "already inside" in result.stderr


def test_a_temporary_state_goes_with_a_killed_run(tmp_path):
    arguments = [sys.executable, "-m", "kubexpu", "run", *SLICE.split(), "sh", "-c", "echo; read x"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(arguments, env=os.environ | {"TMPDIR": tmp_path}, **pipes) as process:
        assert process.stdout.readline() == b"\n"
        (state,) = tmp_path.iterdir()
        process.kill()
    while state.exists():
        time.sleep(0.01)
