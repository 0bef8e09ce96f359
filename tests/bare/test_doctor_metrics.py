"""Each way in which a healthy exporter's metrics fail to arrive. Where the fix is a command, it is
run, and the walk must then get further."""

import json
import socket

import pytest
from cluster.harness import eventually

from bare import exporter, watched
from bare.watched import GPUS, MONITORING, SCRAPED, UNSCRAPED
from benchmarks._objects import node as agents_node
from kubexpu.host.doctor.metrics.walk import check_metrics
from kubexpu.host.doctor.report import State
from kubexpu.kube.installation import AGENT_LABELS

APP = {"app": "nvidia-dcgm-exporter"}
POD_LABELS = APP | {"name": "dcgm", "controller-revision-hash": "5d8f"}
VERSION = "app.kubernetes.io/version"
RELEASE = {"release": "stack"}
PORT = {"name": "metrics", "port": 9400}


@pytest.fixture(scope="module")
def stage(control_plane):
    with watched.watched_cluster(control_plane) as cluster:
        yield cluster


@pytest.fixture
def cluster(stage):
    yield stage
    stage.clear()


def dcgm(cluster, address=UNSCRAPED, on="c172", port=9400, **options):
    container = {
        "name": "exporter",
        "image": "nvidia/k8s/dcgm-exporter:2.3.1",
        "env": [{"name": "DCGM_EXPORTER_LISTEN", "value": f":{port}"}],
        "ports": [{"name": "gpu-metrics", "containerPort": port}],
    }
    cluster.node_with(on)
    cluster.running(f"dcgm-{on}", container, address, POD_LABELS, on, **options)


def npu(cluster, address):
    container = {
        "name": "npu-exporter",
        "image": "npu-exporter:v6",
        "args": ["umask 027;npu-exporter -port=8082 -ip=0.0.0.0 -updateTime=5"],
        "ports": [{"name": "http", "containerPort": 8082}],
    }
    cluster.node_with("atlas", {"huawei.com/Ascend910": "8"})
    cluster.running("npu-exporter-x", container, address, {"app": "npu-exporter"}, "atlas")


def operator(cluster, rights=True, **changes):
    """As kube-prometheus-stack sets it up."""
    spec = {
        "serviceAccountName": "prometheus-k8s",
        "serviceMonitorSelector": {"matchLabels": RELEASE},
        "serviceMonitorNamespaceSelector": {},
        "podMonitorSelector": {"matchLabels": RELEASE},
        "podMonitorNamespaceSelector": {},
    }
    cluster.custom("Prometheus", "k8s", spec | changes, MONITORING)
    cluster.prometheus_pod()
    if rights:
        cluster.grant("prometheus-k8s", "pods", "services", "endpoints")


def monitor(cluster, namespace=GPUS, labels=RELEASE, **changes):
    spec = {"selector": {"matchLabels": APP}, "endpoints": [{"port": "metrics"}]}
    cluster.custom("ServiceMonitor", "dcgm", spec | changes, namespace, labels)


def waits_only_for_the_operator(cluster):
    assert "The objects are right" in cluster.finds("target", "no-target").fix


def test_every_pod_runs_and_the_node_has_four_gpus_but_nothing_exposes_them(cluster):
    dcgm(cluster)
    operator(cluster)
    cluster.running("nvidia-dcgm-5v", {"name": "dcgm", "image": "dcgm"}, "10.200.1.50", {})
    cluster.service({}, {"app": "nvidia-dcgm"}, {"port": 5555}, name="nvidia-dcgm")
    others = {"selector": {"matchLabels": {"app": "etcd"}}, "endpoints": [{"port": "metrics"}]}
    cluster.custom("ServiceMonitor", "etcd", others, MONITORING, RELEASE)

    result = cluster.command("doctor", "metrics", "--kubeconfig", str(cluster.layout.kubeconfig))
    assert result.returncode == 1, result.stderr
    assert result.stdout.startswith("metrics of dcgm-exporter: first broken: service\n")
    assert "card: 4 cards on 1 node" in result.stdout
    assert "exporter: 1 of 1 read" in result.stdout
    cluster.mend(cluster.finds("service", "no-service"))
    cluster.mend(cluster.finds("monitor", "no-monitor"))
    waits_only_for_the_operator(cluster)


