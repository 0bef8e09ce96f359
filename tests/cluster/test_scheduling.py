import pytest

from cluster.harness import (
    ASCEND,
    GPU,
    STOCK,
    Refused,
    assignment,
    container,
    eventually,
    pod,
    vnpu,
)
from cluster.nodes import A100, ASCEND_910B, ASCEND_910C, RTX_2080

ONE_GPU = container({GPU: 1}, "cardprobe nvidia info hold")


def deployment(main, annotations=None):
    template = pod("", main, labels={"app": "d"})
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "d", "annotations": annotations or {}},
        "spec": {
            "selector": {"matchLabels": {"app": "d"}},
            "template": {"metadata": {"labels": {"app": "d"}}, "spec": template["spec"]},
        },
    }


@pytest.mark.parametrize(
    ("resources", "words"),
    [
        ({"limits": {GPU: "0.5"}}, "nvidia.com/gpumem"),
        ({"limits": {GPU: 2}, "requests": {GPU: 1}}, "make them equal"),
        ({"limits": vnpu(8, 7)}, "multiple of 5"),
        ({"limits": vnpu(0, 50)}, "vnpu-memory.1Gi is 0"),
        ({"limits": {"huawei.com/Ascend910C": 3}}, "even number"),
        ({"limits": {GPU: 1, "nvidia.com/gpumem": "16Gi"}}, "16384"),
        ({"limits": {"nvidia.com/gpus": 1}}, "write nvidia.com/gpu"),
    ],
)
def test_a_bad_request_is_refused_at_creation_with_its_fix(space, resources, words):
    main = container({}) | {"resources": resources}
    with pytest.raises(Refused, match=f"kubexpu.io.*denied.*{words}"):
        space.create(pod("p", main))
    # The API server's own checks come before a validating webhook's, and catch these two.
    if resources["limits"].get(GPU) in (None, 1):
        with pytest.raises(Refused, match=f"kubexpu.io.*denied.*{words}"):
            space.create(deployment(main))


@pytest.mark.slow
def test_three_chips_are_refused_only_where_they_would_be_910c(space):
    three = container({ASCEND: 3})
    with pytest.raises(Refused, match="2 to a card here; ask for 1, 2, 4"):
        space.create(pod("p", three, on=ASCEND_910C))
    with pytest.raises(Refused, match="910C"):
        space.create(deployment(three, {"huawei.com/schedule_policy": "chip2-node16"}))
    space.create(pod("p", three))
    assert space.started("p")["spec"]["nodeName"] == ASCEND_910B


@pytest.mark.slow
def test_a_deployments_schedule_policy_leads_its_pods_to_that_hardware(space):
    space.create(deployment(container({ASCEND: 2}), {"huawei.com/schedule_policy": "chip2-node16"}))
    (item,) = eventually(space.pods)
    assert space.started(item["metadata"]["name"])["spec"]["nodeName"] == ASCEND_910C


def test_910c_chips_go_in_pairs(space):
    for name, cards in (("single", 1), ("pair", 2), ("other-single", 1)):
        space.create(pod(name, container({ASCEND: cards}), on=ASCEND_910C))
        assert space.step(name)["devices"] == cards
    given = {item["metadata"]["name"]: assignment(item)["main"] for item in space.pods()}
    assert given == {
        "single": ["Ascend910-0"],
        "pair": ["Ascend910-2", "Ascend910-3"],
        "other-single": ["Ascend910-1"],
    }


def test_the_webhook_leaves_other_pods_alone(space):
    for manifest, scheduler in (
        (pod("p", container({"cpu": 1})), "default-scheduler"),
        (pod("p", container({GPU: 1, "nvidia.com/gpumem": 5}), schedulerName="third"), "third"),
        (pod("p", ONE_GPU, labels=STOCK), "default-scheduler"),
        (pod("p", ONE_GPU), "kubexpu"),
    ):
        spec = space.create(manifest, dryRun="All")["spec"]
        assert spec["schedulerName"] == scheduler
        asked = manifest["spec"]["containers"][0]["resources"]["limits"]
        assert spec["containers"][0]["resources"]["limits"].keys() == asked.keys()


def test_what_fits_nowhere_waits_and_says_why(space):
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    cases = {
        "cards": (container({GPU: 9}), {}, "needs 9 chips, out of 8 here"),
        "memory": (container(vnpu(61, 5)), {}, "needs 61 GiB on a chip; a chip here has 60 GiB"),
        "cpu": (container({GPU: 1, "cpu": 5000}), {}, "cpu free, and the pod needs 5000"),
        "selector": (ONE_GPU, {"on": "nowhere"}, "lacks the label kubernetes.io/hostname=nowhere"),
        "volume": (ONE_GPU, {"volumes": [claim]}, "claim data, which does not exist"),
    }
    for name, (main, spec, reason) in cases.items():
        space.create(pod(name, main, **spec))
        assert "nodeName" not in space.told(name, reason)["spec"]
    (condition,) = eventually(lambda: space.get("cards")["status"].get("conditions"))
    assert (condition["status"], condition["reason"]) == ("False", "Unschedulable")


