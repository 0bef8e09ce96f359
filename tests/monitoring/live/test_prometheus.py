"""From simulated chips, through the agents and a real Prometheus, to PromQL."""

import json
import math
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from cluster.harness import eventually

from kubexpu.monitoring.parts import Part, Site, render
from monitoring.live.tenants import NODES, NVIDIA_NODE, TENANTS

MIB = 1024**2


@pytest.mark.parametrize("tenant", TENANTS, ids=lambda tenant: tenant.name)
def test_a_tenants_own_figures_come_back(sandbox, tenant):
    own = (
        f'{{node="{tenant.node}", workload_namespace="default", workload_pod="{tenant.name}", '
        f'workload_container="main", holding="{tenant.holding}"}}'
    )

    def held():
        """By the chips' own accounts. A context takes less than 1 GiB more."""
        processes = (each for chip in sandbox.accounts(tenant.node) for each in chip.processes)
        sizes = [each.memory_bytes for each in processes]
        return next((size for size in sizes if 0 <= size / MIB - tenant.mib < 1024), None)

    sandbox.reads(f"kubexpu_container_memory_used_bytes{own}", eventually(held))
    used = f"avg_over_time(kubexpu_container_compute_used_ratio{own}[10s])"
    if tenant.compute is None:
        assert not sandbox.series(used)
        assert sandbox.series('kubexpu_chip_unsupported{metric="kubexpu_chip_utilization_ratio"}')
    else:
        # The margin is for a loaded machine.
        sandbox.reads(used, pytest.approx(tenant.compute, abs=0.08 if tenant.compute else 0))
    if tenant.holding == "split":
        chips = sandbox.accounts(tenant.node)
        (size,) = (each.memory_bytes for chip in chips for each in chip.partitions)
        sandbox.reads(f"kubexpu_container_memory_limit_bytes{own}", pytest.approx(size, abs=MIB))
    if tenant.limit_mib:
        sandbox.reads(f"kubexpu_container_memory_limit_bytes{own}", tenant.limit_mib * MIB)


def test_what_the_limiter_did_comes_back(sandbox):
    sandbox.reads('kubexpu_container_compute_share_ratio{workload_pod="npu-idle"}', 0.4)
    sandbox.reads('kubexpu_container_allocations_refused_total{workload_pod="npu-idle"}', 1)
    sandbox.reads('kubexpu_container_allocations_refused_total{workload_pod="npu-30"}', 0)
    sandbox.reads('kubexpu_container_throttled_seconds_total{workload_pod="npu-idle"}', 0)
    sandbox.reads('kubexpu_container_throttled_seconds_total{workload_pod="gpu-20"} > bool 1', 1)
    sandbox.reads("sum(kubexpu_scheduler_waiting_pods)", 1)


def test_the_vendors_names_keep_the_tenants_labels(sandbox):
    busy = pytest.approx(100, abs=8)
    sandbox.reads('DCGM_FI_DEV_GPU_UTIL{namespace="default", pod="whole-gpu"}', busy)
    sandbox.reads('npu_chip_info_utilization{namespace="default", pod_name="whole-npu"}', busy)
    sandbox.reads('hami_vgpu_memory_limit_bytes{namespace="default", pod="gpu-20"}', 4096 * MIB)
    assert not [name for name in sandbox.ask("labels") if name.startswith("exported_")]
    assert not sandbox.series('{__name__=~"kubexpu_chip_.+", pod!=""}')


@pytest.mark.slow
def test_a_fault_raises_the_shipped_alert_and_healing_ends_it(sandbox):
    alert = (
        f'count(ALERTS{{alertname="KubexpuChipOutOfService", node="{NVIDIA_NODE}"}}) or vector(0)'
    )
    sandbox.command("sandbox", "fault", NVIDIA_NODE, "7", "79", check=True)
    try:
        sandbox.reads(alert, 1)
    finally:
        sandbox.command("sandbox", "fault", NVIDIA_NODE, "7", "clear", check=True)
    sandbox.reads(alert, 0)
    rules = [rule for group in sandbox.ask("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}


def test_every_query_of_the_dashboard_returns_data(sandbox):
    dashboard = json.loads(render(Part.DASHBOARD, Site()))
    chosen = {"$node": f"({'|'.join(NODES)})", "$namespace": "default"}
    for variable in dashboard["templating"]["list"][1:]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        offered = sandbox.ask(f"label/{label}/values", **{"match[]": metric})
        assert offered == chosen[f"${variable['name']}"].strip("()").split("|")
    values = chosen | {"$__rate_interval": "5m"}
    queries = [
        re.sub(r"\$\w+", lambda found: values[found[0]], target["expr"])
        for panel in dashboard["panels"]
        for target in panel.get("targets", ())
    ]

    def all_answered():
        answers = {query: [value for _, value in sandbox.series(query)] for query in queries}
        empty = [query for query, found in answers.items() if all(map(math.isnan, found))]
        assert not empty, "\n".join(empty)
        return len(answers) > 30

    sandbox.command("sandbox", "fault", NVIDIA_NODE, "6", "13", check=True)
    eventually(all_answered, seconds=30)


def test_the_doctor_finds_the_way_whole(sandbox):
    result = sandbox.command("doctor", "metrics", "--kubeconfig", str(sandbox.layout.kubeconfig))
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith("metrics of kubexpu-agent: no finding\n")
    assert "exporter: 3 of 3 read" in result.stdout
    assert "target: 3 up, in the job kubexpu-agent" in result.stdout


def test_prometheus_listens_on_the_hosts_loopback_alone(sandbox):
    port = f"{urlsplit(sandbox.url).port:04X}"
    tables = filter(Path.exists, (Path("/proc/net/tcp"), Path("/proc/net/tcp6")))
    rows = (line.split() for table in tables for line in table.read_text().splitlines())
    listening = [row[1] for row in rows if row[1].endswith(f":{port}") and row[3] == "0A"]
    assert listening == [f"0100007F:{port}"]
