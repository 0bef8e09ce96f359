"""deploy/kubexpu.yaml, applied with kubectl, and what Helm does in a cluster that is not blank."""

import json

import pytest
from cluster.harness import IDLE, container, eventually, pod, vnpu
from monitoring.live.conftest import Monitored

from chart.releases import (
    ENFORCE,
    HOOKS,
    Release,
    always_routed,
    is_routed,
    kubectl,
    new_space,
    without_kubexpu,
)
from kubexpu.chart import chart_path
from kubexpu.sandbox.prometheus import url_of
from release.chart import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

MANIFEST = str(ROOT / "deploy/kubexpu.yaml")
OPERATOR = "monitoring.coreos.com"


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory, image):
    parent, options = (
        tmp_path_factory.mktemp("manifest"),
        ("--pod-security=restricted", "--prometheus"),
    )
    with without_kubexpu(parent, [("910b", "containerd")], [image], *options) as sandbox:
        yield sandbox


def define(sandbox, kind, plural):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": OPERATOR,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definition = {"metadata": {"name": f"{plural}.{OPERATOR}"}, "spec": spec}
    sandbox.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    eventually(lambda: sandbox.call("GET", f"/apis/{OPERATOR}/v1/{plural}"))


def test_the_manifest_installs_survives_applying_again_and_goes(sandbox):
    kubectl(sandbox, "apply", "-f", MANIFEST)
    (release := Release(sandbox)).settled()
    space = new_space(sandbox, "tenant")
    space.create(pod("slice", container(vnpu(8, 50))))
    assert space.step("slice")["total_mib"] == 8192

    prometheus = Monitored(sandbox.layout.directory)
    prometheus.url = url_of(sandbox.layout)
    prometheus.reads("sum(kubexpu_agent_chips)", 8)
    prometheus.reads("count(kubexpu_scheduler_info)", 2)

    with always_routed(space):
        kubectl(sandbox, "apply", "-f", MANIFEST)
        kubectl(sandbox, "apply", "--server-side", "-f", MANIFEST)

    def trusted():
        return sandbox.call("GET", HOOKS)["webhooks"][0]["clientConfig"].get("caBundle")

    secret = f"{release.space.path}/secrets/kubexpu-webhook"
    for method in ("DELETE", "PATCH"):
        before, spoilt = trusted(), dict.fromkeys(sandbox.call("GET", secret)["data"], "AAAA")
        sandbox.call(method, secret, {"data": spoilt} if method == "PATCH" else None)
        eventually(lambda before=before: trusted() != before and is_routed(space), 20)
    sandbox.call("DELETE", HOOKS)
    kubectl(sandbox, "apply", "-f", MANIFEST)
    eventually(lambda: is_routed(space), 20)

    clean = ("cluster", "clean", f"--kubeconfig={sandbox.layout.kubeconfig}", "--json")
    assert "still runs on node-0" in sandbox.command(*clean, "--wait-seconds=0").stderr
    release.space.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mine"}})
    kubectl(sandbox, "delete", "-f", MANIFEST, "-l", "app.kubernetes.io/name=kubexpu")
    assert json.loads(sandbox.command(*clean).stdout) == {"cleaned": ["node-0"]}
    assert "kubexpu.io/inventory" not in sandbox.node("node-0")["metadata"]["annotations"]
    assert '"total_mib":8192' in space.shell("slice", "cardprobe ascend info")
    assert sandbox.call("GET", release.space.path)["status"]["phase"] == "Active"
    assert sandbox.call("GET", f"{release.space.path}/configmaps/mine")
    assert kubectl(sandbox, "get", "-f", MANIFEST, "--ignore-not-found", "-o", "name").split() == [
        "namespace/kubexpu"
    ]
    space.clear()


def test_pod_security_is_never_lowered_for_a_namespace_of_others(sandbox):
    labelled, shared = new_space(sandbox, "strict", "baseline"), new_space(sandbox, "shared")
    shared.create(pod("theirs", container({}, IDLE)))
    sandbox.call("PATCH", shared.path, {"metadata": {"labels": {ENFORCE: None}}})
    for space, level in ((labelled, "baseline"), (shared, None)):
        output = (release := Release(sandbox, space.name)).install(status=1)
        assert f"kubectl label --overwrite namespace {space.name} {ENFORCE}=privileged" in output
        assert sandbox.call("GET", space.path)["metadata"]["labels"].get(ENFORCE) == level
    release.uninstall()
    left = kubectl(sandbox, "get", "clusterroles,clusterrolebindings", "-o", "name")
    assert "kubexpu-prepare" not in left


def test_the_monitors_get_what_the_clusters_prometheus_selects_by(sandbox):
    kinds = ("Prometheus", "ServiceMonitor", "PrometheusRule")
    for kind, plural in zip(
        kinds, ("prometheuses", "servicemonitors", "prometheusrules"), strict=True
    ):
        define(sandbox, kind, plural)
    spec = {
        "serviceAccountName": "scraper",
        "serviceMonitorSelector": {"matchLabels": {"release": "theirs"}},
        "ruleSelector": {},
    }
    theirs = {"apiVersion": f"{OPERATOR}/v1", "kind": "Prometheus", "metadata": {"name": "p"}}
    path = f"/apis/{OPERATOR}/v1/namespaces/monitoring/prometheuses"
    sandbox.call("POST", path, theirs | {"spec": spec})
    release = Release(sandbox, "watched")
    release.helm("install", "kubexpu", str(chart_path()), "--create-namespace", "--no-hooks")
    found = kubectl(sandbox, "get", "servicemonitors", "-A", "-l", "release=theirs", "-o", "name")
    assert len(found.split()) == 2
    scraper = "--as=system:serviceaccount:monitoring:scraper"
    kubectl(sandbox, "auth", "can-i", "list", "endpoints", "-n", "watched", scraper)
    release.helm("uninstall", "kubexpu", "--no-hooks")
