"""Chooses one container's chips on one node."""

from collections.abc import Sequence

from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.cuts import suits
from kubexpu.model.regimes import PrivilegedSharing
from kubexpu.model.request import WHOLE, Packing, Request
from kubexpu.model.topology import Split, Topology
from kubexpu.model.units import counted, format_mib
from kubexpu.model.usage import IDLE, Booking, Usage
from kubexpu.placement.refusal import Refusal
from kubexpu.placement.splits import refuse_split
from kubexpu.placement.topology import Wish, best_set
from kubexpu.placement.wiring import wiring_of


def choose_chips(
    request: Request,
    inventory: Inventory,
    usage: Booking,
    *,
    prefer: Sequence[str] = (),
    hint: Sequence[str] = (),
) -> tuple[Chip, ...] | Refusal:
    """Only the server's hard rule comes before `prefer`, whose chips are taken in that order.

    `hint` is the packer's choice. It gives way to better links, and to a chip that is just as
    full and keeps a group whole.
    """
    if refusal := refuse_server(request, inventory.topology):
        return refusal

    def rank(chip: Chip) -> tuple[float, ...]:
        preference = prefer.index(chip.id) if chip.id in prefer else len(prefer)
        return preference, chip.id not in hint, _dislike(request, chip, usage), chip.index

    accepted = [chip for chip in inventory.chips if request.chips.accepts(chip)]
    fitting = [chip for chip in accepted if has_room(request, chip, usage.get(chip.id, IDLE))]
    if len(fitting) >= request.cards:
        ranked = sorted(fitting, key=rank)
        topology = inventory.topology
        if topology.group_size or topology.links or request.chips.one_numa_node:
            ranked = _best_set(request, inventory, usage, ranked, prefer, hint)
        if ranked:
            return tuple(sorted(ranked[: request.cards], key=lambda chip: chip.index))
    return refuse_split(request, accepted, fitting, usage) or _explain(
        request, inventory, usage, accepted, fitting
    )


def _best_set(
    request: Request,
    inventory: Inventory,
    usage: Booking,
    ranked: list[Chip],
    prefer: Sequence[str],
    hint: Sequence[str],
) -> list[Chip]:
    chips = inventory.chips
    position = {chip.id: n for n, chip in enumerate(chips)}
    used = [usage.get(chip.id, IDLE) for chip in chips]
    wish = Wish(
        cards=request.cards,
        pools=tuple(tuple(position[chip.id] for chip in pool) for pool in _pools(request, ranked)),
        idle=bytes(not each.tenants for each in used),
        preferred=tuple(position[chip_id] for chip_id in prefer if chip_id in position),
    )
    if request.in_slots:
        hinted = [used[position[chip_id]] for chip_id in hint if chip_id in position]
        wish = wish._replace(
            hinted=tuple(n for n, each in enumerate(used) if each in hinted),
            # Whole numbers, so that equal chips give equal sums in whichever order they are added.
            dislikes=tuple(round(1e6 * _dislike(request, chip, usage)) for chip in chips),
            links_first=request.chip_packing is Packing.LEAST_WASTE,
        )
    topology = inventory.topology.under(request.chips.modes)
    wiring = wiring_of(topology, tuple(chip.index for chip in chips))
    return [chips[n] for n in best_set(wiring, wish)]


def _dislike(request: Request, chip: Chip, usage: Booking) -> float:
    full = fullness(chip, usage[chip.id]) if chip.id in usage else 0
    return full if request.chip_packing is Packing.SPREAD or request.chips.idle_only else -full


def has_room(request: Request, chip: Chip, used: Usage) -> bool:
    if chip.regime or request.partition or request.mode:
        fits_alone = suits(request, chip)
    else:
        fits_alone = request.memory_on(chip) <= chip.memory_mib
    return fits_alone and not is_overbooked(chip, used + Usage.of(request, chip))


