"""A sandbox comes and goes without a trace on the host."""

import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from cluster.harness import GPU, Namespace, Sandbox, container, eventually, pod, require_sandbox

from benchmarks._browser import serving_command
from kubexpu.sandbox.node_root import KUBELET_TUNABLES

HOST_PATHS = (
    "/etc/cni",
    "/etc/containerd",
    "/run/containerd",
    "/run/netns",
    "/var/lib/kubelet",
    "/var/lib/kubexpu",
    "/opt/containerd",
    "/usr/local/dcmi",
    "/usr/bin/nvidia-smi",
    "/dev/nvidiactl",
    "/.simcard",
)


def host_state():
    return {
        "mounts": Path("/proc/self/mountinfo").read_text(),
        "links": socket.if_nameindex(),
        "cgroups": {
            directory
            for directory, _, _ in os.walk("/sys/fs/cgroup")
            if any(word in directory for word in ("kubexpu", "k8s.io", "kubepods"))
        },
        "settings": [
            path.read_text()
            for name in (*KUBELET_TUNABLES, "net/ipv4/ip_forward", "kernel/hostname")
            if (path := Path("/proc/sys", name)).exists()
        ],
        "paths": [path for path in HOST_PATHS if Path(path).exists()],
    }


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.fixture
def sandbox(tmp_path):
    require_sandbox()
    sandbox, before = Sandbox(tmp_path / "sandbox"), host_state()
    yield sandbox
    sandbox.command("sandbox", "down", check=True)
    assert host_state() == before
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_down_removes_a_sandbox_whose_first_process_was_killed(sandbox):
    before = host_state()
    sandbox.up("--nodes", "2080ti")
    space = Namespace(sandbox, "default")
    space.create(pod("p", container({GPU: 1}, "cardprobe nvidia info hold")))
    assert space.step("p")["devices"] == 1
    assert host_state() | {"cgroups": None} == before | {"cgroups": None}

    processes = sandbox.processes()
    parent = Path(f"/proc/{sandbox.pid_of('hub', 'etcd')}/stat").read_text().split()[3]
    assert int(parent) in processes
    os.kill(int(parent), signal.SIGKILL)
    assert sandbox.command("sandbox", "down").stdout == "The sandbox is removed.\n"
    assert not any(map(is_alive, processes))


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [("sandbox", "up", "--nodes", "910b"), ("demo",)])
def test_down_removes_what_a_killed_command_left_running(sandbox, arguments):
    started = Sandbox(sandbox.layout.for_demo().directory) if "demo" in arguments else sandbox
    environment = os.environ | {"KUBEXPU_SANDBOX": str(sandbox.layout.directory)}
    command = [sys.executable, "-m", "kubexpu", *arguments]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as first:
        eventually((started.layout.logs / "kube-apiserver.log").exists)
        assert "another kubexpu command is using" in sandbox.command(*arguments).stderr
        first.kill()
    processes = started.processes()
    assert processes
    assert json.loads(sandbox.command("sandbox", "down", "--json").stdout) == {"removed": True}
    assert not any(map(is_alive, processes))


def test_the_demo_shows_who_got_which_card(sandbox):
    result = sandbox.command("demo", "--json")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    rows = {row["workload"]: row for row in report["workloads"]}
    assert (report["simulated"], report["cluster"]) == (True, True)
    assert {name: (row["server"], len(row["chips"])) for name, row in rows.items()} == {
        "gpu-pod": ("a100", 1),
        "gpu-slice": ("a100", 1),
        "npu-test": ("310", 1),
        "npu-910c": ("910c", 2),
        "vnpu-half": ("910b", 1),
        "vnpu-memory": ("910b", 1),
        "vnpu-whole": ("910b", 2),
    }
    assert "Test PASSED" in rows["gpu-pod"]["seen"]
    assert "MiB (207001)" in rows["vnpu-half"]["seen"]
    assert rows["vnpu-half"]["chips"] == rows["vnpu-memory"]["chips"]


@pytest.mark.slow
def test_the_demo_stays_up_with_its_dashboard_until_interrupted(sandbox, monkeypatch):
    monkeypatch.setenv("KUBEXPU_SANDBOX", str(sandbox.layout.directory))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def shows_a_fault_and_use():
        with opener.open(f"{url}api/view") as response:
            sheet = json.load(response)
        totals = sheet["view"]["totals"]
        assert (sheet["simulated"], totals["nodes"], totals["faults"]) == (True, 4, 1)
        return totals["use"]["memory_mib"]["used"]

    before = host_state()["cgroups"]
    with serving_command("demo", "--dashboard") as (url, demo):
        eventually(shows_a_fault_and_use)
    assert demo.returncode == 0
    assert host_state()["cgroups"] == before


def test_a_directory_with_other_files_is_left_alone(tmp_path):
    require_sandbox()
    (tmp_path / "thesis.txt").write_text("mine")
    sandbox = Sandbox(tmp_path)
    result = sandbox.command("sandbox", "up", "--nodes", "a100")
    assert (result.returncode, "holds other files" in result.stderr) == (2, True)
    assert sandbox.command("sandbox", "down").stdout == "There is no sandbox.\n"
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
