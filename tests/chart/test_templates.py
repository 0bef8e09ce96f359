"""What the chart renders, with real Helm and no cluster."""

import json
import re

import pytest
import typer.main
import yaml

from chart.releases import render
from kubexpu.chart import chart_path
from kubexpu.cli.main import app
from kubexpu.monitoring import parts
from release.chart import ROOT, derived_files
from release.project import VERSION

GROUPS = ("image", "agent", "scheduler", "routing", "metrics", "hooks")
AGENT, SCHEDULER = ("DaemonSet", "kubexpu-agent"), ("Deployment", "kubexpu-scheduler")


def pod_specs(items):
    return [
        each["spec"]["template"]["spec"]
        for each in items.values()
        if "template" in each.get("spec", ())
    ]


def with_values(tmp_path, values, *options):
    (file := tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    return render(f"--values={file}", *options)


def options_of(workload):
    """As the command itself reads its arguments."""
    name, *arguments = workload["spec"]["template"]["spec"]["containers"][0]["args"]
    command = typer.main.get_command(app).get_command(None, name)
    return command.make_context(name, arguments + ["--node=n"] * (name == "agent")).params


def test_the_manifests_and_values_are_what_the_chart_gives():
    stale = [path.name for path, text in derived_files() if path.read_text() != text]
    assert not stale, "run scripts/chart"
    chart = yaml.safe_load((chart_path() / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == VERSION


def test_the_defaults_are_the_commands_own():
    items = render()
    for workload, differing in (
        (items[AGENT], {"host_root", "probe_port"}),
        (items[SCHEDULER], {"runtime_class"}),
    ):
        given = options_of(workload)
        del workload["spec"]["template"]["spec"]["containers"][0]["args"][1:]
        plain = options_of(workload)
        assert {name for name in given if str(given[name]) != str(plain[name])} == differing


def test_values_reach_the_commands_as_they_were_written(tmp_path):
    odd = 'a "b": {c} #d'
    agent = {"slicesPerCard": 4, "cceNames": True, "evictOnFault": True, "resetIdleChips": True}
    agent |= {"driverFiles": [f"/{odd}"], "tolerateProcesses": [odd], "metricsAddresses": ["::1"]}
    scheduler = {"alsoServe": ["volcano"], "tiers": ["rack=a.io/r"], "turnAfterSeconds": 86400000}
    values = {"agent": agent, "scheduler": scheduler, "metrics": {"names": []}}
    values |= {"installDefinitions": False, "runtimeClasses": {"nvidia": "", "ascend": "runc"}}
    items = with_values(tmp_path, values | {"profiles": {"ascend": f"# {odd}\n"}}, "-n", "7")
    assert (
        options_of(items[AGENT]).items()
        >= {
            "slices_per_card": 4,
            "cce_names": True,
            "evict_on_fault": True,
            "reset_idle_chips": True,
            "metrics_names": "none",
            "profiles": "7/kubexpu-profiles",
        }.items()
    )
    lists = options_of(items[AGENT]) | options_of(items[SCHEDULER])
    for name, value in {
        "driver_file": f"/{odd}",
        "tolerate_process": odd,
        "metrics_address": "::1",
        "also_serve": "volcano",
        "tier": "rack=a.io/r",
        "runtime_class": "ascend=runc",
    }.items():
        assert list(map(str, lists[name])) == [value]
    assert (
        options_of(items[SCHEDULER]).items()
        >= {
            "turn_after": 86400000,
            "definitions": False,
            "lease": "7/kubexpu-scheduler",
            "agent_user": "system:serviceaccount:7:kubexpu-agent",
        }.items()
    )
    assert items["ConfigMap", "kubexpu-profiles"]["data"] == {"ascend.toml": f"# {odd}\n"}
    assert "customresourcedefinitions" not in str(items["ClusterRole", "kubexpu-scheduler"])


@pytest.mark.parametrize(
    ("image", "name"),
    [
        ({"registry": "mirror.test:5000/tools/"}, f"mirror.test:5000/tools/kubexpu:{VERSION}"),
        ({"registry": "", "tag": 20261230}, "kubexpu:20261230"),
        ({"tag": "1", "digest": "sha256:" + "0" * 64}, "localhost/kubexpu@sha256:" + "0" * 64),
    ],
)
def test_every_pod_pulls_from_the_chosen_registry(tmp_path, image, name):
    values = {"image": image | {"pullSecrets": ["key"]}, "agent": {"setUpRuntime": True}}
    specs = pod_specs(with_values(tmp_path, values))
    assert len(specs) == 4
    for spec in specs:
        assert spec["imagePullSecrets"] == [{"name": "key"}]
        for each in spec["containers"] + spec.get("initContainers", []):
            assert each["image"] == name
            assert each["resources"]["requests"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--set=agent.slicePerCard=2", "slicePerCard"),
        ("--set=replicas=2", "replicas"),
        ("--set=agent.slicesPerCard=0", "slicesPerCard"),
        ("--set=scheduler.replicas=null", "replicas"),
        ("--set=image.tag=null", "tag"),
        ("--set=agent.driverFiles={etc/a}", "driverFiles"),
        ("--set=agent.probePort=9400", "must differ"),
        ("--set=image.registry=https://mirror.test", "registry"),
        ("--set=scheduler.alsoServe={default-scheduler}", "alsoServe"),
        ("--set=metrics.names={nvml}", "names"),
        ("--set=profiles.amd=x", "amd"),
        ("--set=routing.namespaces={a} --kube-version=1.20.3", "routing.namespaceLabels"),
        ("--kube-version=1.19.0", "kubeVersion"),
    ],
)
def test_a_wrong_value_is_refused_by_name(options, cause):
    with pytest.raises(ValueError, match=cause):
        render(*options.split())


def test_a_list_or_a_map_that_is_left_blank_is_empty(tmp_path):
    def emptied(values, blank):
        return {
            name: emptied(value, blank) if name in GROUPS else blank(value)
            for name, value in values.items()
            if isinstance(value, dict | list) and name not in ("resources", "runtimeClasses")
        }

    defaults = yaml.safe_load((chart_path() / "values.yaml").read_text())
    blank = with_values(tmp_path, emptied(defaults, lambda _: None))
    assert blank == with_values(tmp_path, emptied(defaults, lambda value: type(value)()))
    rights = render("--set=runtimeClasses=null")["ClusterRole", "kubexpu-scheduler"]
    assert "runtimeclasses" not in str(rights)


@pytest.mark.parametrize(
    ("version", "budget", "conditions", "policies"),
    [
        ("1.20.3", "policy/v1beta1", False, False),
        ("v1.27.16-eks-a737599", "policy/v1", False, False),
        ("1.29.4+k3s1", "policy/v1", True, False),
        ("1.30.0", "policy/v1", True, True),
    ],
)
def test_a_cluster_gets_only_what_its_version_serves(version, budget, conditions, policies):
    items = render(f"--kube-version={version}")
    assert items["PodDisruptionBudget", "kubexpu-scheduler"]["apiVersion"] == budget
    assert ("matchConditions" in json.dumps(list(items.values()))) == conditions
    assert (("ValidatingAdmissionPolicy", "kubexpu-agent-node") in items) == policies


def test_the_monitors_are_those_that_the_command_prints():
    items = render("--api-versions=monitoring.coreos.com/v1/ServiceMonitor", "-n", "cards")
    plain = render("-n", "cards")
    for part, rendered in ((parts.Part.OPERATOR, items), (parts.Part.ANNOTATIONS, plain)):
        for item in yaml.safe_load_all(parts.render(part, parts.Site("cards"))):
            assert rendered[item["kind"], item["metadata"]["name"]] == item
    dashboard = items["ConfigMap", "kubexpu-dashboard"]["data"]["kubexpu.json"]
    assert json.loads(dashboard) == json.loads((parts.FILES / "dashboard.json").read_text())


def test_an_install_gives_rights_to_its_own_accounts_alone():
    items = render()
    subjects = {
        (subject["kind"], subject["name"], subject["namespace"])
        for item in items.values()
        for subject in item.get("subjects", ())
    }
    assert subjects == {(*key, "kubexpu") for key in items if key[0] == "ServiceAccount"}
    assert "aggregate-to" not in str(items)


def test_only_the_agent_has_the_host():
    items = render()
    agent = items.pop(AGENT)["spec"]["template"]["spec"]
    assert agent["containers"][0]["securityContext"]["privileged"]
    assert {"path": "/", "type": "Directory"} in [each["hostPath"] for each in agent["volumes"]]
    for spec in pod_specs(items):
        assert not spec.keys() & {"volumes", "hostNetwork", "hostPID"}
        context = spec["containers"][0]["securityContext"]
        assert context["runAsNonRoot"] is context["readOnlyRootFilesystem"] is True
        assert context["capabilities"] == {"drop": ["ALL"]}


def test_only_an_agents_eviction_needs_the_webhook_to_answer():
    hooks = (hook for item in render().values() for hook in item.get("webhooks", ()))
    (closed,) = (hook for hook in hooks if hook["failurePolicy"] != "Ignore")
    (condition,) = closed["matchConditions"]
    assert condition["expression"].endswith("== 'system:serviceaccount:kubexpu:kubexpu-agent'")


def test_each_claim_of_the_security_page_names_a_test_that_exists():
    page = (ROOT / "docs/architecture/security.md").read_text()
    claims = [row for row in page.splitlines() if row.startswith("| ") and "| Test |" not in row]
    assert len(claims) > 20
    for claim in claims:
        named = re.findall(r"\[`(test_\w+)`\]\(\.\./\.\./(tests/[\w/]+\.py)\)", claim)
        assert named, claim
        for name, file in named:
            assert f"\ndef {name}(" in (ROOT / file).read_text(), name
