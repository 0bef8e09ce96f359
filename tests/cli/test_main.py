"""What holds for every command: its name, its exit status, and how it ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kubexpu.cli.ending import ending_cleanly
from kubexpu.cli.main import main
from kubexpu.errors import KubexpuError

KUBEXPU = Path(sys.executable).with_name("kubexpu")
ALL_NEAR = "\tGPU0\tGPU1\tCPU Affinity\nGPU0\t X \tNV12\t0-7\nGPU1\tNV12\t X \t0-7\n"


@pytest.fixture(autouse=True)
def _a_new_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBEXPU_SANDBOX", str(tmp_path / "sandbox"))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBEXPU_DEBUG", "PYTHONUNBUFFERED"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def typed(monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", line.split())
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("chek", 2, "No such command 'chek'. Did you mean 'check'?"),
        ("cordon node-0", 2, "Missing argument 'CHIP'"),
        ("top --by x", 2, "Invalid value for '--by': 'x' is not one of"),
        ("check nowhere", 2, "nowhere: No such file"),
        ("inspect nowhere", 2, "nowhere: No such file"),
        ("doctor --log nowhere", 2, "nowhere: No such file"),
        ("simulate --nodes nowhere --pods nowhere", 2, "nowhere: No such file"),
        ("explain a --snapshot nowhere", 2, "nowhere: there is no such file"),
        ("top --kubeconfig nowhere", 2, "nowhere: there is no such file"),
        ("doctor --kubeconfig other metrics", 2, "put the options after `metrics`"),
        ("top", 1, "there is no cluster to ask"),
        ("sandbox kubectl -h", 1, "no sandbox is up"),
    ],
)
def test_wrong_use_is_2_and_a_refusal_is_1(typed, line, status, words):
    code, out, err = typed(f"kubexpu {line}")
    assert (code, out) == (status, "")
    assert words in err


def test_under_kubectl_it_goes_by_that_name(typed):
    _, out, _ = typed("/usr/bin/kubectl-xpu cordon -h")
    assert out.startswith("Usage: kubectl xpu cordon [OPTIONS] NODE CHIP\n")
    assert out.endswith('\n  kubectl xpu cordon node-0 3 --reason "fan rattles"\n')
    assert "Try 'kubectl xpu cordon" in typed("kubectl-xpu cordon")[2]


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (ExceptionGroup("", [KubexpuError("no room")]), 1, "kubexpu: no room\n"),
        (PermissionError(13, "Permission denied", "a"), 1, "kubexpu: a: Permission denied\n"),
        (KubexpuError("no pod \x1b[2J"), 1, "kubexpu: no pod \\x1b[2J\n"),
        (KeyError("a"), 1, "kubexpu: internal error: KeyError('a'); set KUBEXPU_DEBUG=1 for"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_no_error_shows_a_traceback(capsys, error, status, said):
    with pytest.raises(SystemExit) as ending, ending_cleanly():
        raise error
    assert ending.value.code == status
    assert capsys.readouterr().err.startswith(said)


def test_a_closed_pipe_ends_it_quietly_and_a_full_disk_with_one_line():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as closed, Path("/dev/full").open("w") as full:  # noqa: PTH123
        for output, said in ((closed, ""), (full, "kubexpu: No space left on device\n")):
            command = [KUBEXPU, "--version"]
            result = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
            assert (result.returncode, result.stderr) == (1, said)


def test_an_encoding_without_the_drawings_characters_is_no_failure(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [KUBEXPU, "inspect", "-"]
    result = subprocess.run(command, input=ALL_NEAR, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "GPU1" in result.stdout


def test_ctrl_c_ends_it_quietly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with (
        subprocess.Popen([KUBEXPU, "inspect", pipe], stderr=subprocess.PIPE) as process,
        pipe.open("w"),  # Returns once the command reads it.
    ):
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_chart_names_a_chart(typed):
    status, out, _ = typed("kubexpu chart")
    assert status == 0
    assert "name: kubexpu" in Path(out.strip(), "Chart.yaml").read_text()
