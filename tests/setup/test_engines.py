from dataclasses import replace

import pytest

from kubexpu.host.engines.finding import USUAL, find_engines, kubelets_engine
from kubexpu.host.engines.kubelet import find_kubelet
from kubexpu.host.engines.model import ConfigError, Kind, parse_version
from kubexpu.host.engines.reading import read_configuration

CONFIG = "/etc/containerd/config.toml"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
K3S = "/var/lib/rancher/k3s"

WITH_IMPORT = f"""version = 2
imports = ["/etc/containerd/conf.d/*.toml"]
[{CRI}.containerd]
default_runtime_name = "nvidia"
[{CRI}.containerd.runtimes.nvidia]
runtime_type = "io.containerd.runc.v2"
options = {{ BinaryName = "/opt/nvidia", systemdCgroup = true }}
"""


def read(root, program, **changes):
    return read_configuration(root.host, replace(USUAL[program], **changes))


def test_an_import_replaces_the_cri_section_before_containerd_2_and_merges_after(root):
    root.write(CONFIG, WITH_IMPORT)
    root.write("/etc/containerd/conf.d/pause.toml", f'version = 2\n[{CRI}]\nsandbox_image = "p"')
    old = read(root, "containerd", version=(1, 7, 24))
    assert (old.default, list(old.handlers), old.cdi) == ("runc", ["runc"], False)
    assert "conf.d/pause.toml replaces it whole" in old.ignored[0]

    new = read(root, "containerd", version=(2, 1, 0))
    nvidia = new.handlers["nvidia"]
    assert (new.default, new.cdi, new.ignored) == ("nvidia", True, ())
    assert (nvidia.binary, nvidia.systemd_cgroup, nvidia.file) == ("/opt/nvidia", True, CONFIG)


def test_without_a_version_line_only_short_plugin_names_count(root):
    root.write(CONFIG, WITH_IMPORT.removeprefix("version = 2"))
    configuration = read(root, "containerd")
    assert configuration.default == "runc"
    assert "is read as version 1" in configuration.ignored[0]


def test_the_legacy_shim_takes_its_binary_and_cgroup_driver_from_elsewhere(root):
    root.write(
        CONFIG,
        'disabled_plugins = ["cri"]\nplugins.linux.runtime = "/opt/ascend"\n[plugins.cri]\n'
        "systemd_cgroup = true\n"
        'containerd.runtimes.runc.runtime_type = "io.containerd.runtime.v1.linux"',
    )
    configuration = read(root, "containerd")
    runc = configuration.handlers["runc"]
    assert (runc.binary, runc.systemd_cgroup) == ("/opt/ascend", True)
    assert configuration.cri_disabled_in == CONFIG


def test_dockers_flags_count_beside_its_file(root):
    root.write("/etc/docker/daemon.json", '\ufeff{"runtimes": {"a": {"path": "/a"}}}\r\n')
    flags = "dockerd --add-runtime b=/b --default-runtime=b --exec-opt native.cgroupdriver=systemd"
    configuration = read(root, "dockerd", arguments=tuple(flags.split()))
    binaries = {name: each.binary for name, each in configuration.handlers.items()}
    assert (configuration.default, binaries) == ("b", {"runc": None, "a": "/a", "b": "/b"})
    assert configuration.handlers["a"].systemd_cgroup


def test_crios_last_drop_in_wins_whatever_its_name(root):
    table = '[crio.runtime.runtimes.nvidia]\nruntime_path = "{}"\n'
    root.write("/etc/crio/crio.conf", '[crio.runtime]\ncgroup_manager = "cgroupfs"')
    root.write("/etc/crio/crio.conf.d/10.conf", table.format("/first"))
    root.write("/etc/crio/crio.conf.d/99.conf.old", table.format("/last"))
    configuration = read(root, "crio", version=(1, 32, 0))
    nvidia = configuration.handlers["nvidia"]
    assert (configuration.default, nvidia.binary, nvidia.systemd_cgroup) == ("crun", "/last", False)


