"""Why a node's partitions, or its chips in hard mode, do not serve a request."""

from collections.abc import Sequence

from kubexpu.model.chips import Chip
from kubexpu.model.cuts import cut_for, objection, suits
from kubexpu.model.regimes import Cutter, Divided, SplitMode
from kubexpu.model.request import Request
from kubexpu.model.units import counted, format_mib
from kubexpu.model.usage import IDLE, Booking, Usage
from kubexpu.placement.refusal import Refusal


def refuse_split(
    request: Request, accepted: Sequence[Chip], fitting: Sequence[Chip], usage: Booking
) -> Refusal | None:
    """For a request with too few `fitting` chips. None where splitting is not the cause."""
    if len(fitting) >= request.cards or not accepted:
        return None
    if part := accepted[0].part_of:
        if reason := objection(request, part):
            return Refusal(reason, lasting=True)
        return Refusal(
            f"needs {request.cards} of {part.resource}; the node has "
            f"{counted(len(accepted), 'such partition')}, with {len(fitting)} free",
            lasting=len(accepted) < request.cards,
        )
    suited = [chip for chip in accepted if suits(request, chip)]
    if len(suited) < request.cards:
        reason = _why_unsuited(request, accepted)
        return Refusal(reason, lasting=True) if reason else None
    if not request.in_slots or not all(chip.cutter for chip in suited):
        return None
    nearest = min(suited, key=lambda chip: _distance(usage.get(chip.id, IDLE)))
    assert nearest.cutter
    if not (cut := cut_for(request, nearest.cutter)):
        return Refusal(
            f"is larger than every template, so it needs {counted(request.cards, 'chip')} to "
            f"itself; {len(fitting)} of {len(suited)} are free"
        )
    return Refusal(
        f"needs the template {cut.name} ({cut.size}); the emptiest of "
        f"{counted(len(suited), 'chip')} in hard mode, chip {nearest.index}, "
        f"{_room(nearest.cutter, usage.get(nearest.id, IDLE), wants_media=cut.media is not False)}"
    )


def _why_unsuited(request: Request, accepted: Sequence[Chip]) -> str | None:
    divided = sum(isinstance(chip.regime, Divided) for chip in accepted)
    cutter = next((chip.cutter for chip in accepted if chip.cutter), None)
    if len(accepted) - divided < request.cards <= len(accepted):
        return (
            f"needs {counted(request.cards, 'chip')}, but {divided} of the {len(accepted)} here "
            "serve only through their partitions"
        )
    if not cutter:
        return "needs a node in hard mode, and this one is soft" if request.needs_hard else None
    if request.mode is SplitMode.SOFT:
        return "asks for a soft slice, and this node is in hard mode"
    if cut_for(request, cutter):
        return objection(request, cutter)
    if request.names_a_template:
        names = ", ".join(cut.resource for cut in cutter.cuts)
        return f"asks for {request.partition}, and these chips make only {names}"
    if request.ai_cores > cutter.total.cores:
        return (
            f"asks for {request.ai_cores} AI cores, and a chip here has {cutter.total.cores}; "
            "for more, ask for whole chips"
        )
    return None


def _distance(used: Usage) -> tuple[int, ...]:
    return used.exclusive, used.ai_cores, used.ai_cpus


def _room(cutter: Cutter, used: Usage, *, wants_media: bool) -> str:
    if not cutter.most:
        return "is changing over to soft mode"
    if used.exclusive:
        return "is held whole"
    if used.slices >= cutter.most:
        return f"has {used.slices} of its {counted(cutter.most, 'vNPU')} taken"
    total = cutter.total
    free = [counted(total.cores - used.ai_cores, "AI core")]
    free += [counted(total.cpus - used.ai_cpus, "AI CPU")] if total.cpus else []
    free += [f"{100 - used.media_percent}% of its media engines"] if wants_media else []
    return f"has {', '.join(free)} and {format_mib(total.memory_mib - used.memory_mib)} free"
