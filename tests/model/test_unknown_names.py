import pytest
from placement.limited import queue, quota

from kubexpu.model.unknown_names import in_queue, in_quota

ADVERTISED = {"rdma/hca"}


def advice(warnings):
    return [warning.rpartition("; ")[2] for warning in warnings]


@pytest.mark.parametrize(
    ("amounts", "expected"),
    [
        ("cpu: 1, pods: 1, nv/gpumem: 1, nv/mig-1g.5gb: 1, rdma/hca: 1", []),
        ("nv/gpu-mem: 1", ["write nvidia.com/gpumem"]),
        ("hw/vnpu-memory: 1", ["write huawei.com/vnpu-memory.1Gi"]),
        ("requests.nv/gpu: 1", ["write nvidia.com/gpu"]),
        ("gpu: 1", ["write nvidia.com/gpu"]),
        ("CPU: 1, limits.memory: 1", ["write cpu", "write memory"]),
        ("example.com/thing: 1", ["check its spelling"]),
    ],
)
@pytest.mark.parametrize("field", ["cap", "guarantee", "deserved"])
def test_a_queues_unknown_names(field, amounts, expected):
    assert advice(in_queue(queue("a", **{field: amounts}), ADVERTISED)) == expected


@pytest.mark.parametrize(
    ("hard", "expected"),
    [
        ("limits.cpu: 1, count/jobs.batch: 1, requests.rdma/hca: 1, limits.nv/gpumem: 1", []),
        ("gold.storageclass.storage.k8s.io/requests.storage: 1Gi", []),
        ("limits.nv/gpumemory: 1", ["write limits.nvidia.com/gpumem"]),
        ("request.nv/gpu: 1", ["write requests.nvidia.com/gpu"]),
        ("requests.hw/ascend910: 1", ["write requests.huawei.com/Ascend910"]),
        ("requests.example.com/thing: 1", ["check its spelling"]),
    ],
)
def test_a_quotas_unknown_names(hard, expected):
    assert advice(in_quota(quota(hard), ADVERTISED)) == expected
