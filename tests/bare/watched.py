"""A cluster with exporters and a real Prometheus, whose pods are objects with real addresses.

The Prometheus Operator does not run. Its kinds are defined, and its jobs are written by hand.
"""

import asyncio
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import yaml
from cluster.harness import Namespace, Sandbox, eventually

from bare import exporter
from kubexpu.host.doctor.metrics.walk import Walk
from kubexpu.kube.api import connect
from kubexpu.kube.definitions import DEFINITIONS
from kubexpu.monitoring import parts
from kubexpu.sandbox.prometheus_programs import fetch_prometheus

GROUP = "monitoring.coreos.com"
KINDS = {
    "ServiceMonitor": "servicemonitors",
    "PodMonitor": "podmonitors",
    "Prometheus": "prometheuses",
    "PrometheusRule": "prometheusrules",
}
GPUS, MONITORING = "gpu-operator-resources", "monitoring"

POD_NETWORK = "10.200.1.0/24"
"""Inside the control plane's own network, which has no way out."""
UNSCRAPED, SCRAPED, RENAMED, DROPPED, TWICE, LIMITED = (f"10.200.1.{n}" for n in range(1, 7))
BY_TLS, AS_SHIPPED, PROMETHEUS = "10.200.1.9", "10.200.1.10", "10.200.1.90"
NAMED_PORT = 9555


def job(name, *addresses, ports=(9400, 8082), **settings):
    # As the Operator does, it labels each target with the exporter's pod.
    group = {
        "targets": [f"{address}:{port}" for address in addresses for port in ports],
        "labels": {"namespace": GPUS, "pod": "exporter"},
    }
    return {"job_name": name, "honor_labels": True, "static_configs": [group]} | settings


def shipped_job():
    """The agents' ServiceMonitor, in the words of prometheus.yml."""
    (endpoint,) = parts.monitors(parts.Site())[0]["spec"]["endpoints"]
    rules = [
        {key.replace("Label", "_label"): value for key, value in rule.items()}
        for rule in endpoint["relabelings"]
    ]
    shipped = job("shipped", AS_SHIPPED, ports=[9400], relabel_configs=rules)
    shipped["static_configs"][0]["labels"]["__meta_kubernetes_pod_node_name"] = "c172"
    return shipped | {"honor_labels": endpoint["honorLabels"]}


JOBS = [
    shipped_job(),
    job(f"serviceMonitor/{GPUS}/dcgm/0", SCRAPED, TWICE, exporter.WITH_SLOW_CLOCK),
    job("annotated", TWICE),
    job("renamed", RENAMED, honor_labels=False),
    job("limited", LIMITED, sample_limit=2),
    job("tls", BY_TLS, scheme="https"),
    job("by-service-name", "localhost", ports=[NAMED_PORT]),
    job(
        "thrifty",
        DROPPED,
        metric_relabel_configs=[
            {"action": "keep", "source_labels": ["__name__"], "regex": "go_.*"}
        ],
    ),
]


@contextmanager
def watched_cluster(control_plane):
    cluster = Watched(control_plane.layout)
    configuration = control_plane.layout.directory / "prometheus.yml"
    settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": JOBS}
    configuration.write_text(yaml.safe_dump(settings))
    prometheus = [
        str(fetch_prometheus()),
        f"--config.file={configuration}",
        f"--storage.tsdb.path={configuration.with_suffix('')}",
        "--web.external-url=https://example.org/watch",
    ]
    ports = map(str, (9400, 8082, NAMED_PORT))
    control_plane.start("ip", ["ip", "address", "add", POD_NETWORK, "dev", "lo"]).wait()
    try:
        control_plane.start("exporters", [sys.executable, "-P", exporter.__file__, *ports])
        control_plane.start("prometheus", prometheus)
        cluster.prometheus_arguments = prometheus[1:]
        for kind, plural in KINDS.items():
            cluster.call("POST", DEFINITIONS, _definition(kind, plural))
        for name in (GPUS, MONITORING):
            cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        for plural in KINDS.values():
            eventually(lambda plural=plural: cluster.call("GET", f"/apis/{GROUP}/v1/{plural}"))
        yield cluster
    finally:
        control_plane.start("ip", ["ip", "address", "del", POD_NETWORK, "dev", "lo"]).wait()
        control_plane.stop_all()
    for plural in KINDS.values():
        cluster.call("DELETE", f"{DEFINITIONS}/{plural}.{GROUP}")
    eventually(lambda: GROUP not in str(cluster.call("GET", DEFINITIONS)))


def _definition(kind, plural):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return {"metadata": {"name": f"{plural}.{GROUP}"}, "spec": spec}


