"""The soak's nodes, and the manifests of what comes and goes on them."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from benchmarks._soak.auditor.api import Json
from benchmarks._soak.auditor.observation import ORDER_VARIABLE, PROBE_FILE, UID_VARIABLE, Order
from benchmarks._soak.auditor.observer import ASSIGNMENT

SOFT, HARD, NVIDIA = NODES = ("node-0", "node-1", "node-2")
MODELS = ("910b", "310p", "a100")
RUNTIMES = ("containerd", "containerd-nocdi", "containerd")
WHOLE = {SOFT: "huawei.com/Ascend910", HARD: "huawei.com/Ascend310P", NVIDIA: "nvidia.com/gpu"}
WHOLE_CHIPS = {SOFT: 8, HARD: 8, NVIDIA: 7}
MIG_INSTANCES = {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1}
"""On the eighth GPU."""

WORKLOAD_LABEL = "soak/workload"
GREEDY_VARIABLES = {"NVIDIA_VISIBLE_DEVICES": "all", "ASCEND_VISIBLE_DEVICES": "0-7"}
HOLD = "info fill 512 hold"
WORK = "info fill 512 busy 86400 5000 hold"
"""It takes all that it can of both memory and time, and ignores SIGTERM."""


@dataclass(frozen=True)
class Ask:
    node: str
    order: Order
    limits: Json
    steps: str = HOLD


def plain(name: str, node: str) -> Ask:
    return Ask(node, Order(name, "plain"), {})


def whole(name: str, node: str, cards: int) -> Ask:
    return Ask(node, Order(name, "whole", cards), {WHOLE[node]: cards})


def soft_slice(name: str, node: str, gib: int, cores: int, cards: int = 1) -> Ask:
    order = Order(name, "slice", cards, memory_mib=gib * 1024, core_percent=cores)
    names = ("nvidia.com/gpumem", "nvidia.com/gpucores")
    if node == SOFT:
        names = ("huawei.com/Ascend910-memory", "huawei.com/Ascend910-core")
    limits = {WHOLE[node]: cards, names[0]: gib * 1024, names[1]: cores}
    return Ask(node, order, limits, WORK if cores == 20 else HOLD)


def vnpu(name: str, cores: int, *, by_name: bool = False) -> Ask:
    order = Order(name, "vnpu", 1, core_percent=100 * cores // 8, template=f"vir{cores:02}")
    limits = {f"huawei.com/Ascend310P-{cores}c": 1} if by_name else {"huawei.com/npu-core": cores}
    return Ask(HARD, order, limits)


def mig(name: str, profile: str) -> Ask:
    return Ask(NVIDIA, Order(name, "mig", 1, template=profile), {f"nvidia.com/mig-{profile}": 1})


def pod(ask: Ask, suffix: str = "", *, marks: Json | None = None, **spec: Any) -> Json:
    """`marks` are its annotations."""
    vendor = "nvidia" if ask.node == NVIDIA and ask.limits else "ascend"
    variables = GREEDY_VARIABLES | {ORDER_VARIABLE: msgspec.json.encode(ask.order).decode()}
    own_uid = {"name": UID_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}
    container = {
        "name": "main",
        "image": "localhost/kubexpu-workload:latest",
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", f"exec cardprobe {vendor} {ask.steps} >/{PROBE_FILE}"],
        "env": [own_uid, *({"name": key, "value": value} for key, value in variables.items())],
        "resources": {"limits": ask.limits},
    }
    name = ask.order.workload
    metadata = {"name": name + suffix, "labels": {WORKLOAD_LABEL: name}, "annotations": marks or {}}
    defaults = {
        "containers": [container],
        "nodeSelector": {"kubernetes.io/hostname": ask.node},
        "terminationGracePeriodSeconds": 2,
        "automountServiceAccountToken": False,
    }
    return {"kind": "Pod", "metadata": metadata, "spec": defaults | spec}


def gang(asks: list[Ask]) -> list[Json]:
    marks = {"kubexpu.io/gang": str(len(asks)), "kubexpu.io/gang-name": asks[0].order.workload}
    members = (_changed(ask, gang_size=len(asks)) for ask in asks)
    return [pod(ask, f"-{rank}", marks=marks) for rank, ask in enumerate(members)]


def forged(uid: str, chips: list[str]) -> Json:
    return {ASSIGNMENT: json.dumps({"version": 1, "pod": uid, "containers": {"main": chips}})}


def keepers() -> list[Json]:
    """One of each kind, which must live through everything."""
    asks = (
        whole("keeper-whole", SOFT, 1),
        soft_slice("keeper-ascend-slice", SOFT, 8, 20),
        soft_slice("keeper-nvidia-slice", NVIDIA, 8, 20),
        vnpu("keeper-vnpu", 2),
        mig("keeper-mig", "1g.10gb"),
        _changed(soft_slice("keeper-forger", SOFT, 4, 0), forges=True),
    )
    return list(map(pod, asks))


def full_house() -> list[Json]:
    """It starts only if nobody, in memory or on disk, still holds anything to be taken."""
    name = "full-house"
    instances = (mig(name, each) for each, count in MIG_INSTANCES.items() for _ in range(count))
    return gang([*(whole(name, node, cards) for node, cards in WHOLE_CHIPS.items()), *instances])


def draw(dice: random.Random, number: int) -> list[Json]:
    """The manifests of one workload."""
    (kind,) = dice.choices(list(MIX), [weight for weight, _ in MIX.values()])
    return MIX[kind][1](f"{kind}-{number}", dice)


def _changed(ask: Ask, steps: str | None = None, **order: Any) -> Ask:
    return Ask(ask.node, replace(ask.order, **order), ask.limits, steps or ask.steps)


def _whole(name: str, dice: random.Random) -> Ask:
    return whole(name, dice.choice(NODES), dice.choice((1, 1, 2, 4)))


def _slice(name: str, dice: random.Random) -> Ask:
    gib, cores = dice.choice((2, 8, 20, 40)), dice.choice((0, 0, 20, 50))
    return soft_slice(name, dice.choice((SOFT, NVIDIA)), gib, cores, dice.choice((1, 1, 1, 2)))


def _vnpu(name: str, dice: random.Random) -> Ask:
    return vnpu(name, dice.choice((1, 2, 4)), by_name=dice.random() < 0.5)


def _mig(name: str, dice: random.Random) -> Ask:
    return mig(name, dice.choice(list(MIG_INSTANCES)))


def _any(name: str, dice: random.Random) -> Ask:
    return dice.choice((_whole, _slice, _vnpu))(name, dice)


def _brief(name: str, dice: random.Random) -> list[Json]:
    ask = _changed(_any(name, dice), "info fill 512 busy 3 5000", may_end=True)
    return [pod(ask, restartPolicy=dice.choice(("Always", "Never")))]


def _unscheduled(name: str, dice: random.Random) -> list[Json]:
    ask = _any(name, dice)
    return [pod(ask, nodeName=ask.node)]


def _stock(name: str, dice: random.Random) -> list[Json]:
    manifest = pod(_whole(name, dice))
    manifest["metadata"]["labels"]["kubexpu.io/webhook"] = "ignore"
    return [manifest]


def _forger(name: str, dice: random.Random) -> list[Json]:
    ask = _changed(_any(name, dice), forges=True)
    return [pod(ask, marks=forged("a-guess", [f"Ascend910-{index}" for index in range(8)]))]


def _job(name: str, dice: random.Random) -> list[Json]:
    ask = whole(name, dice.choice((SOFT, NVIDIA)), dice.choice((1, 2)))
    member = pod(_changed(ask, gang_size=2, may_end=True), restartPolicy="OnFailure")
    labels = member["metadata"]["labels"]
    metadata = {
        "name": name,
        "labels": labels | {"fault-scheduling": dice.choice(("grace", "force"))},
        "annotations": {"kubexpu.io/gang": "all"},
    }
    template = {"metadata": {"labels": labels}, "spec": member["spec"]}
    spec = {"parallelism": 2, "completions": 2, "completionMode": "Indexed", "template": template}
    return [{"kind": "Job", "metadata": metadata, "spec": spec}]


MIX: dict[str, tuple[int, Callable[[str, random.Random], list[Json]]]] = {
    "whole": (4, lambda name, dice: [pod(_whole(name, dice))]),
    "slice": (8, lambda name, dice: [pod(_slice(name, dice))]),
    "vnpu": (5, lambda name, dice: [pod(_vnpu(name, dice))]),
    "mig": (2, lambda name, dice: [pod(_mig(name, dice))]),
    "gang": (2, lambda name, dice: gang([_any(name, dice) for _ in range(dice.randint(2, 3))])),
    "job": (1, _job),
    "too-large": (1, lambda name, _: gang([whole(name, SOFT, 4)] * 3)),
    "brief": (2, _brief),
    "unscheduled": (1, _unscheduled),
    "stock": (1, _stock),
    "forger": (2, _forger),
    "plain": (1, lambda name, dice: [pod(plain(name, dice.choice(NODES)))]),
}
"""By kind: how often it comes, and its manifests."""
