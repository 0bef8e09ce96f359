import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kubexpu.model.metrics import AGENT_METRICS, AGENT_PORT, SCHEDULER_METRICS, SCHEDULER_PORT
from kubexpu.monitoring.parts import FILES, Part, Site, render
from kubexpu.sandbox.prometheus_programs import fetch_promtool

ALERT_CASES = Path(__file__).with_name("alerts.yaml")


def monitoring(*arguments):
    command = [sys.executable, "-m", "kubexpu", "monitoring", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_alerts_fire_when_they_should_and_only_then():
    command = [fetch_promtool(), "test", "rules", ALERT_CASES]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_has_a_case_in_which_it_fires():
    groups = yaml.safe_load(render(Part.ALERTS, Site()))["groups"]
    cases = yaml.safe_load(ALERT_CASES.read_bytes())["tests"]
    checks = (check for case in cases for check in case["alert_rule_test"])
    fired = {check["alertname"] for check in checks if "exp_alerts" in check}
    assert fired == {rule["alert"] for group in groups for rule in group["rules"]}


@pytest.mark.parametrize("part", [Part.ALERTS, Part.DASHBOARD])
def test_only_metrics_that_are_served_are_named(part):
    served = {
        metric.name + ("_bucket" if metric.kind == "histogram" else "")
        for metric in (*AGENT_METRICS, *SCHEDULER_METRICS)
    }
    assert set(re.findall(r"kubexpu_\w+", render(part, Site()))) < served


def test_the_dashboards_panels_do_not_overlap():
    places = [each["gridPos"] for each in json.loads(render(Part.DASHBOARD, Site()))["panels"]]
    cells = [
        (place["x"] + x, place["y"] + y)
        for place in places
        for x in range(place["w"])
        for y in range(place["h"])
    ]
    assert len(cells) == len(set(cells))
    assert max(x for x, _ in cells) == 23


def test_the_annotations_name_each_services_port():
    services = list(yaml.safe_load_all(render(Part.ANNOTATIONS, Site())))
    for service, port in zip(services, (AGENT_PORT, SCHEDULER_PORT), strict=True):
        assert service["spec"]["ports"] == [{"name": "metrics", "port": port}]
        assert service["metadata"]["annotations"]["prometheus.io/port"] == str(port)
    # With the Operator's objects they would lead to a second scrape.
    assert "prometheus.io/" not in render(Part.OPERATOR, Site())


def test_the_operators_objects_take_the_sites_namespace_and_labels():
    result = monitoring("operator", "-n", "cards", "--label", "release=true", "--label", "a.b/c=1")
    items = list(yaml.safe_load_all(result.stdout))
    assert {item["metadata"]["namespace"] for item in items} == {"cards"}
    selected = [item for item in items if item["kind"] != "Service"]
    assert [item["kind"] for item in selected] == [*["ServiceMonitor"] * 2, "PrometheusRule"]
    for item in selected:
        assert item["metadata"]["labels"].items() > {"release": "true", "a.b/c": "1"}.items()
    assert selected[0]["spec"]["namespaceSelector"] == {"matchNames": ["cards"]}
    assert selected[2]["spec"] == yaml.safe_load((FILES / "alerts.yaml").read_bytes())


def test_the_plain_jobs_and_their_rights_take_the_sites_names():
    site = Site(namespace="cards", account=("watch", "prom"))
    _, scheduler = yaml.safe_load(render(Part.SCRAPE, site))["scrape_configs"]
    assert scheduler["kubernetes_sd_configs"][0]["namespaces"] == {"names": ["cards"]}
    *_, binding = yaml.safe_load_all(render(Part.RIGHTS, site))
    assert binding["metadata"]["namespace"] == "cards"
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "prom", "namespace": "watch"}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["grafana"], "choose from operator, annotations"),
        (["operator", "--label", "release: stack"], "is not one label"),
        (["operator", "--label", "a=b,c=d"], "is not one label"),
        (["scrape", "--label", "a=b"], "is for the part `operator`"),
        (["scrape", "-n", "My Cards"], "cannot be the name of a namespace"),
    ],
)
def test_wrong_use_is_named(arguments, message):
    result = monitoring(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
