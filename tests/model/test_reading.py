import pytest
from model.pods import container, names, spec

from kubexpu.model.dialects import InvalidRequest, is_card_resource, read_requests
from kubexpu.model.request import ChipFilter, Role

SOFT = "hw/scheduler.softShareDev"


def read(limits, **metadata):
    (request,) = read_requests({k: names(v) for k, v in metadata.items()}, spec(limits))
    return request


def summary(request):
    memory = f"{request.memory_mib}MiB" if request.memory_mib else f"{request.memory_percent}%"
    kind = request.chips.kind or request.vendor
    return f"{request.cards} {kind} memory={memory} cores={request.core_percent}"


MEANINGS = {
    # NVIDIA, MindCluster and CCE
    "nv/gpu: 2": "2 nvidia memory=100% cores=100",
    "nv/gpu.shared: 1": "1 nvidia memory=100% cores=0",
    "hw/Ascend910: '8'": "8 Ascend910 memory=100% cores=100",
    "hw/Ascend310P: 1": "1 Ascend310P memory=100% cores=100",
    "hw/Ascend310: 1000m": "1 Ascend310 memory=100% cores=100",
    "hw/ascend-310: 1": "1 ascend memory=100% cores=100",
    "hw/ascend-1980: 4": "4 ascend memory=100% cores=100",
    "hw/Ascend910: 2, nv/gpu: 0, nv/gpumem: 0": "2 Ascend910 memory=100% cores=100",
    # vNPU
    "hw/vnpu-number: 2": "2 ascend memory=100% cores=100",
    "hw/vnpu-number: 1, hw/vnpu-cores: 50, hw/vnpu-memory.1Gi: 8": (
        "1 ascend memory=8192MiB cores=50"
    ),
    "hw/vnpu-number: 1, hw/vnpu-cores: 0, hw/vnpu-memory.1Gi: 8": "1 ascend memory=8192MiB cores=0",
    "hw/vnpu-number: 1, hw/vnpu-memory.1Gi: 8": "1 ascend memory=8192MiB cores=100",
    "hw/vnpu-number: 2, hw/vnpu-cores: 5": "2 ascend memory=100% cores=5",
    # HAMi
    "nv/gpu: 1, nv/gpumem: 5k": "1 nvidia memory=5000MiB cores=0",
    "nv/gpumem: 3000": "1 nvidia memory=3000MiB cores=0",
    "nv/gpucores: 7": "1 nvidia memory=100% cores=7",
    "nv/gpu: 1, nv/gpumem: 0": "1 nvidia memory=100% cores=100",
    "nv/gpu: 1, nv/gpumem: 10, nv/gpucores: 250": "1 nvidia memory=10MiB cores=100",
    "nv/gpu: 2, nv/gpumem-percentage: 50": "2 nvidia memory=50% cores=0",
    "nv/gpu: 1, nv/gpumem-percentage: 100": "1 nvidia memory=100% cores=100",
    "nv/gpu: 1, nv/gpumem-percentage: 50, nv/gpumem: 10": "1 nvidia memory=10MiB cores=0",
    "nv/gpu: 1, nv/priority: 1": "1 nvidia memory=100% cores=100",
    "hw/Ascend910B3: 2": "2 Ascend910B3 memory=100% cores=100",
    "hw/Ascend310P: 1, hw/Ascend310P-memory: 2000": "1 Ascend310P memory=2000MiB cores=0",
    "hw/Ascend910B4-1: 1, hw/Ascend910B4-1-core: 33": "1 Ascend910B4-1 memory=100% cores=33",
    # Volcano
    "vc/vgpu-number: 2": "2 nvidia memory=100% cores=0",
    "vc/vgpu-memory: 3000, vc/vgpu-cores: 50": "1 nvidia memory=3000MiB cores=50",
    "vc/vgpu-number: 1, vc/vgpu-memory-percentage: 25": "1 nvidia memory=25% cores=0",
    "vc/gpu-number: 2": "2 nvidia memory=100% cores=100",
    "vc/gpu-memory: 1024": "1 nvidia memory=1024MiB cores=0",
}
HARD_SPLITS = {
    "nv/mig-3g.20gb: 2": "2 nvidia memory=20480MiB cores=100",
    "nv/mig-1g.10gb.me: 1": "1 nvidia memory=10240MiB cores=100",
    "hw/Ascend310P-2c: 1": "1 Ascend310P memory=6144MiB cores=25",
    "hw/Ascend310P-4c.3cpu.ndvpp: 1": "1 Ascend310P memory=12288MiB cores=50",
    "hw/Ascend910-5c.1cpu.16g: 1": "1 Ascend910 memory=16384MiB cores=25",
    "hw/Ascend910-12c.3cpu.32g: 1": "1 Ascend910 memory=32768MiB cores=50",
    "hw/Ascend910-8c: 1": "1 Ascend910 memory=100% cores=100",
    "hw/npu-core: 4": "1 ascend memory=100% cores=100",
}
REFUSALS = {
    "nv/gpu: 0.5": "0.5, which is not a whole number; for part of a card write nvidia.com/gpu: 1",
    "hw/Ascend910: 500m": "for part of a card write huawei.com/vnpu-number: 1",
    "nv/gpu: -1": "negative",
    "nv/gpu: all": "'all' is not a quantity",
    "nv/gpu: ": "has no value",
    "nv/gpumem: 1.5": "not a whole number; write a whole number",
    "nv/gpumem: 16Gi": "counts MiB.*write 16384, with no unit",
    "hw/Ascend310P: 1, hw/Ascend310P-memory: 3000Mi": "counts MiB.*write 3000,",
    "hw/vnpu-number: 1, hw/vnpu-memory.1Gi: 8Gi": "counts GiB.*write 8,",
    "hw/vnpu-number: 1, hw/vnpu-memory.1Gi: 0": "is 0; write 1 or more, or leave it out",
    "hw/vnpu-number: 1, hw/vnpu-cores: 7": "not a multiple of 5; write 5 or 10$",
    "hw/vnpu-number: 1, hw/vnpu-cores: 3": "not a multiple of 5; write 5$",
    "hw/vnpu-number: 1, hw/vnpu-cores: 105": "write 0 to 100",
    "nv/gpumem-percentage: 101": "write 1 to 100",
    "hw/vnpu-cores: 50": "add huawei.com/vnpu-number: 1",
    "hw/Ascend910B3-memory: 2000": "add huawei.com/Ascend910B3: 1",
    "vc/vgpu-cores: 50": "add volcano.sh/vgpu-number: 1",
    "nv/gpu: 0, nv/gpumem: 3000": "gpu is 0, but nvidia.com/gpumem asks for part of a card",
    "nv/gpu: 1, hw/Ascend910: 1": "two vendors",
    "nv/gpu: 1, nv/gpu.shared: 1": "do not go together",
    "nv/gpu: 1, vc/vgpu-memory: 3000": "do not go together",
    "nv/gpu: 1, nv/mig-1g.5gb: 1": "do not go together",
    "hw/Ascend910: 1, hw/Ascend310: 1": "do not go together",
    "hw/Ascend910: 1, hw/vnpu-cores: 50": "do not go together",
    "hw/Ascend910B3: 1, hw/Ascend910B4-memory: 1": "do not go together",
    "hw/Ascend910B3: 1, hw/Ascend910: 8": "B3 is 1 but huawei.com/Ascend910 is 8",
    "vc/vgpu-number: 4, nv/gpu.shared: 1": "count the same cards",
}


