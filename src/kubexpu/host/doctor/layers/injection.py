"""The other half of the runtime's layer: can the engine put cards into a container?"""

import re
from collections.abc import Iterator

from kubexpu.host.doctor.failures import found
from kubexpu.host.doctor.layers.module import is_loaded
from kubexpu.host.doctor.node import TOOLKIT_CONFIG, Node
from kubexpu.host.doctor.report import Finding
from kubexpu.host.engines.model import Configuration, Engine, Handler, Kind
from kubexpu.host.engines.processes import PROGRAM_DIRS
from kubexpu.host.files import is_listening
from kubexpu.host.setup.runtime.trust import TRUST_FILE, vendors_sockets
from kubexpu.model.chips import Vendor
from kubexpu.model.coexistence import OWN_SOCKET_PREFIX

NVIDIA_RUNTIME = "nvidia-container-runtime"
ASCEND_RUNTIME = "ascend-docker-runtime"
OWN_RUNTIME = "kubexpu-runtime"
PROGRAMS = (NVIDIA_RUNTIME, ASCEND_RUNTIME, OWN_RUNTIME)

_ASCEND_MOUNTS = "/etc/ascend-docker-runtime.d/base.list"
_CDI_DIRS = ("/etc/cdi", "/run/cdi", "/var/run/cdi")


def is_for_cards(handler: Handler) -> bool:
    return any(runs(handler, program) for program in PROGRAMS)


def runs(handler: Handler | None, program: str) -> bool:
    return handler is not None and (handler.binary or "").rpartition("/")[2].startswith(program)


def findings(
    node: Node, engine: Engine, config: Configuration, *, explained: bool
) -> Iterator[Finding]:
    """`explained` says that other findings already account for a missing runtime."""
    handlers, default = config.handlers.values(), config.default_handler
    has_gpus = Vendor.NVIDIA in node.vendors and is_loaded(node, Vendor.NVIDIA)
    if runs(default, NVIDIA_RUNTIME) and not has_gpus:
        yield from found("N5", f"the default runtime is {config.default}, and no GPU has a driver")
    if has_gpus:
        yield from found("N12", *_stale_specs(node))
        if any(runs(each, NVIDIA_RUNTIME) and each.systemd_cgroup for each in handlers):
            yield from found("N3", *_unlinked_devices(node))
    if any(runs(each, ASCEND_RUNTIME) for each in handlers) and node.host.exists(_ASCEND_MOUNTS):
        mounts = node.host.lines(_ASCEND_MOUNTS)
        if not any(re.search(r"/driver(/lib64.*)?/?$", line) for line in mounts):
            yield from found("N21", f"{_ASCEND_MOUNTS} does not name the driver's lib64")
    if runs(default, OWN_RUNTIME) and not node.host.exists(TRUST_FILE):
        yield from found(
            "no-card-runtime",
            *(
                f"{socket} names a pod's chips in variables that {OWN_RUNTIME} clears"
                for socket in vendors_sockets(node.host)
                if is_listening(node.host, socket)
            ),
            fix="Run `kubexpu setup runtime` again, which lets that plugin's pods have theirs.",
        )
    if node.vendors and not explained:
        yield from _no_way(node, engine, config)


def _no_way(node: Node, engine: Engine, config: Configuration) -> list[Finding]:
    agent_runs = any(name.startswith(OWN_SOCKET_PREFIX) for name in node.plugins)
    # Outside Kubernetes, nothing writes a spec as a container starts.
    lacks_spec = Vendor.NVIDIA in node.vendors and not node.in_cluster and not _gpu_specs(node)
    by_cdi = config.cdi and not (lacks_spec and engine.kind is Kind.DOCKER)
    if by_cdi or runs(config.default_handler, OWN_RUNTIME):
        return []
    cdi = "has no spec" if config.cdi else "is off"
    seen = f"in {engine.config}, CDI {cdi} and the default runtime is {config.default}"
    if agent_runs:
        return found("no-card-runtime", f"kubexpu's agent runs; {seen}")
    # A vendor's plugin may pass device nodes by itself, and Docker's --gpus needs only a hook.
    if any(map(is_for_cards, config.handlers.values())) or card_plugins(node):
        return []
    hook = node.host.find(f"{NVIDIA_RUNTIME}-hook", PROGRAM_DIRS)
    if Vendor.NVIDIA not in node.vendors:
        return found("no-card-runtime", seen)
    if engine.kind is Kind.DOCKER and not hook:
        return found("N7", f"{NVIDIA_RUNTIME}-hook is not installed", seen)
    if engine.kind is Kind.DOCKER and not node.in_cluster:
        return []
    if hook:
        return found("N8", "NVIDIA's toolkit is installed, and no runtime uses it", seen)
    return found("no-card-runtime", seen)


def card_plugins(node: Node) -> list[str]:
    words = "kubexpu|nvidia|gpu|ascend|davinci|npu|hami"
    return [name for name in node.plugins if re.search(words, name, re.IGNORECASE)]


def _gpu_specs(node: Node) -> dict[str, str]:
    paths = {node.host.resolve(p) for place in _CDI_DIRS for p in node.host.glob(place, "*.*")}
    texts = {path: node.host.text(path) for path in sorted(paths) if re.search("yaml$|json$", path)}
    return {path: text for path, text in texts.items() if "nvidia.com/gpu" in text}


def _stale_specs(node: Node) -> Iterator[str]:
    specs = _gpu_specs(node)
    for path, text in specs.items():
        mounted = re.findall(r"hostPath\W{1,4}(/[\w./+-]+\.so[\d.]*)[\s\"']", text + "\n")
        if gone := next((each for each in mounted if not node.host.exists(each)), None):
            yield f"{path} mounts {gone}, which does not exist"
    if not specs and node.host.settings(TOOLKIT_CONFIG).get("mode") == "cdi":
        yield f"{TOOLKIT_CONFIG} has the mode cdi, and no spec describes nvidia.com/gpu"


def _unlinked_devices(node: Node) -> Iterator[str]:
    """systemd knows a device by its link in /dev/char, and NVIDIA's driver makes none."""
    if not node.host.exists("/dev/char") or node.host.settings(TOOLKIT_CONFIG).get("mode") == "cdi":
        return
    if "/dev/nvidiactl" not in map(node.host.resolve, node.host.glob("/dev/char", "*")):
        yield "NVIDIA's runtime uses systemd's cgroups, and /dev/char has no link to nvidiactl"
