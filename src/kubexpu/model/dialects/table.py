"""Every dialect's resource names and defaults."""

import functools

from msgspec import Struct

from kubexpu.model.chips import Vendor
from kubexpu.model.request import SLICE_RESOURCES, WHOLE, Packing

GPU = "nvidia.com/gpu"
ASCEND_910 = ("huawei.com/Ascend910", "huawei.com/ascend-1980")
ASCEND_310 = ("huawei.com/Ascend310", "huawei.com/ascend-310")
ASCEND_310P = ("huawei.com/Ascend310P",)

HAMI_PRIORITY = "nvidia.com/priority"
"""A resource in form only: it asks for nothing, and no node has it."""


class Dialect(Struct, frozen=True, kw_only=True, dict=True):
    """One set of names that a container may use together."""

    vendor: Vendor
    count: str
    memory: str | None = None
    memory_percent: str | None = None
    cores: str | None = None
    kind: str | None = None
    whole: tuple[str, ...] = ()
    """The synonyms under which an agent advertises such chips whole, the usual one first."""
    in_slots: bool = True
    """The vendor's slice resource can carry it."""
    implies_one_card: tuple[str, ...] = ()
    """Names that need no count beside them."""
    memory_unit_mib: int = 1
    zero_memory_is_absent: bool = True
    default_cores_of_all_memory: int = WHOLE
    default_cores_of_some_memory: int = 0
    core_step: int = 1
    clamps_cores: bool = False
    time_sliced: bool = False
    packing: Packing = Packing.LEAST_WASTE

    @functools.cached_property
    def settings(self) -> frozenset[str]:
        return frozenset(filter(None, (self.memory, self.memory_percent, self.cores)))

    @functools.cached_property
    def counts(self) -> frozenset[str]:
        """Its own name for the number of cards, and those that `rewrite` puts in."""
        slots = [SLICE_RESOURCES[self.vendor]] if self.in_slots else []
        return frozenset((self.count, *self.whole, *slots))

    @functools.cached_property
    def names(self) -> frozenset[str]:
        return self.counts | self.settings


def _whole_chips(*synonyms: str, kind: str | None = None) -> Dialect:
    return Dialect(
        vendor=Vendor.ASCEND, count=synonyms[0], whole=synonyms, kind=kind, in_slots=False
    )


def _hami_ascend(kind: str, whole: tuple[str, ...]) -> Dialect:
    count = f"huawei.com/{kind}"
    return Dialect(
        vendor=Vendor.ASCEND,
        count=count,
        memory=f"{count}-memory",
        cores=f"{count}-core",
        kind=kind,
        whole=whole,
    )


_HAMI_910_MODELS = ("", "A", "B", "B1", "B2", "B2C", "B3", "B4", "B4-1", "C")

# A container speaks the first dialect that has all its names, so the plain ones come first.
DIALECTS = (
    # NVIDIA
    Dialect(vendor=Vendor.NVIDIA, count=GPU, whole=(GPU,), in_slots=False),
    Dialect(
        vendor=Vendor.NVIDIA,
        count=SLICE_RESOURCES[Vendor.NVIDIA],
        default_cores_of_all_memory=0,
        time_sliced=True,
    ),
    # MindCluster, then Huawei Cloud CCE
    _whole_chips(*ASCEND_910, kind="Ascend910"),
    _whole_chips(*ASCEND_310, kind="Ascend310"),
    _whole_chips(*ASCEND_310P, kind="Ascend310P"),
    _whole_chips(*reversed(ASCEND_910)),
    _whole_chips(*reversed(ASCEND_310)),
    # vNPU
    Dialect(
        vendor=Vendor.ASCEND,
        count=SLICE_RESOURCES[Vendor.ASCEND],
        memory="huawei.com/vnpu-memory.1Gi",
        cores="huawei.com/vnpu-cores",
        memory_unit_mib=1024,
        zero_memory_is_absent=False,
        default_cores_of_some_memory=WHOLE,
        core_step=5,
        packing=Packing.BINPACK,
    ),
    # HAMi
    Dialect(
        vendor=Vendor.NVIDIA,
        count=GPU,
        memory="nvidia.com/gpumem",
        memory_percent="nvidia.com/gpumem-percentage",
        cores="nvidia.com/gpucores",
        whole=(GPU,),
        implies_one_card=(
            "nvidia.com/gpumem",
            "nvidia.com/gpumem-percentage",
            "nvidia.com/gpucores",
        ),
        clamps_cores=True,
    ),
    _hami_ascend("Ascend310P", ASCEND_310P),
    *(_hami_ascend(f"Ascend910{model}", ASCEND_910) for model in _HAMI_910_MODELS),
    # Volcano's vGPU, then its two older schemes
    Dialect(
        vendor=Vendor.NVIDIA,
        count="volcano.sh/vgpu-number",
        memory="volcano.sh/vgpu-memory",
        memory_percent="volcano.sh/vgpu-memory-percentage",
        cores="volcano.sh/vgpu-cores",
        implies_one_card=("volcano.sh/vgpu-memory",),
        default_cores_of_all_memory=0,
    ),
    Dialect(vendor=Vendor.NVIDIA, count="volcano.sh/gpu-number", whole=(GPU,), in_slots=False),
    Dialect(
        vendor=Vendor.NVIDIA,
        count=SLICE_RESOURCES[Vendor.NVIDIA],
        memory="volcano.sh/gpu-memory",
        implies_one_card=("volcano.sh/gpu-memory",),
    ),
)

VENDOR_OF = {name: dialect.vendor for dialect in DIALECTS for name in dialect.names}
SETTINGS = frozenset(name for dialect in DIALECTS for name in dialect.settings)
WHOLE_RESOURCES = frozenset(name for dialect in DIALECTS for name in dialect.whole)
ADVERTISABLE = WHOLE_RESOURCES.union(SLICE_RESOURCES.values())


def is_card_resource(name: str) -> bool:
    """Whether the name belongs to a dialect. Those of hard splits do not."""
    return name in VENDOR_OF or name == HAMI_PRIORITY


def dialect_of(names: frozenset[str]) -> Dialect | None:
    """None when the names do not go together."""
    if names & WHOLE_RESOURCES and not names.isdisjoint(SLICE_RESOURCES.values()):
        return None  # Kubelet would hand out the cards twice.
    able = [dialect for dialect in DIALECTS if names <= dialect.names]
    # Synonyms have the same names, and only the count that was written tells them apart.
    spoken = (dialect for dialect in able if dialect.count in names)
    return next(spoken, able[0] if able else None)
