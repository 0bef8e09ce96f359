import pytest
from builders import whole
from cluster.harness import container, pod
from msgspec.structs import replace

from kubexpu.kube.launch import read_launch, variables_patch
from kubexpu.model.chips import Vendor
from kubexpu.model.frameworks import line_up, variables_of
from kubexpu.model.gangs import Framework, GangKind, Membership
from launch.gangs import member
from launch.workloads import FRAMEWORK

TORCH, SPORE = ({"framework": each} for each in Framework)
GPUS = replace(whole(4), vendor=Vendor.NVIDIA)
NO_CARDS = {"chips": [], "of": 0}

CASES = {
    "Ascend": (
        [member(0, port=1234, **TORCH), member(1, block=1, task="Worker", **TORCH)],
        "MASTER_ADDR=pod-0 MASTER_PORT=1234 WORLD_SIZE=4 RANK=1 LOCAL_WORLD_SIZE=2 LOCAL_RANK=0,1 "
        "PET_MASTER_ADDR=pod-0 PET_MASTER_PORT=1234 PET_NNODES=2 PET_NODE_RANK=1 "
        "PET_NPROC_PER_NODE=2 HCCL_LOGIC_SUPERPOD_ID=1 REPLICA_TYPE=worker HostNetwork=false",
    ),
    "GPUs": (
        [member(rank, request=GPUS, **TORCH) for rank in (0, 1)],
        "WORLD_SIZE=8 RANK=1 PET_NPROC_PER_NODE=4 LOCAL_RANK= HCCL_LOGIC_SUPERPOD_ID=",
    ),
    "no cards": (
        [member(rank, **NO_CARDS, **TORCH) for rank in (0, 1, 2)],
        "WORLD_SIZE=3 RANK=2 LOCAL_RANK=0 MASTER_PORT=2222",
    ),
    "a helper": (
        [member(0), member(1), member(2, [], **TORCH)],
        "MASTER_ADDR=pod-0 WORLD_SIZE=4 RANK= PET_NODE_RANK=",
    ),
    "MindSpore's worker": (
        [member(2, [], task="Scheduler", **SPORE), member(0, **SPORE), member(1, **SPORE)],
        "MS_ROLE=MS_WORKER MS_SCHED_HOST=pod-2 MS_SCHED_PORT=2222 MS_WORKER_NUM=4 MS_SERVER_NUM=0 "
        "MS_LOCAL_WORKER=2 MS_NODE_RANK=1 NPU_POD=true RANK=",
    ),
    "MindSpore's scheduler": (
        [member(0, **SPORE), member(1, **SPORE), member(2, [], task="scheduler", **SPORE)],
        "MS_ROLE=MS_SCHED MS_SCHED_HOST=pod-2 MS_WORKER_NUM=4 MS_LOCAL_WORKER=0 NPU_POD=false",
    ),
    "MindSpore with no such task": (
        [member(1, **SPORE), member(0, **SPORE)],
        "MS_ROLE=MS_SCHED MS_SCHED_HOST=pod-0 MS_NODE_RANK=0 NPU_POD=true",
    ),
}


@pytest.mark.parametrize(("members", "expected"), CASES.values(), ids=CASES)
def test_the_last_member_gets(members, expected):
    """An empty value stands for a variable that is not set."""
    found = variables_of(line_up(members, []))[members[-1].uid]
    wanted = dict(pair.split("=") for pair in expected.split())
    assert {name: found.get(name, "") for name in wanted} == wanted


def test_only_those_who_ask_get_any_and_only_once_the_leader_has_an_address():
    second = member(1, pod_ip=None, **TORCH)
    assert variables_of(line_up([member(0), second], [])).keys() == {second.uid}
    assert variables_of(line_up([member(0, pod_ip=None, **TORCH), second], [])) == {}
    assert line_up([member(0, **NO_CARDS)], [member(1, **NO_CARDS)]) is None


def launch_of(*containers):
    gang = Membership(kind=GangKind.ANNOTATION, name="g")
    return read_launch(pod("p", *containers), {FRAMEWORK: "pytorch"}, gang)


def test_our_source_comes_first_and_a_copied_pod_gets_its_own():
    theirs = {"configMapRef": {"name": "kubexpu-gang-settings"}}
    assert launch_of(container({}, envFrom=[theirs])).variables is None
    (first,) = variables_patch({"containers": [container({}, envFrom=[theirs])]})
    (copy,) = variables_patch({"containers": [container({}, envFrom=first["value"])]})
    assert first["value"][1:] == copy["value"][1:] == [theirs]
    names = {launch_of(container({}, envFrom=each["value"])).variables for each in (first, copy)}
    assert len(names - {None}) == 2


@pytest.mark.parametrize(
    ("value", "named", "port"), [("29500", 80, 29500), ("$(PORT)", 80, 80), ("", None, 2222)]
)
def test_the_port_is_the_leaders_own_choice(value, named, port):
    ports = [{"name": "ascendjob-port", "containerPort": named}] if named else []
    main = container({}, env=[{"name": "MASTER_PORT", "value": value}], ports=ports)
    assert launch_of(main).port == port
