"""Plans the change for a host's engines, or for one file."""

import posixpath
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.host.engines.cgroups import kubelets_driver
from kubexpu.host.engines.documents import BOM, parse_toml, read_text, read_toml
from kubexpu.host.engines.finding import USUAL, find_engines, kubelets_engine
from kubexpu.host.engines.kubelet import find_kubelet
from kubexpu.host.engines.model import ConfigError, Engine, Kind, Version, parse_version
from kubexpu.host.engines.reading import read_configuration
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.puts import backup_path, puts_for
from kubexpu.host.setup.runtime import companions
from kubexpu.host.setup.runtime.containerd import edit_containerd
from kubexpu.host.setup.runtime.crio import edit_crio
from kubexpu.host.setup.runtime.docker import edit_docker
from kubexpu.host.setup.runtime.generated import TemplateError, edit_rancher, refuse_generated
from kubexpu.host.setup.runtime.trust import add_trust
from kubexpu.host.setup.runtime.wrapping import WRAPPER, Wrapping
from kubexpu.host.setup.steps import Plan, Put, Reconfigure
from kubexpu.vendors.hostfiles import HostFiles

_EDITORS = {Kind.CONTAINERD: edit_containerd, Kind.DOCKER: edit_docker, Kind.CRIO: edit_crio}
_CONTAINERD_KEYS = {
    "debug",
    "disabled_plugins",
    "grpc",
    "imports",
    "metrics",
    "oom_score",
    "plugins",
    "proxy_plugins",
    "root",
    "state",
    "version",
}


def engines_to_set_up(machine: Machine) -> list[Engine]:
    """Kubelet's, and Docker for `docker run`. Where there is no kubelet yet, all of them."""
    engines = find_engines(machine.files)
    if used := kubelets_engine(engines, find_kubelet(machine.files)):
        engines = [used, *(each for each in engines if each.kind is Kind.DOCKER and each != used)]
    return [replace(each, version=_version(machine, each.program)) for each in engines]


def add_runtime(
    plan: Plan, machine: Machine, engines: list[Engine], cgroup_driver: str | None, restart: bool
) -> None:
    host, kubelet = machine.files, find_kubelet(machine.files)
    used = kubelets_engine(find_engines(host), kubelet)
    wrapping, changes = Wrapping(host, plan.notes), []
    for engine in engines:
        driver = cgroup_driver
        if driver is None and kubelet and used and used.config == engine.config:
            configuration = read_configuration(host, engine)
            driver = kubelets_driver(kubelet, engine, configuration, partial(_version, machine))
        try:
            changes.append((engine, _puts(host, engine, wrapping, driver, plan.notes)))
        except TemplateError as error:
            plan.by_hand = str(error)

    if kubelet is None and cgroup_driver is None and _has_only_cgroupfs(host, engines):
        plan.notes.append(
            "there is no kubelet yet, and kubeadm's will use systemd's cgroups; "
            "give --cgroup-driver systemd, or run this again once the node has joined"
        )
    companions.add_wrapper(plan, machine, wrapping)
    add_trust(plan, host)
    adds_hook = companions.add_plain_containers(plan, machine, engines)
    for engine, puts in changes:
        name = engine.distribution or engine.kind
        # Docker looks for the hook only as it starts.
        is_stale = puts or (adds_hook and engine.kind is Kind.DOCKER) or _is_behind(host, engine)
        if restart and engine.running and is_stale:
            action = Reconfigure(engine.kind, puts, engine.unit, engine.socket)
            plan.add("runtime", f"Configure and restart {name}", action)
            if engine.kind is Kind.DOCKER:
                plan.notes.append(
                    "restarting Docker stops its containers, unless live-restore is on"
                )
        elif puts:
            plan.add("runtime", f"Configure {name}", Reconfigure(engine.kind, puts))
            plan.notes.append(f"{name} is not restarted, and reads this at its next start")


