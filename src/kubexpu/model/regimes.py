"""What sets a chip apart from one that is simply given whole or in soft slices."""

import enum

from msgspec import Struct

from kubexpu.model.partitions import Capacity
from kubexpu.model.units import counted, format_mib


class SplitMode(enum.StrEnum):
    SOFT = "soft"
    """The limiter holds a slice to its size."""
    HARD = "hard"
    """The driver does: each slice is a vNPU."""


class MigStrategy(enum.StrEnum):
    """The names under which a node offers its MIG instances."""

    MIXED = "mixed"
    SINGLE = "single"
    NONE = "none"


class Cut(Struct, frozen=True, kw_only=True):
    """A vNPU template, and what the driver says that it takes."""

    name: str
    resource: str
    takes: Capacity

    @property
    def media(self) -> bool | None:
        """Whether it has all of the media engines or none. Most templates have their share."""
        return {"dvpp": True, "ndvpp": False}.get(self.resource.rpartition(".")[2])

    @property
    def size(self) -> str:
        cpus = f", {counted(self.takes.cpus, 'AI CPU')}" if self.takes.cpus else ""
        cores, memory = counted(self.takes.cores, "AI core"), format_mib(self.takes.memory_mib)
        return f"{cores}{cpus} and {memory}"


class Cutter(Struct, frozen=True, kw_only=True, cache_hash=True, tag="hard"):
    """The chip is in hard mode, and makes vNPUs on demand."""

    total: Capacity
    cuts: tuple[Cut, ...]
    most: int
    """Tenants. 0 while it waits to change over."""


class Divided(Struct, frozen=True, tag="divided"):
    """An operator has split the chip, and it serves only through its partitions."""


class Part(Struct, frozen=True, kw_only=True, tag="part"):
    """It is no chip but a partition that exists, and is handed out as a whole chip is."""

    chip: str
    """The id of the chip that it is cut from. Empty if another plugin serves it."""
    template: str
    resource: str
    cores: int = 0
    chip_cores: int = 0
    chip_mib: int = 0


class PrivilegedSharing(Struct, frozen=True, tag="privileged"):
    """The driver shares the chip only among privileged containers."""

    most: int


Regime = Cutter | Divided | Part | PrivilegedSharing
