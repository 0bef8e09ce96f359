"""Room on a chip as one number: its free memory or its free cores, whichever is the less."""

import numpy as np

from kubexpu.model.request import WHOLE, Request
from kubexpu.placement.chip_table import SLICE, ChipTable
from kubexpu.placement.columns import Floats, Mask, Rows

STEPS = 600
"""In a chip. Percents, thirds and eighths are whole steps. Costs are rounded, fits never."""

NOISE = 1e-9
"""Keeps a whole number of steps from being rounded the wrong way."""


class Space:
    """What is free on each chip of a table, in steps."""

    def __init__(self, chips: ChipTable) -> None:
        self._chips = chips
        self._per_mib = STEPS / np.maximum(chips.bookable_mib, 1)
        self._per_core = STEPS / np.maximum(chips.bookable_cores, 1)
        # A chip that is faulty, time-sliced or out of slots has nothing to give.
        self._memory = chips.free_mib * self._per_mib * (chips.admits & SLICE > 0)
        self._cores = chips.free_cores * self._per_core

    def free(self) -> Rows:
        return _whole_steps(self._memory, self._cores)

    def left_after(self, request: Request) -> Rows:
        memory, cores = self._needs(request)
        return _whole_steps(self._memory - memory, self._cores - cores)

    def holds(self, request: Request) -> Mask:
        memory, cores = self._needs(request)
        holds: Mask = np.minimum(self._memory - memory, self._cores - cores) > -NOISE
        return holds

    def size_of(self, request: Request) -> Floats:
        """What it would take of each chip, if that were idle."""
        size: Floats = np.maximum(*self._needs(request))
        return size

    def take(self, request: Request, lines: Rows) -> None:
        """`lines` has a line for each of the request's cards, and names a chip on each node."""
        taken = lines, np.arange(lines.shape[1])
        memory, cores = self._needs(request)
        self._memory[taken] -= memory[taken]
        self._cores[taken] -= cores[taken]

    def _needs(self, request: Request) -> tuple[Floats, Floats]:
        if not is_shared(request):
            everything = np.full(self._memory.shape, float(STEPS))
            return everything, everything
        return self._chips.memory_of(request) * self._per_mib, request.core_percent * self._per_core


def is_shared(request: Request) -> bool:
    """Other tenants may join its chips."""
    return request.in_slots and request.core_percent < WHOLE


def _whole_steps(memory: Floats, cores: Floats) -> Rows:
    free = np.minimum(memory, cores)
    free += NOISE
    steps: Rows = np.maximum(free, 0, out=free).astype(np.intp)
    return steps
