"""The guides' manifests on every kind of node, and what an agent does to its host from a pod."""

# ruff: noqa: F401, F811

import pytest
from cluster.conftest import fault, report_of, space
from cluster.harness import GPU, container, eventually, pod
from cluster.nodes import A100, ASCEND_910B, NODES
from cluster.test_guides import (
    guide,
    test_cce_npu_test_sees_exactly_one_310,
    test_gpu_pod_adds_vectors_on_the_a100,
    test_the_910c_deployment_gets_one_card_and_shows_it_as_the_guide_does,
    test_the_2080ti_node_has_the_hardware_labels_of_the_forum_post,
    test_vnpu_examples,
)
from cluster.test_holds import (
    label,
    test_the_pods_on_a_faulty_chip_are_evicted_as_their_budget_allows,
)
from cluster.test_starting import test_a_job_gets_the_table_where_it_mounts_it_and_nowhere_else
from splits.nodes import set_mode

from chart.releases import Release, without_kubexpu
from kubexpu.vendors.handover import driver_released

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory, image):
    with without_kubexpu(tmp_path_factory.mktemp("workloads"), NODES, [image]) as sandbox:
        Release(sandbox).install("scheduler.alsoServe={volcano}", "agent.maxUnavailable=100%")
        yield sandbox


def test_a_vnpu_that_is_made_in_the_agents_pod_reaches_its_tenant(space, sandbox):
    set_mode(sandbox, ASCEND_910B, "hard")
    space.create(pod("p", container({"huawei.com/npu-core": 5}), on=ASCEND_910B))
    size = space.step("p")["total_mib"]
    (made,) = (each for chip in sandbox.accounts(ASCEND_910B) for each in chip.partitions)
    assert size == made.memory_bytes >> 20
    space.clear()
    set_mode(sandbox, ASCEND_910B, "soft")


def test_the_agent_replaces_its_process_and_its_container_goes_on(space, sandbox):
    with driver_released(sandbox.layout.node(A100) / "var/lib/kubexpu"):
        eventually(lambda: not report_of(sandbox.node(A100))["inventories"])
    space.create(pod("p", container({GPU: 1}, "cardprobe nvidia info hold"), on=A100))
    assert space.step("p")["devices"] == 1
    for agent in Release(sandbox).pods("agent"):
        assert agent["status"]["containerStatuses"][0]["restartCount"] == 0


def test_a_node_leaves_the_agents_and_is_cleaned_alone(sandbox):
    Release(sandbox).upgrade("agent.nodeSelector.kubernetes\\.io/hostname=node-1")
    kubeconfig = f"--kubeconfig={sandbox.layout.kubeconfig}"
    sandbox.command("cluster", "clean", f"--node={A100}", kubeconfig, check=True)
    assert "kubexpu.io/inventory" not in sandbox.node(A100)["metadata"]["annotations"]
    assert report_of(sandbox.node(ASCEND_910B))["inventories"]
