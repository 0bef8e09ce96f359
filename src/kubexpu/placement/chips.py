"""Chooses one container's chips on one node."""

from collections.abc import Sequence

from kubexpu.model.chips import Chip, Inventory, Topology
from kubexpu.model.request import WHOLE, Request
from kubexpu.model.units import counted, format_mib
from kubexpu.model.usage import IDLE, Booking, Usage
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.topology import pick, spread


def choose_chips(
    request: Request, inventory: Inventory, usage: Booking, *, prefer: Sequence[str] = ()
) -> tuple[Chip, ...] | Refusal:
    """Takes the chips in `prefer` first, in that order, and then the fullest that have room."""
    if refusal := refuse_count(request, inventory.topology):
        return refusal

    def rank(chip: Chip) -> tuple[float, ...]:
        preference = prefer.index(chip.id) if chip.id in prefer else len(prefer)
        return preference, -fullness(chip, usage.get(chip.id, IDLE))

    accepted = [chip for chip in inventory.chips if request.chips.accepts(chip)]
    fitting = [chip for chip in accepted if has_room(request, chip, usage.get(chip.id, IDLE))]
    for pool in _pools(request, fitting):
        if chosen := pick(pool, request.cards, inventory.topology, rank):
            return chosen
    return _explain(request, inventory, usage, accepted, fitting)


def has_room(request: Request, chip: Chip, used: Usage) -> bool:
    """Judges the set of tenants and not their order, as the agent meets them in another."""
    after = used + Usage.of(request, chip)
    return (
        request.memory_on(chip) <= chip.memory_mib
        and after.memory_mib <= chip.bookable_mib
        and after.core_percent <= chip.bookable_cores
        and after.slices <= chip.max_slices
        and (not after.exclusive or after.tenants == 1)
        and after.time_sliced in (0, after.tenants)
    )


def fullness(chip: Chip, used: Usage) -> float:
    return (
        used.memory_mib / max(chip.bookable_mib, 1)
        + used.core_percent / max(chip.bookable_cores, 1)
        + used.slices / max(chip.max_slices, 1)
    )


def refuse_count(request: Request, topology: Topology) -> Refusal | None:
    if topology.allows(request.cards):
        return None
    *others, last = map(str, topology.counts)
    counts = f"{', '.join(others)} or {last}" if others else last
    return Refusal(
        f"asks for {counted(request.cards, 'chip')}, but chips come {topology.group_size} to a "
        f"{topology.group_name} here; ask for {counts}",
        lasting=True,
    )


def _pools(request: Request, chips: list[Chip]) -> list[list[Chip]]:
    if not request.chips.one_numa_node:
        return [chips]
    numa_nodes = dict.fromkeys(chip.numa for chip in chips)
    return sorted(([chip for chip in chips if chip.numa == numa] for numa in numa_nodes), key=len)


def _explain(
    request: Request,
    inventory: Inventory,
    usage: Booking,
    accepted: list[Chip],
    fitting: list[Chip],
) -> Refusal:
    wanted = counted(request.cards, "chip")
    if len(accepted) < request.cards:
        if len(accepted) == len(inventory.chips):
            return Refusal(f"needs {wanted}, out of {len(accepted)} here", lasting=True)
        models = ", ".join(sorted({chip.model for chip in inventory.chips}))
        return Refusal(
            f"needs {wanted} of the model or id it names; {len(accepted)} of the "
            f"{len(inventory.chips)} here ({models}) match",
            lasting=True,
        )

    large_enough = [chip for chip in accepted if request.memory_on(chip) <= chip.memory_mib]
    if len(large_enough) < request.cards:
        size = sorted((chip.memory_mib for chip in accepted), reverse=True)[request.cards - 1]
        return Refusal(
            f"needs {format_mib(request.memory_mib or 0)} on a chip; "
            f"a chip here has {format_mib(size)} to give",
            lasting=True,
        )

    if len(fitting) >= request.cards:
        return Refusal(
            f"needs {_shape(request, inventory.topology)}; the chips with room "
            f"({', '.join(str(chip.index) for chip in fitting)}) do not form that"
        )
    if not request.in_slots or request.core_percent == WHOLE:
        return Refusal(f"needs {wanted} to itself; {len(fitting)} of {len(accepted)} are free")

    full = [chip for chip in large_enough if chip not in fitting]
    nearest = min(full, key=lambda chip: _distance(chip, usage.get(chip.id, IDLE)))
    return Refusal(
        f"needs {_share(request, nearest)} on {wanted}; {len(fitting)} of {len(accepted)} have "
        f"room, and the emptiest of the rest, chip {nearest.index}, "
        f"{_room(request, nearest, usage.get(nearest.id, IDLE))}"
    )


def _distance(chip: Chip, used: Usage) -> tuple[int, float]:
    return used.exclusive, fullness(chip, used)


def _shape(request: Request, topology: Topology) -> str:
    shape = counted(request.cards, "chip")
    if topology.group_size:
        spanned, _ = spread(request.cards, topology)
        shape += f" on {counted(spanned, topology.group_name)}"
    return f"{shape} of one NUMA node" if request.chips.one_numa_node else shape


def _share(request: Request, chip: Chip) -> str:
    if request.time_sliced:
        return "a time slice"
    memory = format_mib(request.memory_on(chip))
    return f"{memory} and {request.core_percent}% of the cores" if request.core_percent else memory


def _room(request: Request, chip: Chip, used: Usage) -> str:
    if used.exclusive:
        return "is held whole"
    if used.slices >= chip.max_slices:
        return f"has {used.slices} of its {counted(chip.max_slices, 'slice')} taken"
    if bool(used.time_sliced) != request.time_sliced:
        return "has tenants of the other kind: time slices do not mix with memory limits"
    free = format_mib(max(chip.bookable_mib - used.memory_mib, 0))
    return f"has {free} and {max(chip.bookable_cores - used.core_percent, 0)}% free"
