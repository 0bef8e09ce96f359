"""Which template a request is rounded to, and which requests a chip's regime can serve."""

from functools import lru_cache

from kubexpu.model.chips import Chip, Vendor
from kubexpu.model.regimes import Cut, Cutter, Divided, Part, SplitMode
from kubexpu.model.request import WHOLE, Request


@lru_cache(maxsize=4096)
def cut_for(request: Request, cutter: Cutter) -> Cut | None:
    """The smallest template that gives all that was asked. None where it takes the whole chip."""
    if request.names_a_template:
        return next((cut for cut in cutter.cuts if cut.resource == request.partition), None)
    # A slice that names cores alone takes the memory that comes with them.
    memory_mib = request.memory_mib or 0
    percent_cores = WHOLE * request.ai_cores or request.core_percent * cutter.total.cores
    if not request.in_slots or not (memory_mib or percent_cores):
        return None

    def rank(cut: Cut) -> tuple[int, ...]:
        cpus = -cut.takes.cpus if request.more_cpus else cut.takes.cpus
        return cut.takes.cores, cut.media != request.media, cpus, cut.takes.memory_mib

    large_enough = (
        cut
        for cut in cutter.cuts
        if WHOLE * cut.takes.cores >= percent_cores and cut.takes.memory_mib >= memory_mib
    )
    return min(large_enough, key=rank, default=None)


def suits(request: Request, chip: Chip) -> bool:
    """Whether the chip could serve the request if it were idle."""
    match chip.regime:
        case Part() as part:
            return part.resource in request.names and not objection(request, part)
        case Divided():
            return False
        case Cutter() as cutter:
            return can_cut(request, cutter, chip.memory_mib)
    return not request.needs_hard and request.memory_on(chip) <= chip.memory_mib


def can_cut(request: Request, cutter: Cutter, chip_mib: int) -> bool:
    if request.mode is SplitMode.SOFT:
        return False
    if cut_for(request, cutter):
        return not objection(request, cutter)
    return (
        not request.names_a_template
        and request.ai_cores <= cutter.total.cores
        and (request.memory_mib or 0) <= chip_mib
    )


def objection(request: Request, source: Cutter | Part) -> str | None:
    """Why the container cannot have the vNPUs that it would get. Other plugins judge their own."""
    if request.vendor is not Vendor.ASCEND or (isinstance(source, Part) and not source.chip_cores):
        return None
    if request.cards > 1:
        return f"would get {request.cards} vNPUs, and the driver gives a container only one"
    if request.privileged:
        return "is privileged, so it would see the node's whole chips in place of its vNPU"
    return None
