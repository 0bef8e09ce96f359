"""Engines' files and sockets, beyond the one case of each kind."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from doctor.hosts import ASCEND_RUNTIME, CONFIG, NVIDIA_RUNTIME, kinds, text_of
from kubexpu.host.doctor.cluster import examine_cluster
from kubexpu.host.doctor.report import not_checked
from kubexpu.host.doctor.survey import Survey
from kubexpu.kube.checkups import CHECKUP


@pytest.mark.parametrize(
    ("sample", "model", "containerd", "driver", "expected"),
    [
        ("broken-cri-disabled.toml", "2080ti", "1.7.24", "cgroupfs", ["N31"]),
        ("unversioned-ascend-v1-shim.toml", "910c", "2.1.4", "cgroupfs", ["N34"]),
        ("v2-imports/config.toml", "2080ti", "1.6.20", "cgroupfs", ["N8"]),
        ("v2-nvidia-default.toml", "2080ti", "1.7.24", "systemd", []),
        ("v3-ascend-default.toml", "910c", "2.1.4", "systemd", []),
    ],
)
def test_outside_samples(make_host, shared, sample, model, containerd, driver, expected):
    host, samples = make_host(model).become_node(), shared / "samples/runtime-config"
    host.use_vendors_stack()
    for program in (NVIDIA_RUNTIME, ASCEND_RUNTIME):
        host.program(program)
    host.program("/usr/bin/containerd", f"echo containerd v{containerd}")
    host.write("/var/lib/kubelet/config.yaml", f"cgroupDriver: {driver}\n")
    host.write(CONFIG, (samples / f"containerd-{sample}").read_bytes())
    shutil.copytree(samples / "containerd-v2-imports/config.d", host / "/etc/containerd/config.d")
    report = host.examine()
    assert kinds(report) == expected, text_of(report)


def test_a_socket_that_serves_no_cri(make_host, monkeypatch):
    host = make_host("2080ti").become_node()
    (host / "/run/containerd").mkdir(parents=True)
    monkeypatch.chdir(host / "/run/containerd")
    with ThreadPoolExecutor(1) as threads:
        server = grpc.server(threads)
        server.add_insecure_port("unix:containerd.sock")
        server.start()
        try:
            report = host.examine()
        finally:
            server.stop(None).wait()
    assert kinds(report) == ["N31"]


@pytest.mark.parametrize(
    ("detail", "expected"), [("8 x Ascend910B3", ["not-offered"]), ("no NVIDIA or Ascend card", [])]
)
def test_an_agent_that_sees_cards_and_offers_none(detail, expected):
    checkup = f'{{"steps": [{{"name": "pci", "state": "ok", "detail": "{detail}"}}]}}'
    node = {"metadata": {"name": "a", "annotations": {CHECKUP: checkup}}}
    node["status"] = {"conditions": [{"type": "Ready", "status": "True"}]}
    report, _ = examine_cluster(Survey(nodes=[node]), not_checked("metrics", ""))
    assert kinds(report) == expected
