"""What a tenant, an agent and the scheduler can reach. docs/architecture/security.md tells it."""

import pytest
from cluster.harness import IDLE, Refused, container, pod
from cluster.nodes import A100, ASCEND_910B

from chart.releases import new_space

REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
OWN, OTHER = A100, ASCEND_910B
OURS = {"metadata": {"annotations": {"kubexpu.io/rejection": "x"}}}


@pytest.fixture(scope="module")
def tenants(sandbox):
    """A pod on each node, under the node's name."""
    space = new_space(sandbox, "tenants", "baseline")
    space.create(*(pod(node, container({}, IDLE), nodeName=node) for node in (OWN, OTHER)))
    yield space
    space.clear()


@pytest.fixture
def as_agent(release, sandbox):
    """Tries a request with the token of one node's agent, and stores nothing."""
    (agent,) = (each for each in release.pods("agent") if each["spec"]["nodeName"] == OWN)
    token = release.token_of("agent", agent)
    return lambda method, path, body=None: sandbox.call(method, path, body, token, dryRun="All")


def may(sandbox, account, verb, resource, namespace="", name=""):
    resource, _, subresource = resource.partition("/")
    resource, _, group = resource.partition(".")
    attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    review = {
        "user": f"system:serviceaccount:{account}",
        "groups": ["system:authenticated", "system:serviceaccounts"],
        "resourceAttributes": attributes | {"namespace": namespace, "name": name},
    }
    return sandbox.call("POST", REVIEWS, {"spec": review})["status"]["allowed"]


def test_an_agent_changes_only_its_own_node_and_its_pods(release, sandbox, as_agent, tenants):
    for collection in ("/api/v1/nodes", f"{tenants.path}/pods"):
        as_agent("PATCH", f"{collection}/{OWN}", OURS)
        with pytest.raises(Refused, match=f"the agent of {OWN} may change only that node"):
            as_agent("PATCH", f"{collection}/{OTHER}", OURS)
    path = f"{release.space.path}/serviceaccounts/kubexpu-agent/token"
    unbound = sandbox.call("POST", path, {"spec": {}})["status"]["token"]
    with pytest.raises(Refused, match="token must be that of a pod"):
        sandbox.call("PATCH", f"/api/v1/nodes/{OWN}", OURS, unbound, dryRun="All")


def test_an_agent_evicts_only_the_pods_of_its_own_node(as_agent, tenants):
    def evict(name):
        as_agent("POST", f"{tenants.path}/pods/{name}/eviction", {"metadata": {"name": name}})

    evict(OWN)
    with pytest.raises(Refused, match=f"the agent of {OWN} may evict only"):
        evict(OTHER)


def test_there_an_agent_changes_only_our_annotations_and_a_nodes_own_labels(as_agent, tenants):
    node, own_pod = f"/api/v1/nodes/{OWN}", f"{tenants.path}/pods/{OWN}"
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": "gone", "uid": "0"}
    as_agent("PATCH", node, {"metadata": {"labels": {"accelerator": "any"}}})
    as_agent("PATCH", own_pod, {"metadata": {"annotations": {"huawei.com/AscendReal": "x"}}})
    for path, change in (
        (node, {"spec": {"unschedulable": True}}),
        (node, {"spec": {"taints": [{"key": "a", "effect": "NoExecute"}]}}),
        (node, {"metadata": {"ownerReferences": [owner]}}),
        (node, {"metadata": {"finalizers": ["example.io/keep"]}}),
        (node, {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}),
        (node, {"metadata": {"labels": {"node-restriction.kubernetes.io/team": "a"}}}),
        (node, {"metadata": {"labels": {"kubernetes.io/hostname": None}}}),
        (node, {"metadata": {"annotations": {"huawei.com/other": "x"}}}),
        (own_pod, {"spec": {"activeDeadlineSeconds": 1}}),
        (own_pod, {"metadata": {"labels": {"app": "anothers-service"}}}),
        (own_pod, {"metadata": {"annotations": {"example.io/other": "x"}}}),
    ):
        with pytest.raises(Refused, match="an agent may change"):
            as_agent("PATCH", path, change)


def test_an_agent_reads_pods_and_nodes_and_no_secret(release, sandbox):
    agent = f"{release.space.name}:kubexpu-agent"
    assert may(sandbox, agent, "list", "pods")
    assert may(sandbox, agent, "list", "nodes")
    assert may(sandbox, agent, "create", "events", "default")
    assert may(sandbox, agent, "list", "configmaps", release.space.name)
    for request in (
        ("get", "secrets", release.space.name, "kubexpu-webhook"),
        ("list", "configmaps", "default"),
        ("create", "pods", release.space.name),
        ("delete", "pods", "default"),
        ("create", "pods/exec", "default"),
        ("patch", "nodes/status"),
        ("get", "nodes/proxy"),
        ("delete", "nodes"),
    ):
        assert not may(sandbox, agent, *request), request


def test_the_scheduler_has_power_over_pods_and_none_over_nodes_or_secrets(release, sandbox):
    home = release.space.name
    scheduler = f"{home}:kubexpu-scheduler"
    hooks = "mutatingwebhookconfigurations.admissionregistration.k8s.io"
    for request in (
        ("create", "pods/binding", "kube-system"),
        ("patch", "pods", "kube-system"),
        ("delete", "pods", "kube-system"),
        ("patch", "configmaps", "kube-system"),
        ("patch", "persistentvolumes"),
        ("create", "customresourcedefinitions.apiextensions.k8s.io"),
        ("list", "secrets", home, "kubexpu-webhook"),
        ("create", "secrets", home),
        ("patch", hooks, "", "kubexpu"),
    ):
        assert may(sandbox, scheduler, *request), request
    for request in (
        ("list", "secrets", home),
        ("get", "secrets", "default", "kubexpu-webhook"),
        ("patch", "nodes"),
        ("create", "pods", home),
        ("create", "pods/exec", "default"),
        ("patch", hooks, "", "anothers"),
        ("patch", "customresourcedefinitions.apiextensions.k8s.io"),
        ("patch", "runtimeclasses.node.k8s.io"),
        ("create", "rolebindings.rbac.authorization.k8s.io", home),
    ):
        assert not may(sandbox, scheduler, *request), request


def test_the_hooks_keep_no_rights(release, sandbox):
    home = release.space.name
    assert not may(sandbox, f"{home}:kubexpu-prepare", "patch", "namespaces", home, home)
    assert not may(sandbox, f"{home}:kubexpu-clean", "patch", "nodes")


def test_a_pod_reaches_the_metrics_and_the_webhook_and_not_the_agents_probes(release, tenants):
    def answer(address, port):
        request = r"printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; head -1 <&3"
        return tenants.shell(OWN, f"(exec 3<>/dev/tcp/{address}/{port}; {request}) 2>&1 || true")

    tenants.started(OWN)
    agent, scheduler = (release.pods(each)[0]["status"]["podIP"] for each in ("agent", "scheduler"))
    assert "200 OK" in answer(agent, 9400)
    assert "200 OK" in answer(scheduler, 9401)
    assert "refused" not in answer(scheduler, 8443)
    assert "refused" in answer(agent, 19400)
