"""Which template a request is rounded to, and which requests a chip's regime can serve."""

from functools import lru_cache

from kubexpu.model.chips import Chip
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
        case Part(resource=resource):
            return resource in request.names
        case Divided():
            return False
        case Cutter() as cutter:
            return can_cut(request, cutter, chip.memory_mib)
    return not request.needs_hard and request.memory_on(chip) <= chip.memory_mib


def can_cut(request: Request, cutter: Cutter, chip_mib: int) -> bool:
    if request.mode is SplitMode.SOFT:
        return False
    if cut_for(request, cutter):
        return request.cards == 1  # The driver gives a container one vNPU.
    return (
        not request.names_a_template
        and request.ai_cores <= cutter.total.cores
        and (request.memory_mib or 0) <= chip_mib
    )
