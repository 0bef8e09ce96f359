"""Hard splits as a chip's driver has them: Ascend's vNPUs and NVIDIA's MIG instances."""

from msgspec import Struct


class Capacity(Struct, frozen=True, kw_only=True, omit_defaults=True):
    cores: int = 0
    """Ascend's AI cores; MIG's compute slices, which are the 3 of `3g.40gb`."""
    memory_mib: int = 0
    cpus: int = 0
    """Ascend's AI CPUs."""


class Partition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A part of a chip that exists."""

    id: str
    """The vendor's own name for it in kubelet: `Ascend310P-2c-100-0`, `MIG-<uuid>`.

    A vNPU that is made again from the same template in the same slot has the same id.
    """
    chip: str
    """The id of the chip that it is cut from."""
    template: str
    """As the driver spells it: `vir05_1c_16g`, `1g.10gb`, `1g.10gb+me`, `1c.3g.40gb`."""
    resource: str | None
    """`huawei.com/Ascend310P-2c`, `nvidia.com/mig-1g.10gb`; None if it cannot be handed out."""
    slot: int
    """A vNPU's vdev id; the first memory slice of a MIG instance."""
    span: int = 1
    """How many slots it covers."""
    takes: Capacity
    """By the driver's word, which is not what the template's name suggests."""
    gpu_instance: int | None = None
    compute_instance: int | None = None


class Shape(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A vNPU template or a MIG profile."""

    name: str
    resource: str
    takes: Capacity
    measured: bool
    """Whether `takes` is the driver's word. DCMI tells only of vNPUs that exist, so a template
    has the profile's nominal figures, 0 where unknown, until one has been seen."""
    span: int = 1
    slots: tuple[int, ...] = ()
    """Where one could be made as the chip stands. Empty if there is no room."""
    places: tuple[int, ...] = ()
    """For a MIG profile: where one may lie on an empty GPU."""
    most: int | None = None
    """For a MIG profile: how many one GPU can have."""


class Division(Struct, frozen=True, kw_only=True):
    """How one chip is divided, at one moment."""

    total: Capacity
    free: Capacity
    shapes: tuple[Shape, ...]
    partitions: tuple[Partition, ...]
    """By slot."""


class Usage(Struct, frozen=True, kw_only=True):
    """What a partition is doing. None where the driver does not say."""

    memory_used_mib: int | None = None
    core_percent: int | None = None
    process_memory: dict[int, int] | None = None
    """Bytes by host pid."""
