"""The annotations and labels that steer a pod to its node and chips."""

import pytest
from model.pods import names, spec

from kubexpu.model.chips import Chip
from kubexpu.model.dialects import InvalidRequest, read_requests, vet

VNPU = "hw/vnpu-number: 1, hw/vnpu-cores: 50"
HAMI = "nv/gpu: 1, nv/gpumem: 1000"
HAMI_CHIPS = "hami.io/gpu-scheduler-policy"

CHIPS = [
    Chip(id=uuid, index=0, uuid=uuid, model=model, kinds=kinds, memory_mib=1)
    for uuid, model, kinds in (
        ("a10", "NVIDIA A10", ()),
        ("a100", "NVIDIA A100-PCIE-40GB", ()),
        ("t4", "Tesla T4", ()),
        ("b4", "Ascend910B4", ("Ascend910", "Ascend910B", "Ascend910B4")),
        ("other-b4", "Ascend910B4", ("Ascend910", "Ascend910B", "Ascend910B4")),
        ("b4-1", "Ascend910B4-1", ("Ascend910", "Ascend910B", "Ascend910B4-1")),
        ("p3", "Ascend310P3", ("Ascend310P",)),
    )
]


def read(limits, annotations="", labels=""):
    (request,) = vet({"annotations": names(annotations), "labels": names(labels)}, spec(limits))
    return request


@pytest.mark.parametrize(
    ("limits", "annotations", "node", "chip"),
    [
        ("nv/gpu: 1", "", "least-waste", "least-waste"),
        (HAMI, "", "least-waste", "least-waste"),
        ("hw/vnpu-number: 1, hw/Ascend910B3-memory: 900", "", "least-waste", "least-waste"),
        (VNPU, "", "binpack", "binpack"),
        (VNPU, "hw/vnpu-pod-node-scheduler-policy: spread", "spread", "binpack"),
        (VNPU, "hw/vnpu-pod-device-scheduler-policy: spread", "binpack", "spread"),
        (VNPU, "kubexpu.io/node-packing: least-waste", "least-waste", "binpack"),
        (HAMI, "hami.io/node-scheduler-policy: binpack", "binpack", "least-waste"),
        (HAMI, f"{HAMI_CHIPS}: spread", "least-waste", "spread"),
        (HAMI, f"{HAMI_CHIPS}: 'numa, binpack'", "least-waste", "binpack"),
        (HAMI, f"{HAMI_CHIPS}: 'binpack,topology-aware'", "least-waste", "least-waste"),
        (HAMI, f"{HAMI_CHIPS}: spread, kubexpu.io/chip-packing: binpack", "least-waste", "binpack"),
        ("vc/vgpu-number: 1", "vc/vgpu-podgroup-policy: spread", "least-waste", "spread"),
    ],
)
def test_packing(limits, annotations, node, chip):
    request = read(limits, annotations)
    assert (request.node_packing, request.chip_packing) == (node, chip)


def test_mutex_asks_for_idle_chips():
    assert read(HAMI, f"{HAMI_CHIPS}: 'binpack,mutex'").chips.idle_only
    assert not read(HAMI, f"{HAMI_CHIPS}: binpack").chips.idle_only


@pytest.mark.parametrize(
    ("key", "value", "fix"),
    [
        ("kubexpu.io/chip-packing", "tight", "least-waste, binpack, spread"),
        ("huawei.com/vnpu-pod-node-scheduler-policy", "Spread", "binpack, spread"),
        ("hami.io/node-scheduler-policy", "binpack,spread", "binpack, spread"),
        (HAMI_CHIPS, "spread,topology", "binpack, spread, topology-aware, mutex, numa"),
        ("npu-310-strategy", "cards", "card, chip"),
    ],
)
def test_an_unknown_value_is_refused_at_creation_and_harmless_afterwards(key, value, fix):
    metadata = {"annotations": {key: value}}
    with pytest.raises(InvalidRequest, match=f"{key} is '{value}'; write one of {fix}$"):
        vet(metadata, spec(VNPU))
    assert read_requests(metadata, spec(VNPU))[0].node_packing == "binpack"


@pytest.mark.parametrize(
    ("annotations", "labels", "modes", "group_size"),
    [
        ("", "npu-310-strategy: chip, duo: 'false'", set(), None),
        ("", "npu-310-strategy: card", {"card"}, None),
        ("", "duo: 'true', distributed: 'true'", {"distributed"}, 2),
        ("", "distributed: 'true'", set(), None),
        ("distributed-job: 'true'", "", {"distributed-job"}, None),
        ("hw/schedule_policy: chip4-node8", "", {"chip4-node8"}, None),
        ("hw/schedule_policy: multilevel", "", set(), None),
    ],
)
def test_modes(annotations, labels, modes, group_size):
    chips = read("hw/Ascend310P: 2", annotations, labels).chips
    assert (chips.modes, chips.group_size) == (modes, group_size)
    gpus = read("nv/gpu: 2", annotations, labels).chips
    assert (gpus.modes, gpus.group_size) == (set(), None)


@pytest.mark.parametrize(
    ("limits", "annotations", "accepted"),
    [
        (HAMI, "nv/use-gputype: a10", "a10 a100"),
        (HAMI, "nv/use-gputype: 'A10, T4', nv/nouse-gputype: pcie", "a10 t4"),
        (HAMI, "nv/use-gpuuuid: 'a10,t4'", "a10 t4"),
        (HAMI, "nv/nouse-gpuuuid: a10", "a100 t4"),
        ("vc/vgpu-number: 1", "vc/vgpu-use-gpuuuid: t4", "t4"),
        ("vc/vgpu-number: 1", "vc/vgpu-nouse-gpuuuid: t4, nv/nouse-gputype: A100", "a10"),
        (VNPU, "hw/vnpu-use-npu-type: NPU-ASCEND-910B4", "b4 other-b4"),
        (VNPU, "hw/vnpu-use-npu-type: 'NPU-ASCEND-910B4-1, Ascend310P'", "b4-1 p3"),
        (VNPU, "hw/vnpu-use-npu-dieID: p3", "p3"),
        ("hw/Ascend910B4: 1", "hami.io/use-Ascend910B4-uuid: 'b4,p3'", "b4"),
        ("hw/Ascend910B4: 1", "hami.io/no-use-Ascend910B4-uuid: b4", "other-b4"),
    ],
)
def test_choice_and_exclusion_by_model_and_id(limits, annotations, accepted):
    request = read(limits, annotations)
    of_vendor = [chip for chip in CHIPS if bool(chip.kinds) == (request.vendor == "ascend")]
    assert [chip.id for chip in of_vendor if request.chips.accepts(chip)] == accepted.split()
