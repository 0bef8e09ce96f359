import pytest

from kubexpu.model.dialects import InvalidRequest, read_requests, vet


def spec(**limits):
    limits = {
        "nvidia.com/gpumem": 1000,
        **{f"nvidia.com/{key}": value for key, value in limits.items()},
    }
    return {"containers": [{"name": "main", "resources": {"limits": limits}}]}


@pytest.mark.parametrize(
    ("metadata", "limits", "policy", "priority"),
    [
        ({}, {}, "fixed-share", "low"),
        ({"annotations": {"kubexpu.io/compute-policy": "elastic"}}, {}, "elastic", "low"),
        (
            {"annotations": {"huawei.com/vnpu-soft-scheduler-policy": "best-effort"}},
            {},
            "best-effort",
            "low",
        ),
        ({"labels": {"huawei.com/scheduler.softShareDev.policy": "elastic"}}, {}, "elastic", "low"),
        ({"annotations": {"kubexpu.io/priority": "high"}}, {}, "fixed-share", "high"),
        ({}, {"priority": 0}, "fixed-share", "high"),
        ({"annotations": {"kubexpu.io/priority": "high"}}, {"priority": "1"}, "fixed-share", "low"),
    ],
)
def test_policy_and_priority(metadata, limits, policy, priority):
    (request,) = vet(metadata, spec(**limits))
    assert (request.policy, request.priority) == (policy, priority)


def test_an_unknown_policy_is_refused_at_creation_and_harmless_afterwards():
    metadata = {"annotations": {"kubexpu.io/compute-policy": "Elastic"}}
    with pytest.raises(InvalidRequest, match="one of fixed-share, elastic, best-effort"):
        vet(metadata, spec())
    assert read_requests(metadata, spec())[0].policy == "fixed-share"
