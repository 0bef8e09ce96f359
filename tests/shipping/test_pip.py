"""Plain pip installs each form of the package into a new environment, away from the checkout."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from cluster.harness import require_sandbox

from kubexpu.sandbox.layout import DEFAULT_KUBERNETES
from kubexpu.sandbox.programs import fetch_programs
from release.project import REPOSITORY, TOOLS, VERSION
from shipping.roots import copy_checkout, require, succeed

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def as_wheel(checkout, directory):
    succeed(TOOLS / "uv", "build", "--wheel", "--out-dir", directory, checkout)
    return next(directory.glob("*.whl"))


def as_source_archive(checkout, directory):
    succeed(TOOLS / "uv", "build", "--sdist", "--out-dir", directory, checkout)
    return next(directory.glob("*.tar.gz"))


def as_git_url(checkout, directory):
    require("git")
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        succeed(*git, *step)
    succeed("git", "clone", "--bare", checkout, directory / "kubexpu.git")
    return f"git+file://{directory}/kubexpu.git"


class Install:
    def __init__(self, directory):
        self.directory = directory
        kubectl_dir = fetch_programs(DEFAULT_KUBERNETES, print).directories[0]
        self.variables = os.environ | {
            "PATH": f"{directory}/env/bin:{kubectl_dir}:/usr/bin:/bin",
            "KUBECONFIG": str(directory / "no-cluster"),
            "KUBEXPU_SANDBOX": str(directory / "sandbox"),
        }
        self.variables.pop("PYTHONPATH", None)

    def run(self, script, **options):
        return succeed("sh", "-ec", script, cwd=self.directory, env=self.variables, **options)


@pytest.fixture(scope="module", params=[as_wheel, as_source_archive, as_git_url])
def install(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pip")
    source = request.param(copy_checkout(directory / "checkout"), directory)
    shutil.rmtree(directory / "checkout")
    succeed(sys.executable, "-m", "venv", directory / "env")
    (install := Install(directory)).run(f"pip install --quiet {source}")
    return install


def test_both_names_answer(install):
    assert install.run("kubexpu --version") == f"kubexpu {VERSION}\n"
    assert install.run("kubectl xpu --version") == f"kubexpu {VERSION}\n"


def test_every_file_of_the_package_and_the_chart_is_inside(install):
    def files(directory):
        found = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path.relative_to(directory) for path in found}

    chart = Path(install.run("kubexpu chart").strip())
    assert chart.is_relative_to(install.directory / "env")
    assert files(chart) == files(REPOSITORY / "charts/kubexpu")
    assert files(chart.parents[1]) >= files(REPOSITORY / "src/kubexpu")


def test_a_simulated_slice(install):
    assert "8192" in install.run("kubexpu run --simulate 910b --memory 8Gi -- npu-smi info")


def test_doctor(install):
    log = "Failed to initialize NVML: Driver/library version mismatch"
    assert "reboot" in install.run(f"echo '{log}' | kubexpu doctor --log -", status=1).lower()
    install.run("kubexpu run --simulate a100 --state server -- true")
    assert json.loads(install.run("kubexpu doctor --host-root server/root --json || [ $? = 1 ]"))


def test_the_demo(install):
    require_sandbox()
    assert "were real" in install.run("kubexpu demo")