@pytest.mark.parametrize(("limits", "meaning"), MEANINGS.items())
def test_each_dialect_keeps_its_own_defaults(limits, meaning):
    request = read(limits)
    assert summary(request) == meaning
    assert request.time_sliced == (limits == "nv/gpu.shared: 1")
    assert request.partition is None
    assert all(map(is_card_resource, names(limits)))


@pytest.mark.parametrize(("limits", "meaning"), HARD_SPLITS.items())
def test_a_hard_split_is_read_from_its_name(limits, meaning):
    request = read(limits)
    assert summary(request) == meaning
    assert [request.partition] == list(names(limits))
    assert not request.resources
    assert not is_card_resource(request.partition)


@pytest.mark.parametrize(("limits", "message"), REFUSALS.items())
def test_a_refusal_names_the_container_the_cause_and_the_fix(limits, message):
    with pytest.raises(InvalidRequest, match=f'^container "main": .*{message}'):
        read(limits)


@pytest.mark.parametrize(
    "limits", ["", "cpu: nonsense", "amd.com/gpu: 1", "nv/gpu: 0, nv/gpucores: 0", "nv/priority: 1"]
)
def test_no_cards_no_request(limits):
    assert read_requests({}, spec(limits)) == ()


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ("requests: {nv/gpu: 1}, limits: {nv/gpu: 2}", "is 1 in requests but 2 in limits"),
        ("requests: {nv/gpu: 1}", "in requests but not in limits"),
        ("limits: [nv/gpu: 1]", "resources.limits is not a mapping"),
    ],
)
def test_limits_and_requests_are_checked_as_the_api_server_would(resources, message):
    with pytest.raises(InvalidRequest, match=message):
        read_requests({}, {"containers": [{"name": "main", "resources": names(resources)}]})


def test_requests_and_limits_are_compared_by_value():
    resources = names("requests: {nv/gpumem: 5000}, limits: {nv/gpumem: 5k}")
    (request,) = read_requests({}, {"containers": [{"name": "main", "resources": resources}]})
    assert request.memory_mib == 5000


