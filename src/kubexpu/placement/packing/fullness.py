"""What `binpack` and `spread` go by."""

import numpy as np

from kubexpu.model.request import Packing
from kubexpu.placement.chip_table import ChipTable
from kubexpu.placement.columns import Floats

PER_TENANT = 1e-6
"""Time slices book neither memory nor cores, so only their number tells chips apart."""


def chip_fullness(chips: ChipTable) -> Floats:
    """The mean of the parts of its memory and of its cores that are booked."""
    memory = (chips.bookable_mib - chips.free_mib) / np.maximum(chips.bookable_mib, 1)
    cores = (chips.bookable_cores - chips.free_cores) / np.maximum(chips.bookable_cores, 1)
    fullness: Floats = (memory + cores) / 2 + PER_TENANT * chips.tenants
    return fullness


def node_fullness(fullness: Floats, chips: ChipTable) -> Floats:
    mean: Floats = fullness.sum(axis=0) / np.maximum((chips.model > 0).sum(axis=0), 1)
    return mean


def sign_of(packing: Packing) -> int:
    """Turns fullness into a cost."""
    return -1 if packing is Packing.BINPACK else 1
