"""Kubelet's settings, from its command line and its files."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from kubexpu.host.engines.documents import Table, read_text, value_at
from kubexpu.host.engines.model import ConfigError
from kubexpu.host.engines.processes import PROGRAM_DIRS, Process, running
from kubexpu.kube.documents import load_yaml
from kubexpu.kube.strict_yaml import ManifestError
from kubexpu.vendors.hostfiles import HostFiles

DOCKER_SOCKET = "/run/docker.sock"
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
PLUGINS = "/var/lib/kubelet/device-plugins"

_KUBEADM_CONFIG = "/var/lib/kubelet/config.yaml"
_KUBEADM_KUBECONFIG = "/etc/kubernetes/kubelet.conf"
_FLAG_FILES = (
    "/var/lib/kubelet/kubeadm-flags.env",
    "/etc/default/kubelet",
    "/etc/sysconfig/kubelet",
)


@dataclass(frozen=True, kw_only=True)
class Kubelet:
    running: bool
    program: str | None
    cgroup_driver: str
    socket: str | None
    """The engine's. None where kubelet's default stands: Docker until 1.23, then containerd."""
    kubeconfig: str | None
    node_name: str


def find_kubelet(host: HostFiles) -> Kubelet | None:
    """The one that runs, or else as kubeadm would start it. That inside k3s is not found."""
    process = next((each for each in running(host) if each.name == "kubelet"), None)
    if process is None and not host.exists(_KUBEADM_CONFIG):
        return None
    command = process or Process(0, _kubeadm_command(host))
    settings = _settings(host, command)

    def setting(flag: str, key: str) -> str | None:
        return command.flag(flag) or value_at("kubelet's configuration", settings, str, key)

    endpoint = setting("--container-runtime-endpoint", "containerRuntimeEndpoint") or ""
    # Until 1.23 the default is Docker, with flags and a socket of its own.
    has_shim = command.flag("--network-plugin") or host.find(
        "dockershim.sock", ("/run", "/var/run")
    )
    if process and not (endpoint or has_shim) and host.exists(CONTAINERD_SOCKET):
        endpoint = CONTAINERD_SOCKET
    uses_docker = command.flag("--container-runtime") == "docker" or any(
        name in endpoint for name in ("dockershim", "cri-dockerd")
    )
    cgroup_driver = setting("--cgroup-driver", "cgroupDriver") or "cgroupfs"
    if cgroup_driver not in ("cgroupfs", "systemd"):
        cause = f"cgroupDriver is {cgroup_driver!r}; write systemd or cgroupfs"
        raise ConfigError("kubelet's configuration", cause)
    return Kubelet(
        running=process is not None,
        program=command.executable or host.find("kubelet", PROGRAM_DIRS),
        cgroup_driver=cgroup_driver,
        socket=DOCKER_SOCKET if uses_docker else endpoint.removeprefix("unix://") or None,
        kubeconfig=command.flag("--kubeconfig"),
        node_name=(command.flag("--hostname-override") or host_name(host)).lower(),
    )


def host_name(host: HostFiles) -> str:
    return host.text("/proc/sys/kernel/hostname") or host.text("/etc/hostname")


def _kubeadm_command(host: HostFiles) -> tuple[str, ...]:
    words = ["kubelet", f"--config={_KUBEADM_CONFIG}", f"--kubeconfig={_KUBEADM_KUBECONFIG}"]
    for path in _FLAG_FILES:
        try:
            words += shlex.split(" ".join(host.settings(path).values()))
        except ValueError as error:
            raise ConfigError(path, str(error).lower()) from error
    return tuple(words)


def _settings(host: HostFiles, command: Process) -> Table:
    paths: Sequence[str | None] = [command.flag("--config")]
    if directory := command.flag("--config-dir"):
        paths = [*paths, *host.glob(directory, "*.conf")]
    settings: Table = {}
    for path in filter(None, paths):
        try:
            document = load_yaml((read_text(host, path) or "").expandtabs()) or {}
        except ManifestError as error:
            raise ConfigError(path, str(error), error.line) from error
        if not isinstance(document, dict):
            raise ConfigError(path, "this is no KubeletConfiguration", 1)
        settings |= document
    return settings
