"""A quota beside the real webhook and Kubernetes' own quota controller."""

import pytest

from cluster.harness import ASCEND, GPU, IDLE, STOCK, Refused, container, eventually, pod, vnpu
from cluster.nodes import A100, ASCEND_910B

GPUMEM, GPUCORES = "nvidia.com/gpumem", "nvidia.com/gpucores"
SOFT_SPLIT = {"huawei.com/scheduler.softShareDev.hbmQuota": "1024"}
VOLCANO = {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 1024, "volcano.sh/vgpu-cores": 50}
HAMI_ASCEND = {f"{ASCEND}B3": 1, f"{ASCEND}B3-memory": 1024, f"{ASCEND}B3-core": 50}


def asking(name, limits, **more):
    return pod(name, container(limits, IDLE), **more)


def set_quota(space, hard):
    head = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "cards"}}
    space.create(head | {"spec": {"hard": hard}})
    eventually(lambda: space.sandbox.call("GET", f"{space.path}/resourcequotas/cards")["status"])


def refusal(space, item):
    def probe():
        try:
            space.create(item, dryRun="All")
        except Refused as error:
            return str(error)
        return None

    return eventually(probe, 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("whole", "halves", "others"),
    [
        (
            GPU,
            [{GPU: 1, GPUMEM: 1024, GPUCORES: 50}, VOLCANO],
            [{GPU: 1}, {"volcano.sh/gpu-memory": 1024}, {"volcano.sh/gpu-number": 1}],
        ),
        (ASCEND, [vnpu(1, 50), HAMI_ASCEND], [{ASCEND: 1}, {ASCEND: 50}, {f"{ASCEND}B3": 1}]),
    ],
    ids=["nvidia", "ascend"],
)
def test_two_halves_fill_a_quota_of_one_card_in_any_dialect(space, whole, halves, others):
    node = A100 if whole == GPU else ASCEND_910B
    set_quota(space, {f"limits.{whole}": 1})
    assert "needs 2; ask for less" in refusal(space, asking("large", {whole: 2}))
    for number, limits in enumerate(halves):
        space.create(asking(f"half-{number}", limits, on=node))
        space.started(f"half-{number}")

    full = f"quota cards allows 1 limits.{whole}, with 1 in use"
    for number, limits in enumerate(others):
        labels = SOFT_SPLIT if limits == {ASCEND: 50} else {}
        space.create(asking(f"other-{number}", limits, on=node, labels=labels))
        assert "nodeName" not in space.told(f"other-{number}", full)["spec"]
    assert full in refusal(space, asking("pinned", {whole: 1}, nodeName=node))
    assert full in refusal(space, asking("stock", {whole: 1}, labels=STOCK))

    for name in ("other-1", "other-2", "half-0", "half-1"):
        space.delete(name)
    space.started("other-0")


def test_a_quota_holds_where_kubernetes_no_longer_sees_the_card(space):
    set_quota(space, {f"requests.{GPU}": 1, f"limits.{GPUMEM}": 30_000})
    space.create(asking("first", {GPU: 2, GPUMEM: 10_000, GPUCORES: 40}, on=A100))
    space.started("first")
    space.create(asking("memory", {GPUMEM: 10_001}, on=A100))
    space.told(
        "memory", f"allows 30000 limits.{GPUMEM}, with 20000 in use, and the pod needs 10001"
    )
    space.create(asking("share", {GPUMEM: 1000, GPUCORES: 30}, on=A100))
    space.told("share", f"allows 1 requests.{GPU}, with 0.8 in use, and the pod needs 0.3")
    used = space.sandbox.call("GET", f"{space.path}/resourcequotas/cards")["status"]["used"]
    assert used[f"requests.{GPU}"] == "0"