def test_the_operator_ignores_annotations(cluster):
    dcgm(cluster)
    operator(cluster)
    cluster.service(APP, APP, PORT, annotations={"prometheus.io/scrape": "true"})
    cluster.mend(cluster.finds("monitor", "annotations-only"))
    waits_only_for_the_operator(cluster)


@pytest.mark.parametrize(
    ("selector", "port", "kind"),
    [
        ({"app": "dcgm-exporter"}, PORT, "service-selector"),
        (APP, PORT | {"targetPort": "http"}, "service-port"),
    ],
)
def test_a_service_that_misses_the_exporter(cluster, selector, port, kind):
    dcgm(cluster)
    operator(cluster)
    monitor(cluster)
    cluster.service(APP, selector, port)
    cluster.mend(cluster.finds("service", kind))
    waits_only_for_the_operator(cluster)


def test_a_fix_leaves_the_service_of_another_daemon_set_alone(cluster):
    dcgm(cluster)
    cluster.node_with("older")
    container = {"name": "dcgm-exporter", "image": "exporter"}
    cluster.running("legacy", container, SCRAPED, {"app": "legacy"}, "older")
    operator(cluster)
    monitor(cluster)
    cluster.service(APP, {"app": "legacy"}, PORT)
    cluster.mend(cluster.finds("service", "no-service"))
    waits_only_for_the_operator(cluster)