@pytest.mark.slow
def test_a_pod_waits_out_a_taint_and_a_scheduling_gate(space, sandbox):
    def set_taints(*taints):
        sandbox.call("PATCH", f"/api/v1/nodes/{A100}", {"spec": {"taints": taints}})

    set_taints({"key": "repair", "effect": "NoSchedule"})
    try:
        space.create(pod("gated", ONE_GPU, schedulingGates=[{"name": "example.com/hold"}]))
        space.create(pod("tolerant", ONE_GPU, on=A100, tolerations=[{"operator": "Exists"}]))
        space.create(pod("p", ONE_GPU, on=A100))
        space.started("tolerant")
        space.told("p", "has the taint repair:NoSchedule")
    finally:
        set_taints()
    space.started("p")
    assert space.events("gated") == ""
    space.patch("gated", {"spec": {"schedulingGates": None}})
    space.started("gated")


@pytest.mark.slow
def test_a_binding_that_is_refused_is_told_and_tried_again(space, sandbox):
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/kubexpu-scheduler"
    rules = sandbox.call("GET", path)["rules"]
    fewer = [
        rule | {"resources": [name for name in rule["resources"] if name != "pods/binding"]}
        for rule in rules
    ]
    sandbox.call("PATCH", path, {"rules": fewer})
    try:
        review = {
            "user": "system:serviceaccount:kubexpu:kubexpu-scheduler",
            "resourceAttributes": {"verb": "create", "resource": "pods", "subresource": "binding"},
        }
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: not sandbox.call("POST", reviews, {"spec": review})["status"]["allowed"])
        space.create(pod("p", container({GPU: 4}, "cardprobe nvidia info hold"), on=RTX_2080))
        space.told("p", "Binding was refused")
    finally:
        sandbox.call("PATCH", path, {"rules": rules})
    assert space.step("p")["devices"] == 4


def test_whole_cards_work_under_the_stock_scheduler_and_with_node_name(space):
    space.create(pod("slice", container(vnpu(1, 5)), on=ASCEND_910C))
    space.started("slice")
    space.create(pod("stock", container({ASCEND: 2}), on=ASCEND_910C, labels=STOCK))
    space.create(pod("pinned", container({ASCEND: 4}), nodeName=ASCEND_910C))
    space.create(pod("gpu", ONE_GPU, labels=STOCK))
    assert [space.step(name)["devices"] for name in ("stock", "pinned", "gpu")] == [2, 4, 1]
    assert space.get("stock")["spec"]["schedulerName"] == "default-scheduler"

    eventually(lambda: all(item["metadata"].get("annotations") for item in space.pods()))
    space.create(pod("rest", container({ASCEND: 8}), on=ASCEND_910C))
    space.started("rest")
    cards = {}
    for name in ("slice", "stock", "pinned", "rest"):
        nodes = space.shell(name, "echo /dev/davinci[0-9]*").split()
        indexes = sorted(int(node.removeprefix("/dev/davinci")) for node in nodes)
        assert {f"Ascend910-{index}" for index in indexes} == set(
            assignment(space.get(name))["main"]
        )
        cards[name] = {index // 2 for index in indexes}
    assert [len(each) for each in cards.values()] == [1, 1, 2, 4]
    assert len(set.union(*cards.values())) == 8


@pytest.mark.slow
def test_pods_that_each_name_their_card_get_it_however_kubelet_orders_them(space, sandbox):
    uuids = [chip.uuid for chip in reversed(sandbox.accounts(A100))]
    for number, uuid in enumerate(uuids):
        annotations = {"nvidia.com/use-gpuuuid": uuid}
        space.create(pod(f"p{number * 5 % 8}-{number}", ONE_GPU, annotations=annotations))
    for number, uuid in enumerate(uuids):
        space.started(name := f"p{number * 5 % 8}-{number}")
        (line,) = space.shell(name, "nvidia-smi -L").splitlines()
        assert uuid in line


@pytest.mark.slow
def test_a_slice_that_missed_the_webhook_is_told_so(space):
    main = container({GPU: 1, "nvidia.com/gpumem": 1000}, "cardprobe nvidia info hold")
    space.create(pod("stuck", main, labels=STOCK))
    space.told("stuck", "NotRouted")
    space.create(pod("pinned", main, labels=STOCK, nodeName=RTX_2080))
    assert space.step("pinned")["total_mib"] == 1000