class Watched(Sandbox):
    def __init__(self, layout):
        super().__init__(layout.directory)
        self.prometheus_arguments = []

    def node_with(self, name="c172", capacity=None, annotations=None):
        status = {
            "capacity": {"nvidia.com/gpu": "4"} if capacity is None else capacity,
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        metadata = {"name": name, "annotations": annotations or {}}
        self.call("POST", "/api/v1/nodes", {"metadata": metadata, "status": status})

    def running(self, name, container, address, labels, on="c172", namespace=GPUS, waiting=None):
        path = f"/api/v1/namespaces/{namespace}/pods"
        spec = {"nodeName": on, "containers": [container]}
        self.call("POST", path, {"metadata": {"name": name, "labels": labels}, "spec": spec})
        state = {"waiting": {"reason": waiting}} if waiting else {"running": {}}
        status = {
            "phase": "Running",
            "podIP": address,
            "podIPs": [{"ip": address}],
            "conditions": [{"type": "Ready", "status": str(not waiting)}],
            "containerStatuses": [{"name": container["name"], "state": state}],
        }
        self.call("PATCH", f"{path}/{name}/status", {"status": status})

    def prometheus_pod(self, **options):
        container = {"name": "p", "image": "a/prometheus:v2", "args": self.prometheus_arguments}
        self.running("prometheus-k8s-0", container, PROMETHEUS, {}, namespace=MONITORING, **options)

    def service(self, labels, selector, port, name="nvidia-dcgm-exporter", annotations=None):
        metadata = {"name": name, "labels": labels, "annotations": annotations or {}}
        spec = {"selector": selector, "ports": [port]}
        Namespace(self, GPUS).create(
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
        )

    def custom(self, kind, name, spec, namespace=GPUS, labels=None):
        metadata = {"name": name, "labels": labels or {}}
        item = {"apiVersion": f"{GROUP}/v1", "kind": kind, "metadata": metadata, "spec": spec}
        self.call("POST", f"/apis/{GROUP}/v1/namespaces/{namespace}/{KINDS[kind]}", item)

    def grant(self, account, *resources, verbs=("get", "list", "watch")):
        """In the whole cluster, to a service account in the namespace of Prometheus."""
        rbac = "rbac.authorization.k8s.io"
        metadata = {"name": f"watched-{account}", "labels": {"test": "watched"}}
        rule = {"apiGroups": ["", GROUP], "resources": resources, "verbs": verbs}
        self.call("POST", f"/apis/{rbac}/v1/clusterroles", {"metadata": metadata, "rules": [rule]})
        binding = {
            "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": MONITORING}],
        }
        self.call("POST", f"/apis/{rbac}/v1/clusterrolebindings", binding)

    def kubeconfig_of(self, account):
        path = f"/api/v1/namespaces/{MONITORING}/serviceaccounts"
        self.call("POST", path, {"metadata": {"name": account}})
        token = self.call("POST", f"{path}/{account}/token", {"spec": {}})["status"]["token"]
        config = yaml.safe_load(self.layout.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": token}
        (file := self.layout.directory / f"{account}.conf").write_text(yaml.safe_dump(config))
        return file

    def clear(self):
        rbac = "/apis/rbac.authorization.k8s.io/v1"
        for space in (GPUS, MONITORING):
            for kind in ("pods", "services", "serviceaccounts"):
                self.call("DELETE", f"/api/v1/namespaces/{space}/{kind}", gracePeriodSeconds=0)
            for kind in ("roles", "rolebindings"):
                self.call("DELETE", f"{rbac}/namespaces/{space}/{kind}")
            for kind in KINDS.values():
                self.call("DELETE", f"/apis/{GROUP}/v1/namespaces/{space}/{kind}")
        for kind in ("clusterroles", "clusterrolebindings"):
            self.call("DELETE", f"{rbac}/{kind}", labelSelector="test=watched")
        self.call("PATCH", f"/api/v1/namespaces/{GPUS}", {"metadata": {"labels": None}})
        self.call("DELETE", "/api/v1/nodes")

    def ask(self, question, kubeconfig=None):
        async def ask():
            async with connect(kubeconfig or self.layout.kubeconfig) as api:
                return await question(api)

        return asyncio.run(ask())

    def reports(self, kubeconfig=None, **options):
        return self.ask(lambda api: Walk(api, **options).reports(), kubeconfig)

    def finds(self, hop, *kinds):
        """The one report's first broken hop has just these findings. Returns the first."""

        def found():
            (report,) = self.reports()
            step = report.first_broken
            seen = step and (step.name, *(each.kind for each in step.findings))
            assert seen == (hop, *kinds), "\n".join(report.lines())
            return step.findings[0]

        return eventually(found, seconds=20)

    def is_whole(self):
        def whole():
            reports = self.reports()
            for report in reports:
                assert report.verdict() == "no finding", "\n".join(report.lines())
            return reports

        return eventually(whole, seconds=20)

    def mend(self, finding):
        """Runs the command in its fix, as a user would."""
        (command,) = re.findall(r"`(.+?)`", finding.fix)
        programs = (Path(self.layout.kubectl()[0]).parent, Path(sys.executable).parent)
        environment = os.environ | {
            "PATH": os.pathsep.join((*map(str, programs), os.environ["PATH"])),
            "KUBECONFIG": str(self.layout.kubeconfig),
            "KUBECACHEDIR": str(self.layout.directory / "kubectl-cache"),
        }
        result = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command], env=environment, capture_output=True
        )
        assert result.returncode == 0, (command, result.stderr)