@pytest.mark.parametrize(
    ("program", "text", "message"),
    [
        ("containerd", "version = 2\n{{ if .X }}\n", "line 2: this is a Go template"),
        ("containerd", "[a]\n\n[a]\n", "line 3: this is not TOML"),
        ("containerd", "version = 2\n# é".encode("latin-1"), "line 2: this is not UTF-8"),
        ("containerd", 'version = "2"', "version must be a number"),
        ("containerd", 'imports = ["gone.toml"]', "imports /etc/containerd/gone.toml, which does"),
        ("containerd", r'imports = ["a\u0000"]', "imports holds a NUL"),
        ("containerd", "#" * 2**21, "larger than 1 MiB"),
        ("dockerd", '{\n"a": 1,\n}', "line [23]: this is not JSON"),
        ("dockerd", '{"runtimes": {},\n"runtimes": {}}', 'line 2: "runtimes" is given twice'),
        ("dockerd", '{"runtimes": []}', "runtimes must be a table"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_its_line(root, program, text, message):
    root.write(USUAL[program].config, text)
    with pytest.raises(ConfigError, match=message):
        read(root, program)


def test_kubelet_uses_the_engine_behind_its_socket(root):
    root.write(CONFIG, "")
    root.write("/opt/c.toml", 'grpc.address = "/run/other.sock"')
    root.process("/opt/bin/containerd", "--config", "/opt/c.toml", unit="other-containerd")
    root.process("containerd", "--config", "/var/run/docker/containerd/containerd.toml")
    root.process("kubelet", "--config=/k.yaml", "--config-dir", "/k.d", "--hostname-override=N1")
    root.write("/k.yaml", "containerRuntimeEndpoint: unix:///var/run/other.sock")
    root.write("/k.d/cgroup.conf", "cgroupDriver: systemd")

    engines, kubelet = find_engines(root.host), find_kubelet(root.host)
    assert [(each.config, each.running) for each in engines] == [
        ("/opt/c.toml", True),
        (CONFIG, False),
    ]
    assert (kubelet.cgroup_driver, kubelet.node_name) == ("systemd", "n1")
    assert kubelets_engine(engines, kubelet).unit == "other-containerd"


def test_a_stopped_kubelet_of_1_22_uses_docker(root):
    root.process("containerd")
    root.process("dockerd")
    root.write("/var/lib/kubelet/config.yaml", "cgroupDriver: cgroupfs")
    root.write("/etc/default/kubelet", 'KUBELET_EXTRA_ARGS="--v=2 --cgroup-driver=systemd"')
    kubelet = find_kubelet(root.host)
    assert (kubelet.running, kubelet.cgroup_driver) == (False, "systemd")
    assert kubelets_engine(find_engines(root.host), kubelet).kind is Kind.DOCKER


@pytest.mark.parametrize(
    ("flags", "kind"), [([], Kind.CONTAINERD), (["--network-plugin=cni"], Kind.DOCKER)]
)
def test_a_kubelet_that_names_no_socket_beside_both_engines(root, flags, kind):
    for program in ("containerd", "dockerd"):
        root.process(program)
    root.write(USUAL["containerd"].socket, "")
    root.process("kubelet", *flags)
    assert kubelets_engine(find_engines(root.host), find_kubelet(root.host)).kind is kind


def test_the_containerd_of_dockers_snap_is_dockers_own(root):
    root.process("containerd", "--config", "/run/snap.docker/containerd/containerd.toml")
    assert find_engines(root.host) == []


def test_k3s_has_a_containerd_of_its_own_that_hides_its_flags(root):
    root.write(CONFIG, "")
    root.write(f"{K3S}/agent/etc/containerd/config.toml", "version = 2")
    root.write("/etc/systemd/system/multi-user.target.wants/k3s-agent.service", "")
    root.process("containerd ", executable=f"{K3S}/data/abc/bin/containerd")
    engine = kubelets_engine(find_engines(root.host), None)
    assert (engine.distribution, engine.unit, engine.running) == ("k3s", "k3s-agent", True)


@pytest.mark.parametrize(
    ("printed", "version"),
    [
        ("containerd github.com/containerd/containerd/v2 v2.0.4-k3s2 05044ec", (2, 0, 4)),
        ("Docker version 20.10.24+dfsg1, build 5d6db84", (20, 10, 24)),
        ("not found", None),
    ],
)
def test_versions(printed, version):
    assert parse_version(printed) == version
