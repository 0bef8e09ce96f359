"""Commands that mend a hop, ready to be pasted."""

import json
import shlex
from collections.abc import Mapping, Sequence

from kubexpu.host.doctor.metrics.exporters import AGENT, Instance
from kubexpu.host.doctor.metrics.survey import Item
from kubexpu.kube.api import Json

NAMING_LABELS = ("app", "app.kubernetes.io/name", "app.kubernetes.io/component", "k8s-app")
CHANGING_LABELS = (
    "app.kubernetes.io/version",
    "helm.sh/chart",
    "chart",
    "version",
    "controller-revision-hash",
    "pod-template-generation",
    "pod-template-hash",
)


def lasting(labels: Mapping[str, str]) -> dict[str, str]:
    """Those to select by: an upgrade does not change them."""
    naming = {key: value for key, value in labels.items() if key in NAMING_LABELS}
    return naming or {key: value for key, value in labels.items() if key not in CHANGING_LABELS}


def replacing(item: Item, path: str, value: object) -> str:
    patch = _quoted([{"op": "add", "path": path, "value": value}])
    return f"`{item.kubectl('patch')} --type=json -p {patch}`"


def labelling(item: Item, labels: Mapping[str, str]) -> str:
    pairs = shlex.join(f"{key}={value}" for key, value in labels.items())
    return f"`{item.kubectl('label')} --overwrite {pairs}`"


def new_service(instance: Instance, pod: Item, wanted: Mapping[str, str]) -> str:
    if instance.exporter is AGENT:
        return _shipped(pod.namespace, wanted)
    labels = lasting(pod.labels)
    metadata = {"name": f"{instance.exporter.name}-metrics", "namespace": pod.namespace}
    spec = {"selector": labels, "ports": [{"name": "metrics", "port": instance.port}]}
    service = {"metadata": metadata | {"labels": labels}, "spec": spec}
    return _creating({"apiVersion": "v1", "kind": "Service", **service})


def new_monitor(instance: Instance, service: Item, port: Json, wanted: Mapping[str, str]) -> str:
    """`wanted` are the labels by which Prometheus selects monitors."""
    if instance.exporter is AGENT:
        return _shipped(service.namespace, wanted)
    # A Service's only port may have no name.
    endpoint = {"port": port["name"]} if "name" in port else {}
    spec = {
        "selector": {"matchLabels": lasting(service.labels)},
        "endpoints": [endpoint | {"honorLabels": True}],
    }
    metadata = {"name": service.name, "namespace": service.namespace, "labels": dict(wanted)}
    kind = {"apiVersion": "monitoring.coreos.com/v1", "kind": "ServiceMonitor"}
    return _creating({**kind, "metadata": metadata, "spec": spec})


def granting(account: tuple[str, str], namespace: str, resources: Sequence[str]) -> str:
    create, name = f"kubectl -n {namespace} create", "prometheus-discovery"
    return (
        f"`{create} role {name} --verb=get,list,watch --resource={','.join(resources)} && "
        f"{create} rolebinding {name} --role={name} "
        f"--serviceaccount={shlex.quote(':'.join(account))}`"
    )


def _shipped(namespace: str, labels: Mapping[str, str]) -> str:
    flags = (f"--label={key}={value}" for key, value in labels.items())
    command = shlex.join(("kubexpu", "monitoring", "operator", "-n", namespace, *flags))
    return f"`{command} | kubectl apply -f -`"


def _creating(item: Json) -> str:
    return f"`echo {_quoted(item)} | kubectl apply -f -`"


def _quoted(value: object) -> str:
    return shlex.quote(json.dumps(value, separators=(",", ":")))
