"""Tells a pod which template it was given, and what it is charged."""

from kubexpu.model.chips import Chip
from kubexpu.model.cuts import cut_for
from kubexpu.model.request import WHOLE, Request
from kubexpu.model.units import counted, format_mib


def describe_rounding(request: Request, chip: Chip) -> str | None:
    """None unless a chip in hard mode serves the request with a size of its own."""
    if not (cutter := chip.cutter) or not (request.limited or request.partition):
        return None
    asked = f"Container {request.container} asked for {_asked(request)}."
    if not (cut := cut_for(request, cutter)):
        return (
            f"{asked} Chip {chip.index} is in hard mode and has no template that large, so it "
            f"gets, and is charged, the whole chip: {format_mib(chip.memory_mib)}."
        )
    share = WHOLE * cut.takes.cores / cutter.total.cores
    return (
        f"{asked} Chip {chip.index} is in hard mode, so it gets the template {cut.name}, and is "
        f"charged what the driver says that takes: {cut.size}, or {share:.3g}% of the cores."
    )


def _asked(request: Request) -> str:
    if request.ai_cores:
        return counted(request.ai_cores, "AI core")
    if request.partition:
        return request.partition
    amounts = [format_mib(request.memory_mib)] if request.memory_mib else []
    amounts += [f"{request.core_percent}% of the cores"] if request.core_percent else []
    return " and ".join(amounts) or "all of the memory"