def test_requests_come_in_starting_order_with_their_roles():
    pod = {
        "containers": [container("cpu: 1", "log"), container("nv/gpu: 3", "serve")],
        "initContainers": [
            container("nv/gpu: 1", "warm"),
            container("hw/Ascend910: 2", "proxy", restartPolicy="Always"),
        ],
    }
    assert [(r.container, r.role, r.cards) for r in read_requests({}, pod)] == [
        ("warm", Role.INIT, 1),
        ("proxy", Role.SIDECAR, 2),
        ("serve", Role.APP, 3),
    ]


def test_every_problem_of_the_pod_is_reported():
    first = container("hw/vnpu-number: 1, hw/vnpu-cores: 7, hw/vnpu-memory.1Gi: 0", "a")
    with pytest.raises(InvalidRequest) as refusal:
        read_requests({}, {"containers": [first, container("nv/gpu: 0.5", "b")]})
    assert [(p.container, p.keys[-1]) for p in refusal.value.problems] == [
        ("a", "huawei.com/vnpu-cores"),
        ("a", "huawei.com/vnpu-memory.1Gi"),
        ("b", "nvidia.com/gpu"),
    ]


@pytest.mark.parametrize(
    ("limits", "resources"),
    [
        ("nv/gpu: 1, nv/gpumem: 10", {"nvidia.com/gpu"}),
        ("vc/vgpu-number: 1", set()),
        ("vc/vgpu-number: 1, nv/gpu.shared: 1, nv/gpu: 0", {"nvidia.com/gpu.shared"}),
    ],
)
def test_resources_are_the_advertisable_names_in_force(limits, resources):
    assert read(limits).resources == resources


@pytest.mark.parametrize(
    ("limits", "annotations", "chips"),
    [
        (
            "nv/gpu: 1",
            "nv/use-gputype: 'A100, V100,', nv/nouse-gputype: PCIE, nv/numa-bind: 'true'",
            ChipFilter(models=("A100", "V100"), excluded_models=("PCIE",), one_numa_node=True),
        ),
        (
            "vc/vgpu-number: 1",
            "vc/vgpu-use-gpuuuid: 'GPU-a,GPU-b', nv/nouse-gpuuuid: GPU-c",
            ChipFilter(uuids=("GPU-a", "GPU-b"), excluded_uuids=("GPU-c",)),
        ),
        ("nv/gpu: 1", "nv/use-gpuuuid: '', nv/numa-bind: 'false'", ChipFilter()),
        (
            "hw/vnpu-number: 1",
            "hw/vnpu-use-npu-type: NPU-ASCEND-310P3, hw/vnpu-use-npu-dieID: A, nv/use-gputype: T4",
            ChipFilter(exact_models=("310P3",), uuids=("A",)),
        ),
        (
            "hw/Ascend910B3: 1",
            "hami.io/use-Ascend910B3-uuid: A, hami.io/no-use-Ascend910B3-uuid: B",
            ChipFilter(kind="Ascend910B3", uuids=("A",), excluded_uuids=("B",)),
        ),
    ],
)
def test_annotations_narrow_the_chips_of_their_own_vendor(limits, annotations, chips):
    assert read(limits, annotations=annotations).chips == chips


@pytest.mark.parametrize("place", ["labels", "annotations"])
def test_a_soft_split_is_a_percentage_of_one_chip(place):
    quotas = f"{SOFT}.aicoreQuota: '33', {SOFT}.hbmQuota: '2048'"
    request = read("hw/Ascend910: 33", **{place: quotas})
    assert summary(request) == "1 Ascend910 memory=2048MiB cores=33"


@pytest.mark.parametrize(
    ("amount", "annotations", "message"),
    [
        (20, f"{SOFT}.aicoreQuota: '50'", "is 20 but .*aicoreQuota is 50"),
        (200, f"{SOFT}.aicoreQuota: '200'", "write 1 to 100"),
        (20, f"{SOFT}.hbmQuota: 2Gi", "'2Gi'; write a number of MiB"),
        (20, "hw/schedule_policy: chip1-softShareDev", "the pod has no quotas"),
    ],
)
def test_a_soft_split_must_agree_with_itself(amount, annotations, message):
    with pytest.raises(InvalidRequest, match=message):
        read(f"hw/Ascend910: {amount}", annotations=annotations)


def test_labels_put_on_a_stored_pod_cannot_disguise_its_whole_chips():
    metadata = {"uid": "1234", "labels": names(f"{SOFT}.aicoreQuota: '8'")}
    (request,) = read_requests(metadata, spec("hw/Ascend910: 8"))
    assert summary(request) == "8 Ascend910 memory=100% cores=100"
