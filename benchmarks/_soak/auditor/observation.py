"""All that the auditor knows of one moment. It can be saved, and judged again later."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

ORDER_VARIABLE = "SOAK_ORDER"
UID_VARIABLE = "SOAK_POD"
PROBE_FILE = "tmp/probe"
"""Where a container keeps cardprobe's output. Its log would go with a containerd that is killed."""


class Order(Struct, frozen=True, omit_defaults=True):
    """What a pod asks for, in the soak's own words, so that no dialect needs reading."""

    workload: str
    kind: Literal["plain", "whole", "slice", "vnpu", "mig"]
    cards: int = 0
    memory_mib: int = 0
    core_percent: int = 0
    template: str = ""
    """How the name of its partition starts."""
    gang_size: int = 0
    may_end: bool = False
    """Its program ends, or its job has asked to be restarted after a fault."""
    forges: bool = False


class Process(Struct, frozen=True):
    pid: int
    peak_memory_bytes: int
    busy_ns: int


class Partition(Struct, frozen=True):
    slot: int
    serial: int
    template: str
    uuids: list[str]
    processes: list[Process]


class Chip(Struct, frozen=True):
    """Its own account."""

    index: int
    uuid: str
    memory_mib: int
    """Less what the driver keeps."""
    sampled_ns: int
    processes: list[Process]
    """With those on its partitions."""
    partitions: list[Partition]

    def answers_to(self, name: str) -> bool:
        if name.startswith("Ascend"):
            return name.rpartition("-")[2] == str(self.index)
        return name == self.uuid or any(name in each.uuids for each in self.partitions)


class Container(Struct, frozen=True, omit_defaults=True):
    """By what the kernel shows of its process, which lived while all else was read."""

    pid: int
    pod_uid: str
    order: Order
    chips: list[int]
    """Those of which it has a device node, or the node of a vNPU."""
    partition_nodes: list[int] = []
    has_limiter: bool = False
    steps: dict[str, dict[str, int | float]] = {}
    """What cardprobe has printed so far."""


class Node(Struct, frozen=True):
    name: str
    chips: list[Chip]
    containers: list[Container]
    files: dict[str, list[str]]
    """The agent's files for single pods, each with the uids of the pods that it serves."""

    def chip_named(self, name: str) -> Chip | None:
        return next((chip for chip in self.chips if chip.answers_to(name)), None)


class Pod(Struct, frozen=True, omit_defaults=True):
    name: str
    uid: str
    order: Order
    phase: str
    node: str | None = None
    routed: bool = False
    terminating: bool = False
    assignment: list[str] = []
    rewritten: bool = False
    """Whether the assignment may differ from that in its Binding."""
    running: bool = False
    """Its container, by kubelet's last word."""
    rejected: bool = False
    told: str = ""
    """Why it waits or has failed, as `kubectl describe` would show."""

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


class Scene(Struct, frozen=True, omit_defaults=True):
    """What the soak itself is doing."""

    wanted: frozenset[str] = frozenset()
    """The workloads that it has not begun to delete."""
    faults: frozenset[tuple[str, int]] = frozenset()
    """The chips that it has made sick, by node and index."""
    calm: bool = False
    """Whether every component has had the time to start since it was last struck."""
    blackout: str | None = None
    """A plain workload that must start before the scheduler and its node's agent are back."""


class Observation(Struct, frozen=True):
    seconds: float
    """Since the start."""
    scene: Scene
    nodes: list[Node]
    pods: dict[str, Pod] | None
    """By uid. None while the API server does not answer."""
    reported_faults: dict[str, list[str]] = {}
    """The ids of the chips that each node's report calls faulty."""
    bindings: list[list[Pod]] = []
    """For each Binding since the last observation, the pods on its node at that moment."""

    def containers(self) -> Iterator[tuple[Node, Container]]:
        return ((node, container) for node in self.nodes for container in node.containers)

    def all_pods(self) -> list[Pod]:
        return list((self.pods or {}).values())
