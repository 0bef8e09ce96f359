"""Tab, pressed in real shells."""

import os
import pty
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kubexpu.sandbox.layout import DEFAULT_KUBERNETES
from kubexpu.sandbox.programs import fetch_programs

TABS = {
    "kubexpu unc\t": "uncordon",
    "kubexpu sandbox up --nodes a100,v\t": "--nodes a100,v100",
    "kubexpu check my-man\t": "my-manifest.yaml",
}
MORE_TABS = {
    "kubexpu setup runtime --dr\t": "--dry-run",
    "kubexpu run --simulate 20\t": "2080ti",
    "kubexpu run --policy el\t": "elastic",
    "kubexpu monitoring da\t": "dashboard",
    "kubexpu sandbox up --runtime do\t": "docker",
    "kubexpu sandbox fault node-0 3 cl\t": "clear",
    "kubexpu agent --metrics-names dcgm,h\t": "dcgm,hami",
}
START = {"bash": ["--noprofile", "-i"], "zsh": ["-d", "-i"], "fish": ["-i"]}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "my-manifest.yaml").touch()
    (tmp_path / "kubeconfig").touch()
    return {
        "HOME": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
        "TERM": "xterm",
    }


def run(shell, line, home):
    # With a second command, the shell stays as the first one's parent.
    command = [shell, "-c", f"{line} && true"]
    return subprocess.run(
        command, env=home, cwd=home["HOME"], capture_output=True, check=True
    ).stdout


def press(shell, tabs, home, first=""):
    """Types each line into a terminal, and returns what Tab has made of it. None of them is run."""
    keyboard, terminal = pty.openpty()
    done = Path(home["HOME"], "lines")
    # Ctrl-A and Ctrl-E put `echo` around the line.
    keys = "".join(f"{line}\x01echo \x05 >>{done}\n" for line in tabs)
    with subprocess.Popen(
        ["setsid", "--ctty", "--wait", shell, *START[shell]],
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        env=home,
        cwd=home["HOME"],
    ) as process:
        os.close(terminal)
        os.write(keyboard, f"{first}\n{keys}exit\n".encode())
        screen = b""
        while select.select([keyboard], [], [], 60)[0]:
            try:
                screen += os.read(keyboard, 4096)
            except OSError:
                break
        process.kill()
    os.close(keyboard)
    assert done.exists(), screen
    return done.read_text().splitlines()


def assert_completed(lines, tabs):
    assert [line[-len(end) :] for line, end in zip(lines, tabs.values(), strict=True)] == [
        *tabs.values()
    ]


@pytest.mark.parametrize(
    ("shell", "tabs"),
    [
        ("bash", TABS),
        pytest.param("bash", MORE_TABS, marks=pytest.mark.slow),
        pytest.param("zsh", TABS, marks=pytest.mark.slow),
    ],
)
def test_once_installed_tab_completes_commands_options_values_and_files(shell, tabs, home):
    if not shutil.which(shell):
        pytest.skip(f"there is no {shell}")
    run(shell, "kubexpu --install-completion", home)
    # Zsh's first Tab only loads the script. Ctrl-A and Ctrl-K clear the line again.
    assert_completed(press(shell, tabs, home, "kubexpu z\t\x01\x0b" * (shell == "zsh")), tabs)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("fish"), reason="there is no fish")
def test_fish_is_offered_the_same(home):
    run("fish", "kubexpu --install-completion", home)
    for line, end in TABS.items():
        offered = run("fish", f"complete -C '{line.strip()}'", home).decode()
        assert [each.split("\t")[0] for each in offered.splitlines()] == [end.split()[-1]]


@pytest.mark.parametrize(
    ("words", "offered"),
    [(["sandbox", "f"], ["fault"]), (["run", "--vendor", ""], ["nvidia", "ascend"])],
)
def test_kubectls_helper_gives_a_candidate_on_each_line(words, offered, home):
    command = ["kubectl_complete-xpu", *words]
    assert subprocess.check_output(command, env=home, text=True).split() == offered


@pytest.mark.slow
def test_kubectls_own_completion_reaches_the_plugin(home):
    if not (library := Path("/usr/share/bash-completion/bash_completion")).exists():
        pytest.skip("there is no bash-completion")
    home["PATH"] = f"{fetch_programs(DEFAULT_KUBERNETES, print).directories[0]}:{home['PATH']}"
    tabs = {line.replace("kubexpu", "kubectl xpu"): end for line, end in TABS.items()}
    first = f"source {library}; source <(kubectl completion bash)"
    assert_completed(press("bash", tabs, home, first), tabs)
    assert run("bash", "kubectl xpu top --help", home).startswith(b"Usage: kubectl xpu top")
