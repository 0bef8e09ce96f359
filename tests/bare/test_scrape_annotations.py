"""A real Prometheus that follows `prometheus.io/*` on Services finds what we annotate."""

import json
import sys

import pytest
import yaml
from cluster.harness import eventually
from metrics.pages import fetch_beside

from bare import exporter
from kubexpu.monitoring import parts
from kubexpu.sandbox.layout import HUB_ADDRESS
from kubexpu.sandbox.prometheus_programs import fetch_prometheus

SAID = "__meta_kubernetes_service_annotation_prometheus_io"
RULES = [
    {"action": "keep", "source_labels": [f"{SAID}_scrape"], "regex": "true"},
    {"source_labels": [f"{SAID}_path"], "regex": "(.+)", "target_label": "__metrics_path__"},
    {
        "source_labels": ["__address__", f"{SAID}_port"],
        "regex": r"(.+):\d+;(\d+)",
        "replacement": "$1:$2",
        "target_label": "__address__",
    },
]


@pytest.mark.slow
def test_both_services_are_scraped_by_their_annotations(bare, api, space, tmp_path):
    for service in parts.annotated_services(parts.Site(namespace=space.name)):
        # No controller runs here. The port is a wrong one, so only the annotation can lead there.
        subset = {"addresses": [{"ip": HUB_ADDRESS}], "ports": [{"name": "metrics", "port": 1}]}
        endpoints = {"metadata": {"name": service["metadata"]["name"]}, "subsets": [subset]}
        space.create(service)
        api.call("POST", f"{space.path}/endpoints", endpoints)
    discovery = {"role": "endpoints", "kubeconfig_file": str(api.layout.pki / "admin.conf")}
    job = {"job_name": "annotated", "kubernetes_sd_configs": [discovery], "relabel_configs": RULES}
    settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    (configuration := tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
    flags = [f"--config.file={configuration}", f"--storage.tsdb.path={tmp_path / 'data'}"]
    bare.start_kubexpu()
    bare.start("exporter", [sys.executable, "-P", exporter.__file__, "9400"])
    bare.start("prometheus", [str(fetch_prometheus()), *flags])

    def scraped_from(metric):
        reply = fetch_beside(bare.pid_of("etcd"), 9090, f"/api/v1/query?query={metric}")
        assert reply.startswith("{"), reply
        return [each["metric"]["instance"] for each in json.loads(reply)["data"]["result"]]

    try:
        for metric, port in (("kubexpu_chip_healthy", 9400), ("kubexpu_scheduler_info", 9401)):
            assert eventually(lambda m=metric: scraped_from(m), 45) == [f"{HUB_ADDRESS}:{port}"]
    finally:
        api.call("DELETE", f"{space.path}/services")