def is_overbooked(chip: Chip, used: Usage) -> bool:
    """Judges the set of tenants and not their order, as the agent meets them in another."""
    if chip.regime and (cutter := chip.cutter):
        return not (
            used.memory_mib <= max(cutter.total.memory_mib, used.exclusive * chip.memory_mib)
            and used.ai_cores <= cutter.total.cores
            and used.ai_cpus <= cutter.total.cpus
            and used.media_percent <= WHOLE
            and used.slices <= cutter.most
            and (not used.exclusive or used.tenants == 1)
        )
    return not (
        used.memory_mib <= chip.bookable_mib
        and used.core_percent <= chip.bookable_cores
        and used.slices <= (chip.most_slices if chip.regime else chip.max_slices)
        and (not used.exclusive or used.tenants == 1)
        and used.time_sliced in (0, used.tenants)
    )


def fullness(chip: Chip, used: Usage) -> float:
    return (
        used.memory_mib / max(chip.bookable_mib, 1)
        + used.core_percent / max(chip.bookable_cores, 1)
        + used.slices / max(chip.most_slices if chip.regime else chip.max_slices, 1)
    )


def refuse_server(request: Request, topology: Topology) -> Refusal | None:
    """What the server's wiring rules out, whatever its chips and their tenants."""
    if request.chips.group_size not in (None, topology.group_size):
        return Refusal(
            f"needs cards of {request.chips.group_size} chips, as the pod's label duo says; "
            f"chips come {_grouping(topology)} here",
            lasting=True,
        )
    return refuse_count(request, topology)


def refuse_count(request: Request, topology: Topology) -> Refusal | None:
    in_force = topology.under(request.chips.modes)
    if in_force.allows(request.cards):
        return None
    *others, last = map(str, in_force.counts)
    counts = f"{', '.join(others)} or {last}" if others else last
    rule = f"chips come {_grouping(topology)} here"
    if topology.group_size <= 1:
        rule = "this server does not give that many together"
    if mode := topology.mode_for(request.chips.modes):
        rule += f", and the pod is in the mode {mode.name}"
    return Refusal(
        f"asks for {counted(request.cards, 'chip')}, but {rule}; ask for {counts}", lasting=True
    )


def _grouping(topology: Topology) -> str:
    size = topology.group_size
    return f"{size} to a {topology.group_name}" if size > 1 else "singly"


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

    large_enough = [chip for chip in accepted if suits(request, chip)]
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
    topology = topology.under(request.chips.modes)
    if topology.group_size and topology.split is not Split.ANY:
        shares = topology.shares(request.cards)
        shape += f" on {counted(len(shares), topology.group_name)}"
        if len(shares) > 1 and topology.split is Split.EVEN and shares[-1] < topology.group_size:
            shape += f", as {' + '.join(map(str, shares))}"
            shape += " at matching positions" if topology.aligned else ""
    return f"{shape} of one NUMA node" if request.chips.one_numa_node else shape


def _share(request: Request, chip: Chip) -> str:
    if request.time_sliced:
        return "a time slice"
    memory = format_mib(request.memory_on(chip))
    return f"{memory} and {request.core_percent}% of the cores" if request.core_percent else memory


def _room(request: Request, chip: Chip, used: Usage) -> str:
    if isinstance(chip.regime, PrivilegedSharing) and (used.exclusive or not request.privileged):
        return "has a tenant, and its driver shares it only among privileged containers"
    if used.exclusive:
        return "is held whole"
    if not chip.most_slices:
        return "is changing over between soft and hard mode"
    if used.slices >= chip.most_slices:
        return f"has {used.slices} of its {counted(chip.most_slices, 'slice')} taken"
    if bool(used.time_sliced) != request.time_sliced:
        return "has tenants of the other kind: time slices do not mix with memory limits"
    free = format_mib(max(chip.bookable_mib - used.memory_mib, 0))
    return f"has {free} and {max(chip.bookable_cores - used.core_percent, 0)}% free"
