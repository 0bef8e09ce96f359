"""What one container asks for, whichever dialect it was written in."""

import enum

from msgspec import Struct
from msgspec.structs import replace

from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.regimes import SplitMode

WHOLE = 100
"""All of a chip's compute or memory, in percent."""

SLICE_RESOURCES = {
    Vendor.NVIDIA: "nvidia.com/gpu.shared",
    Vendor.ASCEND: "huawei.com/vnpu-number",
}


class Role(enum.StrEnum):
    INIT = "init"
    SIDECAR = "sidecar"
    APP = "app"


class Policy(enum.StrEnum):
    """What a slice's share of the cores means."""

    FIXED_SHARE = "fixed-share"
    """A cap."""
    ELASTIC = "elastic"
    """A floor, above which it may borrow idle time."""
    BEST_EFFORT = "best-effort"
    """Neither: it runs on what the others leave."""


class Priority(enum.StrEnum):
    """Whose work goes first on a shared chip. It changes nobody's share."""

    HIGH = "high"
    LOW = "low"


class Packing(enum.StrEnum):
    """Which of the nodes, or chips, with room a container goes to."""

    LEAST_WASTE = "least-waste"
    """Where it leaves the most that later pods can use."""
    BINPACK = "binpack"
    """The fullest."""
    SPREAD = "spread"
    """The emptiest."""


class ChipFilter(Struct, frozen=True, kw_only=True):
    """Which chips a container accepts."""

    kind: str | None = None
    models: tuple[str, ...] = ()
    excluded_models: tuple[str, ...] = ()
    exact_models: tuple[str, ...] = ()
    """Whole names in capitals, with or without `ASCEND` before them: a 910B4-1 is no 910B4."""
    uuids: tuple[str, ...] = ()
    excluded_uuids: tuple[str, ...] = ()
    one_numa_node: bool = False
    group_size: int | None = None
    """Only servers whose chips come so many to a group will do."""
    modes: frozenset[str] = frozenset()
    """Names that select a variant of a server's rule on groups, where it has one."""
    idle_only: bool = False
    """It is sent only to chips that have no tenant, though others may follow it there."""

    def accepts(self, chip: Chip) -> bool:
        names_models = self.models or self.excluded_models or self.exact_models
        return (
            (self.kind is None or self.kind in chip.kinds)
            and (not names_models or self._accepts_model(chip))
            and (not self.uuids or chip.uuid in self.uuids)
            and chip.uuid not in self.excluded_uuids
        )

    def _accepts_model(self, chip: Chip) -> bool:
        def is_model(names: tuple[str, ...]) -> bool:
            # HAMi matches by substring, so `A10` also names an A100.
            known = "\n".join((chip.model, *chip.kinds)).casefold() if names else ""
            return any(len(name) <= len(known) and name.casefold() in known for name in names)

        def is_exactly(name: str) -> bool:
            return any(
                known.upper() in (name, f"ASCEND{name}") for known in (chip.model, *chip.kinds)
            )

        return (
            (not self.models or is_model(self.models))
            and not is_model(self.excluded_models)
            and (not self.exact_models or any(map(is_exactly, self.exact_models)))
        )


class Request(Struct, frozen=True, kw_only=True, cache_hash=True):
    """Memory and cores are per card."""

    container: str
    role: Role = Role.APP
    vendor: Vendor
    cards: int
    memory_mib: int | None = None
    memory_percent: int = WHOLE
    """Of the chip's usable memory; it counts when `memory_mib` is None."""
    core_percent: int = WHOLE
    """100 keeps the card to this container; 0 shares it with no cap."""
    policy: Policy = Policy.FIXED_SHARE
    priority: Priority = Priority.LOW
    node_packing: Packing = Packing.LEAST_WASTE
    chip_packing: Packing = Packing.LEAST_WASTE
    time_sliced: bool = False
    """NVIDIA's plain `gpu.shared`: no memory of its own, so it shares only with its like."""
    partition: str | None = None
    """The resource name of a hard split: a MIG profile, a vNPU template or `npu-core`."""
    ai_cores: int = 0
    """The amount of `npu-core`."""
    mode: SplitMode | None = None
    """The only kind of slice that it accepts."""
    more_cpus: bool = False
    """Of templates with as many cores, it wants the one with the most AI CPUs."""
    media: bool | None = None
    """It wants a template with all of the media engines, or with none."""
    privileged: bool = False
    chips: ChipFilter = ChipFilter()
    resources: frozenset[str] = frozenset()
    """Those of the container's resource names that carry whole chips or slices to kubelet.

    Empty for a partition, and for a foreign dialect that the webhook has not rewritten.
    """

    @property
    def names(self) -> frozenset[str]:
        """All under which kubelet may count it."""
        return frozenset((self.partition,)) if self.partition else self.resources

    @property
    def in_slots(self) -> bool:
        """On a chip, kubelet counts it in anonymous slots, and not under the chip's real id."""
        if self.partition:
            return self.vendor is Vendor.ASCEND
        return SLICE_RESOURCES[self.vendor] in self.resources

    def holds_by_id(self, chip: Chip) -> bool:
        """Kubelet has the last word on such a chip, and must offer it."""
        return not self.in_slots or chip.part_of is not None

    @property
    def names_a_template(self) -> bool:
        return self.partition is not None and not self.ai_cores

    @property
    def needs_hard(self) -> bool:
        return self.partition is not None or self.mode is SplitMode.HARD

    @property
    def limited(self) -> bool:
        """It asks for less than whole cards, so it runs under the limiter."""
        return (
            self.memory_mib is not None or self.memory_percent < WHOLE or self.core_percent < WHOLE
        )

    def memory_on(self, chip: Chip) -> int:
        if self.memory_mib is not None:
            return self.memory_mib
        return chip.memory_mib * self.memory_percent // WHOLE


class ChipModel(Struct, frozen=True):
    """All that a request can ask of a chip, but for its id."""

    vendor: Vendor
    resource: str
    name: str
    kinds: tuple[str, ...]
    is_part: bool = False
    is_hard: bool = False

    @classmethod
    def of(cls, chip: Chip, inventory: Inventory) -> "ChipModel":
        regime = (chip.part_of is not None, chip.cutter is not None) if chip.regime else ()
        return cls(inventory.vendor, inventory.resource, chip.model, chip.kinds, *regime)

    def serves(self, request: Request) -> bool:
        chip = Chip(id="", index=0, uuid="", model=self.name, kinds=self.kinds, memory_mib=0)
        return (
            self.vendor is request.vendor
            and self._answers_to(request)
            and replace(request.chips, uuids=(), excluded_uuids=()).accepts(chip)
        )

    def _answers_to(self, request: Request) -> bool:
        if self.is_part:
            return self.resource in request.names
        if request.needs_hard:
            return self.is_hard
        return not request.resources.isdisjoint((self.resource, SLICE_RESOURCES[self.vendor]))
