"""The part of the seam that resets chips: `Driver.plan_reset`."""

from collections.abc import Callable
from dataclasses import dataclass

from kubexpu.model.chips import Chip


@dataclass(frozen=True)
class ResetPlan:
    chips: tuple[Chip, ...]
    """All that it may take with it. The driver may not mind who is using them."""
    perform: Callable[[], None] | None
    """Returns when they are up again. It may raise DriverError, or never return.

    None for GPUs, which `reset_gpus` resets once this process has let go of their driver.
    """
