"""Which engines a host has, and which of them kubelet uses."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from kubexpu.host.engines.documents import read_toml, value_at
from kubexpu.host.engines.kubelet import CONTAINERD_SOCKET, DOCKER_SOCKET, Kubelet
from kubexpu.host.engines.model import ConfigError, Engine, Kind
from kubexpu.host.engines.processes import PROGRAM_DIRS, Process, running
from kubexpu.vendors.hostfiles import HostFiles

USUAL = {
    "containerd": Engine(
        kind=Kind.CONTAINERD,
        config="/etc/containerd/config.toml",
        socket=CONTAINERD_SOCKET,
        unit="containerd",
    ),
    "dockerd": Engine(
        kind=Kind.DOCKER, config="/etc/docker/daemon.json", socket=DOCKER_SOCKET, unit="docker"
    ),
    "crio": Engine(
        kind=Kind.CRIO, config="/etc/crio/crio.conf", socket="/run/crio/crio.sock", unit="crio"
    ),
}
"""By the name of the program."""

_DISTRIBUTIONS = {"k3s": ("k3s", "k3s-agent"), "rke2": ("rke2-server", "rke2-agent")}
_GENERATED = "/agent/etc/containerd/config.toml"
_RANCHER_SOCKET = "/run/k3s/containerd/containerd.sock"


def find_engines(host: HostFiles) -> list[Engine]:
    """Those that run, and then those that are only installed."""
    engines: dict[str, Engine] = {}
    found = [_of_process(host, each) for each in running(host) if each.name in USUAL]
    for engine in (*found, *_installed(host)):
        # Left to itself, dockerd starts a containerd of its own with a file that it generates.
        if not re.search(r"[/.]docker/containerd/", engine.config):
            engines.setdefault(engine.config, engine)
    return list(engines.values())


def kubelets_engine(engines: Sequence[Engine], kubelet: Kubelet | None) -> Engine | None:
    if kubelet and kubelet.socket:
        wanted = kubelet.socket.removeprefix("/var")
        return next((each for each in engines if each.socket.removeprefix("/var") == wanted), None)
    if embedded := next((each for each in engines if each.distribution), None):
        return embedded if kubelet is None or embedded.running else None
    if kubelet is None:
        return None
    # Kubeadm names every socket but that of Docker.
    return min(engines, key=lambda each: (not each.running, each.kind != Kind.DOCKER), default=None)


def _of_process(host: HostFiles, process: Process) -> Engine:
    usual = USUAL[process.name]
    engine = replace(
        usual,
        config=process.flag("--config", "-c", "--config-file") or usual.config,
        unit=_unit_of(host, process) or usual.unit,
        program=process.executable or host.find(process.name, PROGRAM_DIRS),
        arguments=process.arguments,
        running=True,
    )
    socket = process.flag("--address", "-a", "--listen") or _configured_socket(host, engine)
    if engine.config.endswith(_GENERATED):
        name = "rke2" if "rke2" in engine.config else "k3s"
        unit = _unit_of(host, process) or _distribution_unit(host, name)
        return replace(engine, distribution=name, unit=unit, socket=socket or _RANCHER_SOCKET)
    # k3s hides its containerd's flags.
    if embedded := next((each for each in _embedded(host) if _is_under(process, each)), None):
        return replace(embedded, program=engine.program, running=True)
    return replace(engine, socket=socket or usual.socket)


def _is_under(process: Process, embedded: Engine) -> bool:
    return (process.executable or "").startswith(embedded.config.removesuffix(_GENERATED) + "/")


def _installed(host: HostFiles) -> list[Engine]:
    engines = _embedded(host)
    for name, usual in USUAL.items():
        if (program := host.find(name, PROGRAM_DIRS)) or host.exists(usual.config):
            socket = _configured_socket(host, usual) or usual.socket
            engines.append(replace(usual, program=program, socket=socket))
    return engines


def _embedded(host: HostFiles) -> list[Engine]:
    return [
        Engine(
            kind=Kind.CONTAINERD,
            config=config,
            socket=_RANCHER_SOCKET,
            unit=_distribution_unit(host, name),
            program=host.find("containerd", (f"{home}/data/current/bin", f"{home}/bin")),
            distribution=name,
        )
        for name in _DISTRIBUTIONS
        if host.exists(config := (home := f"/var/lib/rancher/{name}") + _GENERATED)
    ]


def _distribution_unit(host: HostFiles, name: str) -> str:
    units = _DISTRIBUTIONS[name]
    wanted = "/etc/systemd/system/multi-user.target.wants"
    return next((unit for unit in units if host.exists(f"{wanted}/{unit}.service")), units[0])


def _unit_of(host: HostFiles, process: Process) -> str | None:
    """Not that of whatever started it by hand, such as sshd or cron."""
    groups = host.text(f"/proc/{process.pid}/cgroup")
    found = re.search(r":/[\w/.-]*\.slice/([\w@.-]+)\.service$", groups, re.MULTILINE)
    return found[1] if found and re.search("containerd|docker|crio|k3s|rke2", found[1]) else None


def _configured_socket(host: HostFiles, engine: Engine) -> str | None:
    keys = {Kind.CONTAINERD: ("grpc", "address"), Kind.CRIO: ("crio", "api", "listen")}
    if engine.kind not in keys:
        return None
    try:
        document = read_toml(host, engine.config)
        socket = value_at(engine.config, document, str, *keys[engine.kind])
    except ConfigError:  # Whoever reads the configuration will report it.
        return None
    return posixpath.normpath(socket) if socket else None
