"""The cgroup driver that kubelet really uses, which every runtime's must match."""

from collections.abc import Callable

from kubexpu.host.engines.kubelet import Kubelet
from kubexpu.host.engines.model import Configuration, Engine, Kind, Version

_FIRST_TO_TELL_KUBELET = {Kind.CONTAINERD: (2,), Kind.CRIO: (1, 28)}
_FIRST_KUBELET_TO_ASK = (1, 31)


def kubelets_driver(
    kubelet: Kubelet,
    engine: Engine,
    configuration: Configuration,
    version_of: Callable[[str | None], Version | None],
) -> str:
    """A new kubelet takes that of a new engine, whatever its own file says."""
    first = _FIRST_TO_TELL_KUBELET.get(engine.kind)
    default = configuration.default_handler
    engine_tells = first is not None and (engine.version or ()) >= first
    if default and engine_tells and (version_of(kubelet.program) or ()) >= _FIRST_KUBELET_TO_ASK:
        return default.cgroup_driver
    return kubelet.cgroup_driver
