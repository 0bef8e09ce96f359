import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from model.pods import applied, names, spec
from msgspec.structs import replace

from kubexpu.model.dialects import InvalidRequest, read_requests, rewrite
from kubexpu.model.dialects.table import ADVERTISABLE, DIALECTS

SOFT = "hw/scheduler.softShareDev"


def changes(limits, metadata=None, advertised=""):
    found = rewrite(metadata or {}, spec(limits), advertised=names(advertised))
    return {change.resource: change.amount for change in found}


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ("nv/gpu: 2", ""),
        ("nv/gpu: 1, nv/gpucores: 100", ""),
        ("nv/gpu.shared: 1", ""),
        ("hw/vnpu-number: 2", ""),
        ("hw/vnpu-number: 1, hw/vnpu-cores: 50", ""),
        ("nv/mig-1g.5gb: 1", ""),
        ("nv/gpu: 2, nv/gpumem: 3000", "nv/gpu: null, nv/gpu.shared: 2"),
        ("nv/gpumem: 3000", "nv/gpu.shared: 1"),
        ("nv/gpumem-percentage: 100", "nv/gpu: 1"),
        ("vc/vgpu-number: 1", "nv/gpu.shared: 1"),
        ("vc/gpu-number: 2", "nv/gpu: 2"),
        ("vc/gpu-memory: 1024", "nv/gpu.shared: 1"),
        ("hw/Ascend910B3: 2", "hw/Ascend910: 2"),
        ("hw/Ascend910B3: 1, hw/Ascend910B3-memory: 2000", "hw/vnpu-number: 1"),
        ("hw/Ascend310P: 1, hw/Ascend310P-memory: 2000", "hw/Ascend310P: null, hw/vnpu-number: 1"),
    ],
)
def test_a_pod_keeps_its_names_and_gains_the_one_that_carries_them(limits, expected):
    assert changes(limits) == names(expected)


@pytest.mark.parametrize(
    ("limits", "advertised", "expected"),
    [
        ("hw/ascend-310: 1", "", ""),
        ("hw/ascend-310: 1", "hw/Ascend310", "hw/Ascend310: 1"),
        ("hw/ascend-310: 1", "hw/Ascend310, hw/ascend-310", ""),
        ("hw/Ascend910: 2", "hw/ascend-1980", "hw/ascend-1980: 2"),
        ("hw/Ascend910B3: 2", "hw/ascend-1980", "hw/ascend-1980: 2"),
    ],
)
def test_a_synonym_is_added_only_where_it_alone_is_advertised(limits, advertised, expected):
    assert changes(limits, advertised=advertised) == names(expected)


def test_a_rewritten_soft_split_no_longer_depends_on_its_labels():
    metadata = {"labels": names(f"{SOFT}.aicoreQuota: '20', {SOFT}.hbmQuota: '2048'")}
    assert changes("hw/Ascend910: 20", metadata) == names(
        "hw/Ascend910: null, hw/vnpu-number: 1, hw/Ascend910-core: 20, hw/Ascend910-memory: 2048"
    )
    pod = applied(spec("hw/Ascend910: 20"), rewrite(metadata, spec("hw/Ascend910: 20")))
    raised = {"labels": names(f"{SOFT}.aicoreQuota: '100', {SOFT}.hbmQuota: '65536'")}
    (request,) = read_requests(raised, pod)
    assert (request.cards, request.memory_mib, request.core_percent) == (1, 2048, 20)


@st.composite
def limits_of_any_dialect(draw):
    dialect = draw(st.sampled_from(DIALECTS))
    counts = draw(st.lists(st.sampled_from(sorted(dialect.counts)), max_size=2))
    limits = dict.fromkeys(counts, draw(st.sampled_from([1, 2, 100])))
    for name in sorted(dialect.settings):
        if draw(st.booleans()):
            limits[name] = draw(st.sampled_from([0, 5, 100]))
    return limits


@settings(max_examples=500)
@given(
    limits=limits_of_any_dialect(),
    advertised=st.sets(st.sampled_from(sorted(ADVERTISABLE))),
    labels=st.sampled_from(["", f"{SOFT}.hbmQuota: '2048'", f"{SOFT}.aicoreQuota: '100'"]),
)
def test_rewriting_keeps_the_meaning_and_settles_at_once(limits, advertised, labels):
    metadata = {"labels": names(labels)}
    pod = {"containers": [{"name": "main", "resources": {"limits": limits}}]}
    try:
        requests = read_requests(metadata, pod)
    except InvalidRequest:
        requests = ()
    assume(requests)
    (before,) = requests

    pod = applied(pod, rewrite(metadata, pod, advertised=advertised))
    (after,) = read_requests({**metadata, "uid": "stored"}, pod)

    if before.chips.kind is None and len(after.resources) == 2:
        # CCE's name has gained MindCluster's, which spells out the chip that it always meant.
        assert f"huawei.com/{after.chips.kind}" in after.resources
        after = replace(after, chips=before.chips)
    assert replace(after, resources=before.resources) == before
    assert after.resources
    assert after.in_slots or not after.limited
    assert rewrite(metadata, pod, advertised=advertised) == []
