"""Takes a host through its layers."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from kubexpu.host.doctor.failures import Layer, found
from kubexpu.host.doctor.layers import (
    access,
    libraries,
    module,
    network,
    pci,
    runtime,
    services,
    versions,
)
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Report, Step, judged, not_checked
from kubexpu.host.engines.model import ConfigError
from kubexpu.vendors.patience import in_background

_CHECKS: dict[Layer, Callable[[Node], Step]] = {
    Layer.PCI: pci.check,
    Layer.MODULE: module.check,
    Layer.VERSIONS: versions.check,
    Layer.NETWORK: network.check,
    Layer.ACCESS: access.check,
    Layer.LIBRARIES: libraries.check,
    Layer.RUNTIME: runtime.check,
    Layer.KUBELET: services.check_kubelet,
    Layer.AGENT: services.check_agent,
    Layer.SCHEDULER: services.check_scheduler,
    Layer.METRICS: services.check_exporter,
}


def examine_host(node: Node, layers: Iterable[Layer] = Layer) -> Report:
    """It ends within three times the node's patience, whatever hangs."""
    return Report(subject="this host", steps=tuple(_steps(node, layers)))


def _steps(node: Node, layers: Iterable[Layer]) -> Iterator[Step]:
    deadline = time.monotonic() + 3 * node.patience
    stuck: Layer | None = None
    for layer in layers:
        if stuck:
            yield not_checked(layer, f"the check of {stuck} hangs")
            continue
        try:
            step = in_background(partial(_CHECKS[layer], node))
            yield step.result(max(deadline - time.monotonic(), 0))
        except TimeoutError:
            stuck = layer
            yield judged(layer, found("host-hangs", f"{3 * node.patience:g} s have passed"))
        except ConfigError as error:
            yield _unusable(layer, error)
        except OSError as error:
            yield not_checked(layer, f"{error.filename}: {error.strerror}")


def _unusable(layer: Layer, error: ConfigError) -> Step:
    """Several layers read the same files, and one of them reports a bad one."""
    if isinstance(error.__cause__, PermissionError):
        return not_checked(layer, f"only root may read {error.path}")
    if layer is Layer.RUNTIME:
        return judged(layer, found("bad-config", str(error)))
    return not_checked(layer, f"{error.path} cannot be used")
