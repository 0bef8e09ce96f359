import json
import os
import subprocess
import sys
import tarfile

import msgspec
import pytest
from typer.testing import CliRunner

from doctor.hosts import (
    ASCEND,
    CONFIG,
    MODULES,
    NVIDIA_LIBRARIES,
    NVIDIA_RUNTIME,
    containerd_config,
    kinds,
    text_of,
)
from kubexpu.cli.main import app
from kubexpu.errors import UsageError
from kubexpu.host.doctor.checkup import bounded
from kubexpu.host.doctor.examination import examine_host
from kubexpu.host.doctor.failures import HOST_LAYERS, failures, found
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Step, judged
from kubexpu.host.scrubbing import scrub
from kubexpu.host.versions import disagreement, is_within
from kubexpu.sandbox import cards

SECRET = "s3cr3tPlanted"


def doctor(host, *options, wrapper=(), **environment):
    command = [sys.executable, "-m", "kubexpu", "doctor", "--host-root", host.directory, *options]
    return subprocess.run(
        [*wrapper, *command], capture_output=True, text=True, env=os.environ | environment
    )


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(name, marks=[] if name in ("a100", "910b", "310p") else [pytest.mark.slow])
        for name in cards.server_names()
    ],
)
def test_a_healthy_server_gives_no_finding(make_host, model):
    report = make_host(model).become_node().examine()
    assert [step.state for step in report.steps] == ["ok"] * 9 + ["not checked"] * 2, text_of(
        report
    )
    assert f"pci: {cards.server(model).chip_count} x " in text_of(report)


@pytest.mark.parametrize("model", ["a100", "910b"])
def test_nor_does_a_vendors_own_stack_or_a_driver_alone(make_host, model):
    assert kinds(make_host(model).examine()) == []
    host = make_host(model).become_node()
    host.use_vendors_stack()
    assert kinds(host.examine()) == []


def test_what_only_looks_wrong(make_host):
    host = make_host("910b").become_node()
    host.remove(f"{MODULES}/build")
    host.container("python", devices=["davinci0"], cgroup="/kubepods.slice/pod1")
    host.container("monitor", devices=["davinci0"], capabilities="1ffffffffff")
    host.environment["ASCEND_RT_VISIBLE_DEVICES"] = "0,7"
    for address, device in (("f1", "0x1822"), ("f2", "0xd802")):
        host.write(f"/sys/bus/pci/devices/0000:{address}:00.0/vendor", "0x19e5")
        host.write(f"/sys/bus/pci/devices/0000:{address}:00.0/device", device)
    host.link("/sys/bus/pci/devices/0000:f2:00.0/driver", "../../drivers/vfio-pci")
    report = host.examine()
    assert kinds(report) == []
    assert "without headers" in text_of(report)


def test_cards_that_are_all_lent_to_virtual_machines(make_host):
    host = make_host("2080ti")
    host.unload()
    host.remove(f"{NVIDIA_LIBRARIES}/libnvidia-ml.so.1")
    host.write(f"{NVIDIA_LIBRARIES}/libnvidia-ml.so.1", "")
    for card in (host / "/sys/bus/pci/devices").iterdir():
        (card / "driver").symlink_to("../../drivers/vfio-pci")
    assert kinds(host.examine()) == []


def test_the_containerd_of_a_docker_that_is_stopped_needs_no_cri(root):
    root.write(CONFIG, 'disabled_plugins = ["cri"]')
    root.write("/usr/bin/dockerd", "")
    root.process("containerd")
    assert kinds(examine_host(Node(root.host))) == []


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.write_text("my log")])
def test_a_bundle_replaces_only_a_bundle(root, tmp_path, make):
    def save(path):
        options = ["--host-root", str(root.directory), "--bundle", str(path)]
        return CliRunner().invoke(app, ["doctor", *options], catch_exceptions=False)

    assert [save(tmp_path / "again.tar.gz").exit_code for _ in range(2)] == [0, 0]
    make(tmp_path / "other")
    with pytest.raises(UsageError, match="is no support bundle"):
        save(tmp_path / "other")


def test_gpu_operators_driver_root(make_host):
    host = make_host("2080ti").become_node()
    (host / "/run/nvidia/driver/usr").mkdir(parents=True)
    (host / "/usr/lib").rename(host / "/run/nvidia/driver/usr/lib")
    report = host.examine()
    assert kinds(report) == []
    assert f"nvidia driver {host.server.driver_version}" in text_of(report)


def test_a_new_kubelet_takes_its_cgroup_driver_from_containerd_2(make_host):
    host = make_host("2080ti").become_node()
    host.program("/usr/bin/containerd", "echo containerd v2.1.4")
    host.program("/usr/bin/kubelet", "echo Kubernetes v1.34.3")
    host.write("/var/lib/kubelet/config.yaml", "cgroupDriver: cgroupfs\n")
    assert kinds(host.examine()) == []


def test_the_first_broken_layer_is_named_and_nothing_changes(make_host):
    def files():
        paths = host.directory.rglob("*")
        return {path: (path.lstat().st_mtime_ns, path.lstat().st_mode) for path in paths}

    host = make_host("2080ti").become_node()
    host.use_vendors_stack()
    host.unload()
    before, result = files(), doctor(host, "--json")
    (report,) = json.loads(result.stdout)["reports"]
    assert (result.returncode, report["first_broken"]) == (1, "module")
    assert [f["kind"] for step in report["steps"] for f in step["findings"]] == ["N1", "N5"]
    assert files() == before


