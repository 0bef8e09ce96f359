"""What a node has to offer."""

import enum

from msgspec import Struct

from kubexpu.model.regimes import Cutter, Part, PrivilegedSharing, Regime
from kubexpu.model.topology import Topology as Topology

DEFAULT_SLICES_PER_CARD = 20


class Vendor(enum.StrEnum):
    NVIDIA = "nvidia"
    ASCEND = "ascend"


class Chip(Struct, frozen=True, kw_only=True):
    """The unit that is handed out: a GPU, or one chip of an Ascend card."""

    id: str
    """The name kubelet knows it by: `GPU-<uuid>`, `Ascend910-3`."""
    index: int
    """The number people know it by: NVML's index, Ascend's physical id."""
    uuid: str
    model: str
    memory_mib: int
    """What tenants can use, which is less than the nominal size."""
    max_slices: int = DEFAULT_SLICES_PER_CARD
    kinds: tuple[str, ...] = ()
    """The chip names in resources that it answers to: `Ascend910`, `Ascend910B3`."""
    numa: int | None = None
    memory_ratio: float = 1
    """Above 1, the slices on it may together be promised more memory than it has."""
    core_ratio: float = 1
    address: str | None = None
    """On the network between nodes: an Ascend chip's RoCE address."""
    super_device_id: int | None = None
    """Its id within a super pod."""
    regime: Regime | None = None
    """A reader that does not know of regimes is kept off by `max_slices`."""

    @property
    def cutter(self) -> Cutter | None:
        return self.regime if isinstance(self.regime, Cutter) else None

    @property
    def part_of(self) -> Part | None:
        return self.regime if isinstance(self.regime, Part) else None

    @property
    def most_slices(self) -> int:
        """`max_slices`, or what the regime allows in its place."""
        regime = self.regime
        return regime.most if isinstance(regime, Cutter | PrivilegedSharing) else self.max_slices

    @property
    def bookable_mib(self) -> int:
        return round(self.memory_mib * self.memory_ratio)

    @property
    def bookable_cores(self) -> int:
        return round(100 * self.core_ratio)


class Template(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A hard split that the chips' driver can make. Its figures are nominal, or unknown."""

    name: str
    ai_cores: int
    ai_cpus: int | None = None
    memory_mib: int | None = None
    suffix: str
    """What follows the chip's name in its resource: `5c.1cpu.16g`."""


class Inventory(Struct, frozen=True, kw_only=True):
    """One vendor's chips on one node."""

    vendor: Vendor
    server: str
    """The name of the hardware profile that matched."""
    resource: str
    """The name under which whole chips are advertised."""
    topology: Topology = Topology()
    chips: tuple[Chip, ...]
    super_pod: int | None = None
    """Servers with the same number share one interconnect."""
    templates: tuple[Template, ...] = ()

    @property
    def is_partitions(self) -> bool:
        """Its `chips` are the partitions that the node offers under `resource`."""
        return bool(self.chips and self.chips[0].part_of)

    @property
    def shape(self) -> tuple[int, int]:
        """Chips in a group, and chips in all."""
        return self.topology.group_size or len(self.chips), len(self.chips)