def plan_for_file(machine: Machine, file: Path, cgroup_driver: str | None) -> tuple[Plan, bool]:
    """Also says whether the file is the host's. For a copy, nothing else is touched."""
    # An engine needs no file, so its usual one may be made.
    is_usual = any(engine.config.endswith(f"/{file.name}") for engine in USUAL.values())
    if not file.exists() and not (is_usual and file.parent.is_dir()):
        raise UsageError(f"there is no file {file}")
    plan, path = Plan(), machine.spell(file)
    if path and (engine := _engine_reading(machine, path)):
        add_runtime(plan, machine, [engine], cgroup_driver, restart=False)
        return plan, True

    host, path = HostFiles(Path("/")), str(file.absolute())
    engine, wrapping = Engine(kind=_kind_of(host, path), config=path), Wrapping(None, plan.notes)
    puts = _puts(host, engine, wrapping, cgroup_driver, plan.notes)
    for put in puts:
        if not Path(put.path).is_relative_to(posixpath.dirname(path)):
            raise KubexpuError(f"the change belongs in {put.path}, which {path} imports; name that")
    if puts:
        plan.add("runtime", f"Configure {engine.kind}", Reconfigure(engine.kind, puts))
        needs = [WRAPPER, *(f"{link}, a link to it" for link in sorted(wrapping.links))]
        needs += (f"{name}, holding {text.strip()}" for name, text in wrapping.next_files.items())
        plan.notes.append(
            f"no engine of this host reads {path}, so nothing is installed. "
            f"The node that uses it needs {'; '.join(needs)}"
        )
    return plan, False


def _engine_reading(machine: Machine, path: str) -> Engine | None:
    """The engine that has this as its file, as one that it imports, or as its template."""
    host, real = machine.files, machine.files.resolve(path)
    for found in (*find_engines(host), *USUAL.values()):
        engine = replace(found, version=_version(machine, found.program))
        files = [engine.config]
        try:
            files += _files_of(host, engine)
        except ConfigError:  # Another engine's bad file is no obstacle.
            if path.startswith(f"{posixpath.dirname(engine.config)}/"):
                raise
        if real in map(host.resolve, files):
            if path.endswith(".tmpl"):  # Go's is refused before anything is installed.
                read_toml(host, path)
            return engine
    return None


def _files_of(host: HostFiles, engine: Engine) -> list[str]:
    templates = host.glob(posixpath.dirname(engine.config), "*.tmpl") if engine.distribution else []
    return [*read_configuration(host, engine).files, *templates]


def _kind_of(host: HostFiles, path: str) -> Kind:
    text = (read_text(host, path) or "").removeprefix(BOM)
    if path.lower().endswith(".json") or re.match(r"\s*\{(?!\{)", text):
        return Kind.DOCKER
    document = parse_toml(path, text)
    if "crio" in document or (not document and path.endswith(".conf")):
        return Kind.CRIO
    if document and _CONTAINERD_KEYS.isdisjoint(document):
        raise ConfigError(path, "this is no configuration of containerd, Docker or CRI-O")
    return Kind.CONTAINERD


def _puts(
    host: HostFiles, engine: Engine, wrapping: Wrapping, driver: str | None, notes: list[str]
) -> tuple[Put, ...]:
    editor = edit_rancher if engine.distribution else _EDITORS[engine.kind]
    texts = editor(host, engine, wrapping, driver == "systemd" if driver else None, notes)
    if engine.kind is Kind.CONTAINERD and not engine.distribution:
        refuse_generated(host, texts)
    # A template is a copy of the generated file, with its registries' passwords.
    puts = puts_for(host, texts, 0o600 if engine.distribution else 0o644)
    return tuple(
        put
        if put.old is None
        else structs.replace(put, backup=backup_path(host, put.path, engine.config))
        for put in puts
    )


def _has_only_cgroupfs(host: HostFiles, engines: list[Engine]) -> bool:
    """k3s and RKE2 match their kubelet by themselves."""
    handlers = (h for each in engines for h in read_configuration(host, each).handlers.values())
    return not any(each.distribution for each in engines) and not any(
        handler.systemd_cgroup for handler in handlers
    )


def _version(machine: Machine, program: str | None) -> Version | None:
    answered, output = machine.ask(program, "--version", seconds=20) if program else (False, "")
    return parse_version(output) if answered else None


def _is_behind(host: HostFiles, engine: Engine) -> bool:
    """Whether its files were changed after it started."""
    # Docker's socket is systemd's, and outlives a restart.
    made_at_start = "/run/docker.pid" if engine.kind is Kind.DOCKER else engine.socket
    if not host.exists(made_at_start):
        return False
    started = host.locate(made_at_start).stat().st_mtime
    return any(host.locate(path).stat().st_mtime > started for path in _files_of(host, engine))
