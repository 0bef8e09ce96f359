import os
import subprocess
import sys

import pytest
from cluster.harness import Sandbox

# A root without the right to make namespaces is as helpless here as any other user.
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def run_powerless(tmp_path, *arguments):
    return subprocess.run(
        [*POWERLESS, sys.executable, "-m", "kubexpu", *arguments],
        env=os.environ | {"KUBEXPU_SANDBOX": str(tmp_path / "sandbox")},
        capture_output=True,
        text=True,
    )


def test_up_says_what_is_missing(tmp_path):
    result = run_powerless(tmp_path, "sandbox", "up", "--nodes", "a100")
    assert result.returncode == 1
    assert ("right to make namespaces" if POWERLESS else "needs root") in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_demo_falls_back_to_slices_on_this_host_and_says_so(tmp_path):
    result = run_powerless(tmp_path, "demo")
    assert result.returncode == 0, result.stderr
    for text in (
        "No cluster was started",
        "`kubexpu run`",
        "MiB (207001)",
        "MiB (2)",
        "simulated",
    ):
        assert text in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--nodes", "h100"], "910b-box16"),
        (["--nodes", ","], "1 to 16 nodes"),
        (["--nodes", "a100", "--runtime", "rkt"], "choose from containerd"),
        (["--nodes", "a100", "--runtime", "containerd,containerd"], "one for each"),
        (["--nodes", "a100", "--kubernetes", "../latest"], "not a Kubernetes version"),
    ],
)
def test_wrong_use_names_the_choices(tmp_path, arguments, words):
    result = Sandbox(tmp_path / "sandbox").command("sandbox", "up", *arguments)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr


def test_kubectl_without_a_sandbox_says_how_to_start_one(tmp_path):
    result = Sandbox(tmp_path).command("sandbox", "kubectl", "--", "get", "nodes")
    assert (result.returncode, "sandbox up" in result.stderr) == (1, True)
