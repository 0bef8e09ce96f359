"""What one `helm install` gives."""

import base64
import json

from cluster.harness import container, eventually, pod, vnpu
from cluster.nodes import A100, ASCEND_910B
from cluster.test_guides import (  # noqa: F401
    guide,
    test_gpu_pod_adds_vectors_on_the_a100,
    test_vnpu_examples,
)

from chart.installed.conftest import RUNTIME_CLASSES
from chart.releases import ENFORCE, HOOKS, always_routed


def test_both_vendors_are_served_where_pod_security_is_enforced(release, sandbox):
    assert sandbox.node(A100)["status"]["allocatable"]["nvidia.com/gpu.shared"] == "160"
    assert sandbox.node(ASCEND_910B)["status"]["allocatable"]["huawei.com/vnpu-number"] == "160"
    assert sandbox.call("GET", release.space.path)["metadata"]["labels"][ENFORCE] == "privileged"
    assert {each["spec"]["nodeName"] for each in release.pods("scheduler")} == {A100, ASCEND_910B}
    classes = sandbox.call("GET", RUNTIME_CLASSES)["items"]
    handlers = {each["metadata"]["name"]: each["handler"] for each in classes}
    assert handlers == {"nvidia": "theirs", "ascend": "ascend"}


def test_commands_and_scrapes_find_the_release_in_its_namespace(release, sandbox, space):
    space.create(pod("p", container(vnpu(8, 20), "cardprobe ascend alloc 1000 hold")))
    space.step("p", "alloc")
    kubeconfig = f"--kubeconfig={sandbox.layout.kubeconfig}"

    def is_healthy():
        report = sandbox.command("doctor", "--refresh", kubeconfig).stdout
        assert "node node-0: no finding\nok           pci: 8 x NVIDIA" in report, report
        assert "node node-1: no finding\nok           pci: 8 x Ascend" in report, report
        return "ok           scheduler" in report

    def is_scraped(component, text):
        path = f"{release.space.path}/endpoints/kubexpu-{component}-metrics"
        (subset,) = sandbox.call("GET", path)["subsets"]
        port, pods = subset["ports"][0]["port"], f"{release.space.path}/pods"
        paths = (
            f"{pods}/{a['targetRef']['name']}:{port}/proxy/metrics" for a in subset["addresses"]
        )
        return any(text in sandbox.call("GET", path) for path in paths)

    eventually(is_healthy)
    for agent in release.pods("agent"):
        assert "fork() handlers" not in release.space.logs(agent["metadata"]["name"])
    eventually(lambda: is_scraped("agent", f'namespace="{space.name}"'), 30)
    eventually(lambda: is_scraped("scheduler", "kubexpu_scheduler_info"), 30)
    assert json.loads(sandbox.command("top", "--json", kubeconfig).stdout)["gaps"] == []


def test_the_certificate_is_renewed_with_no_restart_and_no_missed_pod(release, sandbox, space):
    def stored():
        return sandbox.call("GET", f"{release.space.path}/secrets/kubexpu-webhook")["data"]

    def trusted():
        return sandbox.call("GET", HOOKS)["webhooks"][0]["clientConfig"]["caBundle"]

    def certificate_in(text):
        return base64.b64decode(text).partition(b"-----END CERTIFICATE-----")[0]

    # While two overlap, the older is served, and is then dropped from the API server's trust.
    overlapping = eventually(lambda: len(data := stored()) == 2 and data)
    with always_routed(space):
        (old,) = eventually(lambda: overlapping.keys() - stored().keys())
        eventually(lambda: certificate_in(overlapping[old]) not in base64.b64decode(trusted()))
    (new,) = overlapping.keys() - {old}
    for replica in release.pods("scheduler"):
        assert replica["status"]["containerStatuses"][0]["restartCount"] == 0
        assert f"serving the certificate {new}" in release.space.logs(replica["metadata"]["name"])
