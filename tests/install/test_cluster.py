"""The later steps of each install page, as they are written, with real Helm."""

import os
import shutil
import subprocess
import sysconfig

import pytest
from chart.releases import without_kubexpu
from cluster.harness import IMAGE

from install.pages import commands
from kubexpu.sandbox.helm import fetch_helm

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.mark.parametrize(
    ("vendor", "model", "summaries"),
    [
        ("nvidia", "a100", ["9 passed"]),
        ("ascend", "910c", ["6 passed, 3 not checked", "9 passed"]),
    ],
)
def test_helm_installs_it_and_verify_passes(tmp_path, image, vendor, model, summaries):
    steps, home = commands(vendor), tmp_path / "home"
    programs = (sysconfig.get_path("scripts"), str(fetch_helm().parent), os.defpath)

    def run(line):
        # The sandbox's image has the simulated CANN.
        command = ["bash", "-c", line.replace("YOUR-CANN-IMAGE", IMAGE)]
        environment = {"HOME": str(home), "PATH": os.pathsep.join(programs)}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        print(line, result.stdout, sep="\n")
        assert result.returncode == 0, result.stderr
        assert "the probe cannot run" not in result.stdout
        return result.stdout.splitlines()[-1]

    with without_kubexpu(tmp_path, [(model, "containerd")], [image]) as sandbox:
        (home / ".kube").mkdir(parents=True)
        shutil.copy(sandbox.layout.kubeconfig, home / ".kube/config")
        for line in steps[2]:
            run(line)
        assert [run(line) for line in steps[3]] == summaries
