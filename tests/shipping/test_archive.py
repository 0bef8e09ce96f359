"""The offline archive, in a root with glibc 2.17 and no Python, compiler or network."""

import json
import os

import pytest

from release.project import REPOSITORY, VERSION
from shipping.manual import commands
from shipping.roots import make_old_host, run_in

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

TOPOLOGY = "kubexpu run --simulate a100 --cards 2 -- nvidia-smi topo -m"
# The driver is installed elsewhere and copied, since the simulation never writes to a running root.
BECOME_NODE = """
kubexpu run --simulate 910b --state /server -- true
cp -a /server/root/usr /server/root/etc /server/root/sys /
mkdir /etc/containerd; echo 'version = 2' > /etc/containerd/config.toml
echo -e '#!/bin/sh\\necho containerd v1.7.24' > /usr/bin/containerd; chmod +x /usr/bin/containerd
"""
WITH_DEVICES = "cp -a /server/root/dev/* /dev"


@pytest.fixture(scope="module")
def host(archive, tmp_path_factory):
    root = make_old_host(tmp_path_factory.mktemp("host"))
    for file in archive.parent.iterdir():
        os.link(file, root / file.name)
    assert run_in(root, commands("On a node")).endswith(f": OK\nkubexpu {VERSION}\n")
    return root


def test_the_host_is_old_and_bare(host):
    assert "version 2.17" in run_in(host, "/lib64/libc.so.6")
    assert run_in(host, "which python python3 cc gcc", status=1) == ""
    assert run_in(host, "ip route") == ""


def test_it_holds_the_image_the_chart_and_the_licences(host, image):
    top = host / "opt/kubexpu"
    assert "bin/kubexpu: OK" in run_in(host, "cd /opt/kubexpu; sha256sum -c SHA256SUMS")
    assert (top / "image.tar").read_bytes() == image.read_bytes()
    for name in ("deploy/kubexpu.yaml", "charts/kubexpu/Chart.yaml"):
        assert (top / name).read_text() == (REPOSITORY / name).read_text()
    parts = [line.split()[0] for line in (top / "licenses/index.txt").read_text().splitlines()]
    assert {"debian/libc6", "debian/busybox", "python/numpy", "python/grpcio"} <= set(parts)
    for part in parts:
        text = (top / "licenses" / part).read_text().lower()
        assert "licen" in text or "copyright" in text, part


@pytest.mark.parametrize(("model", "tool"), [("910b", "npu-smi info"), ("a100", "nvidia-smi")])
def test_a_slice_limits_the_hosts_own_programs(host, model, tool):
    assert "8192" in run_in(host, f"kubexpu run --simulate {model} --memory 8Gi -- {tool}")


def test_a_command_inherits_nothing_of_the_archive(host):
    variables = run_in(host, "env -i A.B=c /usr/bin/kubexpu run --simulate 910b -- /bin/env")
    assert "A.B=c\n" in variables
    assert "/opt/kubexpu" not in variables


def test_inspect_reads_what_the_tool_printed(host):
    assert "GPU1" in run_in(host, f"{TOPOLOGY} > /tmp/topology; kubectl-xpu inspect /tmp/topology")


def test_another_pythons_settings_are_ignored(host):
    (host / "tmp/typer.py").write_text("raise SystemExit(3)")
    settings = "PYTHONPATH=/tmp PYTHONHOME=/usr LANG=zh_CN.UTF-8"
    assert run_in(host, f"cd /tmp; {settings} kubexpu --version") == f"kubexpu {VERSION}\n"


def test_it_runs_from_any_directory_but_says_which_it_cannot(host):
    def from_directory(name, **options):
        script = f"mv /opt/kubexpu '/{name}'; trap \"mv '/{name}' /opt/kubexpu\" EXIT; cd /tmp;"
        slice_ = "run --simulate 910b --memory 8Gi -- npu-smi info"
        return run_in(host, f"{script} '../{name}/bin/kubexpu' {slice_} 2>&1", **options)

    assert "8192" in from_directory("昇腾 tools")
    assert "one of : ; $ in it; rename it" in from_directory("a:b", status=1)


def test_the_sandbox_says_that_it_needs_another_install(host):
    script = "from kubexpu.sandbox.helm import fetch_helm; fetch_helm()"
    complaint = run_in(host, f"/opt/kubexpu/bin/python -c '{script}' 2>&1", status=1)
    assert "install kubexpu with pip" in complaint


@pytest.fixture(scope="module")
def node(host):
    run_in(host, BECOME_NODE)
    return host


def test_doctor_loads_the_hosts_driver(node):
    report = run_in(node, f"{WITH_DEVICES}; kubexpu doctor --local --json", status=1)
    steps = {step["name"]: step for step in json.loads(report)["reports"][0]["steps"]}
    assert steps["network"]["detail"] == "8 addresses, 8 links up"
    assert steps["libraries"]["state"] == "ok"
    assert "no HwHiAiUser" in str(steps["access"]["findings"])


def test_setup_has_plain_containers_call_the_archive(node):
    run_in(node, "kubexpu setup runtime --config /etc/containerd/config.toml")
    assert "kubexpu-runtime" in (node / "etc/containerd/config.toml").read_text()
    helper = "env -i /etc/kubexpu/plain-cards /tmp/spec ASCEND_VISIBLE_DEVICES=1"
    (device,) = json.loads(run_in(node, f"{WITH_DEVICES}; {helper}; cat /tmp/spec"))["devices"]
    assert "/dev/davinci_manager" in str(device["containerEdits"]["deviceNodes"])
