import pytest
from hypothesis import given
from hypothesis import strategies as st
from model.pods import container, names, spec

from kubexpu.model.dialects import InvalidRequest, read_requests, vet


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("nvidia.com/gpus", "nvidia.com/gpu"),
        ("nvidia.com/GPU", "nvidia.com/gpu"),
        ("nvidia.com/gup", "nvidia.com/gpu"),
        ("nvida.com/gpu", "nvidia.com/gpu"),
        ("nvidia.io/gpu", "nvidia.com/gpu"),
        ("nvidia/gpu", "nvidia.com/gpu"),
        ("nvidia.com/gpu:1", "nvidia.com/gpu"),
        ("gpu", "nvidia.com/gpu"),
        ("nvidia.com/gpu-mem", "nvidia.com/gpumem"),
        ("nvidia.com/gpucore", "nvidia.com/gpucores"),
        ("huawei.com/ascend910", "huawei.com/Ascend910"),
        ("huawei.com/Acsend910", "huawei.com/Ascend910"),
        ("huawei.com/Ascend901", "huawei.com/Ascend910"),
        ("huawei.com/Ascend910b3", "huawei.com/Ascend910B3"),
        ("huawei.com/Ascend310P-cores", "huawei.com/Ascend310P-core"),
        ("hauwei.com/ascend-310", "huawei.com/ascend-310"),
        ("huawei.com/vnpu-core", "huawei.com/vnpu-cores"),
        ("huawei.com/vnpu-memory", "huawei.com/vnpu-memory.1Gi"),
        ("volcano.sh/vgpu-numbr", "volcano.sh/vgpu-number"),
    ],
)
def test_a_misspelt_name_is_refused_unless_a_node_advertises_it(written, meant):
    pod = spec(f"{written}: 1")
    with pytest.raises(InvalidRequest, match=f"{written}.*; write {meant}$"):
        vet({}, pod)
    assert vet({}, pod, advertised={written}) == ()
    assert read_requests({}, pod) == ()


OTHER_PLUGINS = """
    cpu memory ephemeral-storage hugepages-2Mi amd.com/gpu gpu.intel.com/i915 google.com/tpu
    aliyun.com/gpu-mem mthreads.com/vgpu cambricon.com/mlu rdma/hca_shared_devices_a
    nv/pgpu nv/vgpu nv/igpu nv/hostdev nv/gpu-0 nv/gpu-a100 nv/A100 nv/GA102GL_A10 nv/mlnxnics
    hw/npu hw/Ascend310B hw/Ascend310P-V hw/Ascend310P-VPro hw/Ascend310P-IPro hw/Ascend950
    hw/Ascend950PR-memory hw/ascend-snt9c hw/vgpu-number hw/vgpu-cores hw/roce
    vc/gpu-mem.128Mi vc/gpu-core.percentage
"""


@pytest.mark.parametrize("name", OTHER_PLUGINS.split())
def test_names_of_other_plugins_pass(name):
    assert vet({}, spec(f"{name}: 1")) == ()


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ("resources: {nv/gpu: 1}", "resources"),
        ("resources: {limit: {nv/gpu: 1}}", "resources.limit"),
        ("resource: {limits: {nv/gpu: 1}}", "resource.limits"),
        ("resources: null, limits: {nv/gpu: 1}", "limits"),
    ],
)
def test_a_card_outside_the_limits_is_refused(fields, place):
    with pytest.raises(InvalidRequest, match=f"under {place}, .*put it under resources.limits"):
        vet({}, {"containers": [{"name": "main", **names(fields)}]})


@pytest.mark.parametrize(
    ("resource", "annotations", "selector"),
    [
        ("hw/Ascend910C", "", ""),
        ("hw/Ascend910", "hw/schedule_policy: chip2-node16", ""),
        ("hw/ascend-1980", "", "accelerator-type: module-a3-16-super-pod"),
    ],
)
def test_910c_chips_come_singly_or_in_pairs(resource, annotations, selector):
    def cards(count):
        pod = spec(f"{resource}: {count}", nodeSelector=names(selector))
        return vet({"annotations": names(annotations)}, pod)[0].cards

    assert [cards(1), cards(2), cards(16)] == [1, 2, 16]
    with pytest.raises(InvalidRequest, match=r"is 3, .* in pairs; .* such as 2 or 4"):
        cards(3)


@pytest.mark.parametrize(
    ("resource", "policy"),
    [("hw/Ascend910", "chip8-node8"), ("hw/ascend-310", "chip2-node8"), ("nv/gpu", "chip2-node8")],
)
def test_three_of_any_other_chip_pass(resource, policy):
    metadata = {"annotations": names(f"hw/schedule_policy: {policy}")}
    assert vet(metadata, spec(f"{resource}: 3"))[0].cards == 3


@pytest.mark.parametrize(
    ("annotations", "instead"),
    [
        ("gpu-fraction: '0.25'", "gpu: 1 and nvidia.com/gpumem-percentage: 25 "),
        (
            "gpu-memory: '2000', gpu-fraction-num-devices: '2'",
            "gpu: 2 and nvidia.com/gpumem: 2000 ",
        ),
    ],
)
def test_kai_annotations_are_refused_with_what_to_write_instead(annotations, instead):
    with pytest.raises(InvalidRequest, match=instead):
        vet({"annotations": names(annotations)}, spec(""))


def test_an_annotation_that_only_shares_a_name_with_kai_passes():
    assert vet({"annotations": {"gpu-memory": "plenty"}}, spec("")) == ()


def mounting(path, limits):
    return {"containers": [container(limits, volumeMounts=[{"name": "v", "mountPath": path}])]}


@pytest.mark.parametrize(
    "path",
    [
        "/opt/kubexpu",
        "/opt/kubexpu/limits/",
        "//opt/x/../kubexpu",
        "opt/kubexpu",
        "/etc/ld.so.preload",
    ],
)
def test_a_card_container_cannot_mount_over_the_limiter(path):
    with pytest.raises(InvalidRequest, match="would cover kubexpu's own"):
        vet({}, mounting(path, "nv/gpumem: 100"))
    assert vet({}, mounting(path, "cpu: 1")) == ()


def test_a_mount_beside_the_limiter_passes():
    assert vet({}, mounting("/opt/kubexpu-models", "nv/gpumem: 100"))


KEYS = st.sampled_from(
    [*names("name, resources, limits, requests, volumeMounts, mountPath, nv/gpu, hw/Ascend910"), 1]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(ANYTHING, ANYTHING)
def test_a_pod_of_any_shape_is_read_or_refused(first, second):
    pod = {
        "initContainers": first,
        "containers": [
            {"resources": second},
            {"resources": {"limits": first, "requests": second}},
            container("hw/Ascend910: 3", volumeMounts=first),
            container("nv/gpu: 0.5", "certain"),
        ],
        "nodeSelector": second,
    }
    with pytest.raises(InvalidRequest, match='container "certain"'):
        vet({"annotations": first, "labels": second}, pod)
