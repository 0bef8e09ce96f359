"""What a host shows of kubelet, of the plugin that offers its cards, and of an exporter."""

import os
from collections.abc import Iterator

from kubexpu.host.doctor.failures import Layer, found
from kubexpu.host.doctor.layers.injection import NVIDIA_RUNTIME, card_plugins, runs
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Step, judged, not_checked
from kubexpu.host.engines.kubelet import PLUGINS
from kubexpu.host.engines.model import Kind
from kubexpu.model.coexistence import OWN_SOCKET_PREFIX, vendor_of_socket

NEEDS_CLUSTER = "only the cluster can tell; give --kubeconfig"

_NO_NODE = "this host is no Kubernetes node"
_MINDCLUSTER_LOGS = {
    "ascend-device-plugin": "devicePlugin",
    "noded": "noded",
    "clusterd": "clusterd",
    "npu-exporter": "npu-exporter",
}
"""By the start of a pod's name."""


def check_kubelet(node: Node) -> Step:
    if not node.in_cluster:
        return not_checked(Layer.KUBELET, _NO_NODE)
    if not node.processes:
        return not_checked(Layer.KUBELET, "the host's processes are out of sight")
    if node.kubelet and not node.kubelet.running:
        return judged(Layer.KUBELET, found("kubelet-down", "it is set up, and has no process"))
    return judged(Layer.KUBELET)


def check_agent(node: Node) -> Step:
    if not node.in_cluster:
        return not_checked(Layer.AGENT, _NO_NODE)
    findings = found("N35", *_missing_log_directories(node))
    for answer in node.answers.values():
        if answer.blames == "profile":
            findings += found("bad-config", str(answer.error))
    if not findings and not os.access(node.host.locate(PLUGINS), os.R_OK | os.X_OK):
        return not_checked(Layer.AGENT, f"cannot read {PLUGINS}")
    plugins, config = card_plugins(node), node.configuration
    if node.vendors and not plugins and not findings:
        nothing = f"no plugin for cards listens in {PLUGINS}"
        plain = config and not runs(config.default_handler, NVIDIA_RUNTIME)
        if plain and node.named("nvidia-device-plugin"):
            findings += found("N9", "it runs, and nvidia is not the default runtime", nothing)
        else:
            findings += found("not-offered", nothing)
    rivals = [name for name in plugins if vendor_of_socket(name) in node.vendors]
    if rivals and any(name.startswith(OWN_SOCKET_PREFIX) for name in plugins):
        findings += found("two-plugins", *(f"it listens at {name}" for name in rivals))
    return judged(Layer.AGENT, findings, " ".join(plugins))


def check_scheduler(_: Node) -> Step:
    return not_checked(Layer.SCHEDULER, NEEDS_CLUSTER)


def check_exporter(node: Node) -> Step:
    engine = node.engine if node.in_cluster else None
    for exporter in node.named("npu-exporter"):
        asks_docker = exporter.flag("-containerMode", "--containerMode") in (None, "docker")
        if engine and asks_docker != (engine.kind is Kind.DOCKER):
            mode = "is docker" if asks_docker else "is not docker"
            seen = f"its -containerMode {mode}, and kubelet uses {engine.kind}"
            return judged(Layer.METRICS, found("N30", seen))
    return not_checked(Layer.METRICS, NEEDS_CLUSTER)


def _missing_log_directories(node: Node) -> Iterator[str]:
    for pod, name in _MINDCLUSTER_LOGS.items():
        path = f"/var/log/mindx-dl/{name}"
        if node.host.glob("/var/log/pods", f"*_{pod}-*") and not node.host.exists(path):
            yield f"a pod of {pod} is on this node, and {path} does not exist"