@pytest.mark.parametrize(
    ("model", "device", "kind"), [("910b", "davinci_manager", "N19"), ("2080ti", "nvidiactl", "N4")]
)
def test_a_user_who_may_not_open_the_device_is_not_told_to_reinstall(
    make_host, model, device, kind
):
    host = make_host(model)
    (host / f"/dev/{device}").chmod(0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]
    output = doctor(host, wrapper=as_a_user if os.geteuid() == 0 else ()).stdout
    assert output.startswith("this host: first broken: access")
    assert f"[{kind}]" in output


def test_what_an_agent_publishes_is_bounded():
    evidence = [f"password={SECRET} " * 100] * 1000
    steps = [judged(row.layer, found(kind, *evidence) * 20) for kind, row in failures().items()]
    steps = [step for step in steps if step.name in HOST_LAYERS]
    published = msgspec.json.encode(bounded(steps))
    assert len(published) <= 16 * 1024
    assert SECRET.encode() not in published
    assert len(msgspec.json.decode(published, type=list[Step])) == len(steps)


def test_a_hung_chip_does_not_hang_it(make_host):
    host = make_host("910b").become_node()
    cards.inject_fault(host.state, 1, "hang")
    assert "the ascend driver: it did not answer within 2 s" in text_of(host.examine(patience=2))


@pytest.mark.slow
def test_with_the_usual_patience_the_hung_chip_is_named(make_host):
    host = make_host("2080ti").become_node()
    cards.inject_fault(host.state, 1, "hang")
    assert "GPU 1 is left out: the driver did not answer" in text_of(host.examine())


@pytest.mark.slow
def test_nor_does_a_hung_tool(make_host):
    host = make_host("910b").become_node()
    for tool in (f"{ASCEND}/driver/tools/hccn_tool", "/usr/bin/containerd"):
        host.program(tool, "sleep 600")
    report = host.examine(patience=10)
    assert kinds(report) == []
    assert "8 that hccn_tool does not tell of" in text_of(report)


def test_nor_does_a_file_that_never_opens(make_host, tmp_path):
    host = make_host("2080ti")
    host.remove("/usr")
    (host / "/proc").mkdir()
    os.mkfifo(host / "/proc/modules")
    result = doctor(host, "--patience", "1", "--bundle", tmp_path / "bundle.tar.gz")
    assert result.returncode == 1
    assert "this host: first broken: module" in result.stdout
    assert "versions: the check of module hangs" in result.stdout


def test_no_secret_reaches_a_bundle(make_host, tmp_path):
    host = make_host("2080ti").become_node()
    login = f'[plugins."io.containerd.grpc.v1.cri".registry.configs.r.auth]\npassword = "{SECRET}"'
    host.write(CONFIG, containerd_config("nvidia", nvidia=NVIDIA_RUNTIME) + f"# {SECRET}\n{login}")
    host.write("/etc/docker/daemon.json", json.dumps({"proxies": f"http://u:{SECRET}@proxy"}))
    host.write("/etc/kubernetes/kubelet.conf", f"users: [{{user: {{token: {SECRET}}}}}]")
    host.process("/usr/bin/dockerd", f"--label={SECRET}")
    host.container("npu-exporter", "-containerMode=docker", SECRET)
    log = host.write("/x.log", f"{SECRET} aclInit {SECRET} failed, error code is 507899 {SECRET}")
    bundle = tmp_path / "bundle.tar.gz"
    result = doctor(host, "--log", log, "--bundle", bundle, ASCEND_RT_VISIBLE_DEVICES=SECRET)
    with tarfile.open(bundle) as archive:
        texts = {each.name: archive.extractfile(each).read().decode() for each in archive}
    assert SECRET not in "".join([*texts.values(), result.stdout, result.stderr])
    assert all(f"[{kind}]" in texts["kubexpu-doctor/report.txt"] for kind in ("N24", "N10", "N30"))
    facts = json.loads(texts["kubexpu-doctor/host.json"])
    assert facts["runtime"]["handlers"]["nvidia"]["binary"] == NVIDIA_RUNTIME
    assert (len(facts["pci"]), bundle.stat().st_mode & 0o777) == (4, 0o600)


@pytest.mark.parametrize(
    "message",
    [
        f"no answer from https://admin:{SECRET}@10.0.0.1:6443",
        f'Get "http://10.0.0.1/metrics?k={SECRET}": refused',
        f"Authorization: Bearer {SECRET}",
        f'"api_key": "{SECRET}"',
        f'password = "two words, {SECRET}"',
        f"password = '''{SECRET}'''",
        f"auth  = '{SECRET}'",
        f'authorization = ["Custom {SECRET}"]',
        f"eyJhbGciOiJSUzI1NiJ9.{SECRET}.c2ln",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}",
    ],
)
def test_other_programs_messages_are_scrubbed(message):
    assert SECRET not in json.dumps(scrub({"evidence": [message]}))


@pytest.mark.parametrize(
    ("version", "ranges", "within"),
    [
        ("7.7.0.10.220", "[6.4.0,6.4.99],[7.0.0,7.7.99]", True),
        ("7.10.0.1.1", "[7.0.0,7.7.99]", False),
        ("24.1.rc2.2", "[24.1,24.1.],[25.0,25.0.]", True),
        ("24.10.0", "[24.1,24.1.]", False),
        ("23.0.rc3", "[23.0.0,23.0.9]", False),
        ("1.0", "", True),
    ],
)
def test_ascend_version_ranges(version, ranges, within):
    assert is_within(version, ranges) is within


def test_the_firmware_may_refuse_the_driver_too():
    firmware = {"Version": "7.1", "compatible_version_drv": "[23.0,23.0.]"}
    assert disagreement({"Version": "25.2.3"}, firmware) == (
        "firmware 7.1 takes driver [23.0,23.0.], and the driver is 25.2.3"
    )