MONITOR_TRAPS = {
    "the pods' labels": (
        {"selector": {"matchLabels": {"name": "dcgm"}}},
        ("monitor", "monitor-selector", "the Service's are what counts"),
    ),
    "last release's version": (
        {"selector": {"matchLabels": APP | {VERSION: "2.3.1"}}},
        ("monitor", "monitor-selector", "changes with each upgrade"),
    ),
    "the port's number": (
        {"endpoints": [{"port": "9400"}]},
        ("monitor", "monitor-port", "is named metrics"),
    ),
    "the container's name for the port": (
        {"endpoints": [{"port": "gpu-metrics"}]},
        ("monitor", "monitor-port", "asks for port gpu-metrics"),
    ),
    "another path": (
        {"endpoints": [{"port": "metrics", "path": "/gpu/metrics"}]},
        ("monitor", "monitor-path", "/gpu/metrics"),
    ),
    "beside Prometheus": (
        {"namespace": MONITORING},
        ("monitor", "monitor-namespace", "it looks in monitoring"),
    ),
    "no release label": (
        {"labels": {}},
        ("selectors", "prometheus-selector", "wants release=stack"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("changes", "expected"), MONITOR_TRAPS.values(), ids=MONITOR_TRAPS)
def test_a_trap_in_the_monitor(cluster, changes, expected):
    dcgm(cluster)
    operator(cluster)
    cluster.service(APP | {VERSION: "2.4.1"}, APP, PORT)
    monitor(cluster, **changes)
    finding = cluster.finds(*expected[:2])
    assert expected[2] in " ".join((finding.problem, *finding.evidence))
    cluster.mend(finding)
    waits_only_for_the_operator(cluster)


PROMETHEUS_TRAPS = {
    "no selector": ({"serviceMonitorSelector": None}, "prometheus-selector"),
    "its own namespace only": ({"serviceMonitorNamespaceSelector": None}, "prometheus-namespace"),
    "labelled namespaces only": (
        {"serviceMonitorNamespaceSelector": {"matchLabels": {"watched": "yes"}}},
        "prometheus-namespace",
    ),
    "no rights there": ({"rights": False}, "prometheus-rights"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("changes", "kind"), PROMETHEUS_TRAPS.values(), ids=PROMETHEUS_TRAPS)
def test_a_trap_in_prometheus(cluster, changes, kind):
    dcgm(cluster)
    operator(cluster, **changes)
    cluster.service(APP, APP, PORT)
    monitor(cluster)
    cluster.mend(cluster.finds("selectors", kind))
    waits_only_for_the_operator(cluster)


def test_a_prometheus_that_keeps_monitors_to_their_own_namespace(cluster):
    dcgm(cluster)
    operator(cluster, ignoreNamespaceSelectors=True)
    cluster.service(APP, APP, PORT)
    monitor(cluster, MONITORING, namespaceSelector={"any": True})
    assert GPUS in cluster.finds("selectors", "prometheus-namespace").fix


def test_a_port_without_a_name(cluster):
    dcgm(cluster)
    operator(cluster)
    cluster.service(APP, APP, {"port": 9400})
    monitor(cluster)
    cluster.mend(cluster.finds("monitor", "monitor-port"))
    waits_only_for_the_operator(cluster)


def test_a_monitor_with_no_operator(cluster):
    dcgm(cluster)
    cluster.prometheus_pod()
    cluster.service(APP, APP, PORT)
    assert "honor_labels" in cluster.finds("target", "no-target").fix
    monitor(cluster)
    cluster.finds("selectors", "no-operator")


def test_npu_exporter_behind_a_pod_monitor(cluster):
    npu(cluster, UNSCRAPED)
    operator(cluster)
    spec = {
        "selector": {"matchLabels": {"app": "npu-exporter"}},
        "podMetricsEndpoints": [{"port": "metrics"}],
    }
    cluster.custom("PodMonitor", "ascend", spec, labels=RELEASE)
    cluster.mend(cluster.finds("monitor", "monitor-port"))
    waits_only_for_the_operator(cluster)


def test_the_shipped_service_and_monitor_pass_every_hop_up_to_the_target(cluster):
    cluster.node_with(annotations=agents_node("c172")["metadata"]["annotations"])
    cluster.running("agent-x", {"name": "agent", "image": "kubexpu"}, UNSCRAPED, AGENT_LABELS)
    operator(cluster)
    finding = cluster.finds("service", "no-service")
    assert f"kubexpu monitoring operator -n {GPUS} --label=release=stack" in finding.fix
    cluster.mend(finding)
    waits_only_for_the_operator(cluster)


def test_by_the_shipped_monitors_rules_only_a_tenants_series_name_a_pod(cluster):
    cluster.prometheus_pod()
    path = f"/api/v1/namespaces/{MONITORING}/pods/prometheus-k8s-0:9090/proxy/watch/api/v1/query"
    query = '{job="kubexpu-agent", __name__=~"DCGM.+|kubexpu.+|up"}'
    result = eventually(lambda: cluster.call("GET", path, query=query)["data"]["result"])
    names = ("__name__", "node", "namespace", "pod")
    assert {tuple(each["metric"].get(name) for name in names) for each in result} == {
        ("DCGM_FI_DEV_GPU_UTIL", "c172", "lab", "notebook"),
        ("DCGM_FI_DEV_GPU_UTIL", "c172", None, None),
        ("kubexpu_chip_healthy", "c172", None, None),
        ("up", "c172", None, None),
    }


def test_a_node_without_cards_and_cards_without_an_exporter(cluster):
    cluster.node_with("plain", {"cpu": "4", "nvidia.com/gpu": "0"})
    cluster.finds("card", "no-card")
    dcgm(cluster)
    cluster.node_with("forgotten")
    assert cluster.finds("exporter", "no-exporter").evidence == ("forgotten, with no taint",)
    (report,) = cluster.reports(node="c172")
    assert report.first_broken.findings[0].kind == "no-prometheus"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "hop", "kind", "text"),
    [
        ({"waiting": "CrashLoopBackOff"}, "exporter", "exporter-not-ready", "CrashLoopBackOff"),
        ({"port": 9999}, "exporter", "exporter-silent", "connection refused"),
        ({"address": exporter.WITHOUT_CARDS}, "exporter", "exporter-empty", "no DCGM_FI_*"),
        ({"address": watched.LIMITED}, "target", "target-down", "sampleLimit"),
        (
            {"address": watched.BY_TLS},
            "target",
            "target-down",
            "scheme of the monitor or job to http.",
        ),
        ({"address": watched.TWICE}, "target", "scraped-twice", "annotated, serviceMonitor/"),
        ({"address": watched.DROPPED}, "query", "series-dropped", "5 samples scraped, 1 kept"),
        ({"address": watched.RENAMED}, "query", "labels-renamed", "honorLabels: true"),
    ],
)
def test_a_fault_in_the_exporter_or_its_scrape(cluster, options, hop, kind, text):
    dcgm(cluster, **options)
    cluster.prometheus_pod()
    assert text in str(cluster.finds(hop, kind))


def test_npu_exporters_own_timestamps_on_a_node_whose_clock_is_slow(cluster):
    npu(cluster, exporter.WITH_SLOW_CLOCK)
    cluster.prometheus_pod()
    assert "honorTimestamps" in cluster.finds("query", "no-series").fix


def test_a_services_name_as_the_target_serves_for_one_node_but_not_for_two(cluster):
    dcgm(cluster, port=watched.NAMED_PORT)
    cluster.prometheus_pod()
    cluster.is_whole()
    dcgm(cluster, SCRAPED, on="c173", port=watched.NAMED_PORT)
    cluster.finds("target", "one-target")


def test_both_vendors_exporters_in_order(cluster):
    dcgm(cluster, SCRAPED)
    npu(cluster, SCRAPED)
    operator(cluster)
    cluster.service(APP, APP, PORT)
    monitor(cluster)
    nvidia, ascend = cluster.is_whole()
    assert nvidia.steps[3].detail == f"ServiceMonitor {GPUS}/dcgm"
    assert nvidia.steps[-1].detail == "2 series named DCGM_FI_*"
    assert ascend.steps[2].detail == "not needed, as Prometheus finds every exporter"
    assert cluster.ask(check_metrics).state is State.OK


def test_as_a_layer_of_the_doctor_it_needs_no_prometheus(cluster):
    dcgm(cluster)
    assert cluster.ask(check_metrics).detail == "the cluster has no Prometheus"
    cluster.prometheus_pod(waiting="ImagePullBackOff")
    (finding,) = cluster.ask(check_metrics).findings
    assert finding.kind == "prometheus-not-ready"
    assert finding.problem.startswith("At the target hop of the metrics of dcgm-exporter")


READABLE = ("nodes", "pods", "pods/proxy", "services", *watched.KINDS.values())


@pytest.mark.parametrize(
    ("withheld", "hop"),
    [
        ("nodes", "card"),
        ("pods", "exporter"),
        ("pods/proxy", "exporter"),
        ("servicemonitors", "service"),
        ("subjectaccessreviews", "selectors"),
    ],
)
def test_a_missing_permission_shows_as_that(cluster, withheld, hop):
    dcgm(cluster)
    operator(cluster)
    cluster.service(APP, APP, PORT)
    monitor(cluster)
    cluster.grant("viewer", *(each for each in READABLE if each != withheld))
    kubeconfig = cluster.kubeconfig_of("viewer")

    def shown():
        (report,) = cluster.reports(kubeconfig)
        step = next(step for step in report.steps if step.state is not State.OK)
        assert (step.name, step.state) == (hop, State.NOT_CHECKED), report
        assert "missing permission" in step.detail
        return f'resource "{withheld}"' in step.detail

    eventually(shown, seconds=20)


def test_an_address_at_which_no_prometheus_answers(cluster):
    dcgm(cluster)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}"
        flags = ("--kubeconfig", str(cluster.layout.kubeconfig), "--prometheus", url, "--json")
        result = cluster.command("doctor", "metrics", *flags)
    assert result.returncode == 1
    assert json.loads(result.stdout)["reports"][0]["first_broken"] == "target"
    assert "prometheus-silent" in result.stdout
    assert "secret" not in result.stdout
