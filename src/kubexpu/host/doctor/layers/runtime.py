"""Is the container engine sound, and is what its files say in effect?"""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from kubexpu.host.doctor.cri import ask_containerd
from kubexpu.host.doctor.failures import Layer, found
from kubexpu.host.doctor.layers import injection
from kubexpu.host.doctor.layers.injection import is_for_cards
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Finding, Step, judged, not_checked
from kubexpu.host.engines.cgroups import kubelets_driver
from kubexpu.host.engines.model import LEGACY_SHIM, ConfigError, Configuration, Engine, Kind
from kubexpu.host.engines.processes import PROGRAM_DIRS
from kubexpu.host.engines.reading import read_configuration
from kubexpu.host.files import is_listening


def check(node: Node) -> Step:
    engine, config = node.engine, node.configuration
    if engine is None or config is None:
        if (
            node.kubelet
            and node.kubelet.socket
            and not is_listening(node.host, node.kubelet.socket)
        ):
            down = found("engine-down", f"nothing listens at {node.kubelet.socket}")
            return judged(Layer.RUNTIME, down if node.processes else ())
        return not_checked(Layer.RUNTIME, "found no containerd, Docker or CRI-O in use")
    findings = [*_cri(node, engine, config)]
    if node.processes and not engine.running:
        findings += found("engine-down", f"no process of {engine.kind} reads {engine.config}")
    findings += _dropped_shim(node, engine, config) or _without_effect(node, engine, config)
    findings += found("N10", *_missing_programs(node, config))
    findings += found("N32", *_cgroup_drivers(node, engine, config))
    findings += injection.findings(node, engine, config, explained=bool(findings))
    version = ".".join(map(str, engine.version or ()))
    detail = (
        f"{engine.kind} {version}".strip()
        + f" with {engine.config}; the default is {config.default}; CDI is "
        + ("on" if config.cdi else "off")
    )
    return judged(Layer.RUNTIME, findings, detail)


def _cri(node: Node, engine: Engine, config: Configuration) -> Iterator[Finding]:
    """Docker's containerd has CRI off, and rightly so."""
    is_dockers = not node.in_cluster and any(each.kind is Kind.DOCKER for each in node.engines)
    if engine.kind is not Kind.CONTAINERD or is_dockers:
        return
    if config.cri_disabled_in:
        yield from found("N31", f"{config.cri_disabled_in} has CRI in disabled_plugins")
    elif live := engine.running and ask_containerd(node.host, engine.socket, node.patience / 5):
        if not live.serves_cri:
            yield from found("N31", f"{engine.socket} has no RuntimeService")
            return
        fix = f"Run `systemctl restart {engine.unit}`. Running containers stay up."
        since = f"the running containerd differs from {engine.config}"
        if missing := [name for name in config.handlers if name not in {"runc", *live.handlers}]:
            yield from found("N8", f"{since}: it lacks {', '.join(missing)}", fix=fix)
        elif live.default != config.default:
            yield from found("N33", f"{since}: its default is {live.default}", fix=fix)
        elif config.cdi and not live.cdi:
            yield from found("N33", f"{since}: it has CDI off", fix=fix)


def _dropped_shim(node: Node, engine: Engine, config: Configuration) -> list[Finding]:
    if engine.kind is not Kind.CONTAINERD or (engine.version or (1,)) < (2,):
        return []
    return found(
        "N34",
        *(
            f"{path} has the runtime_type {LEGACY_SHIM}"
            for path in config.files
            if any("runtime_type" in line and LEGACY_SHIM in line for line in node.host.lines(path))
        ),
    )


def _without_effect(node: Node, engine: Engine, config: Configuration) -> list[Finding]:
    """A vendor's runtime that is written down somewhere, and that this engine does not have."""
    if any(map(is_for_cards, config.handlers.values())):
        return []
    lines = (line for path in config.files for line in node.host.lines(path))
    if config.ignored and any(name in line for line in lines for name in injection.PROGRAMS):
        return found("N8", *config.ignored)
    evidence = []
    for other in node.engines:
        with suppress(ConfigError):
            handlers = read_configuration(node.host, other).handlers.values()
            if other.kind is engine.kind and any(map(is_for_cards, handlers)):
                evidence.append(f"{other.config} has a runtime for cards")
    in_use = f"kubelet uses the {engine.distribution or engine.kind} of {engine.config}"
    return found("N33", *evidence, in_use) if evidence and node.in_cluster else []


def _missing_programs(node: Node, config: Configuration) -> Iterator[str]:
    """An engine finds runc on a PATH of its own, which we do not know."""
    for handler in config.handlers.values():
        binary = handler.binary or ""
        if posixpath.isabs(binary):
            present = node.host.exists(binary)
        else:
            present = not is_for_cards(handler) or bool(node.host.find(binary, PROGRAM_DIRS))
        if not present and (handler.name == config.default or is_for_cards(handler)):
            yield f"{handler.file} has {binary} for the runtime {handler.name}"


def _cgroup_drivers(node: Node, engine: Engine, config: Configuration) -> Iterator[str]:
    if node.kubelet is None:
        return
    wanted = kubelets_driver(node.kubelet, engine, config, node.version_of)
    for name, handler in config.handlers.items():
        is_used = handler.is_like_runc and (name == config.default or is_for_cards(handler))
        if is_used and handler.cgroup_driver != wanted:
            yield f"kubelet uses {wanted}, and the runtime {name} uses {handler.cgroup_driver}"
