"""Brings one GPU to what a layout wants of it. These calls block.

Nothing is remembered: each step starts from what the driver has, so it may be cut short anywhere.
"""

from kubexpu.agent.mig.layouts import LayoutError, Wish
from kubexpu.agent.mig.planning import Plan, additions, plan
from kubexpu.model.chips import Chip
from kubexpu.vendors.driver import Driver
from kubexpu.vendors.partitioning import refuse_if_used


def complete(driver: Driver, chip: Chip, wish: Wish) -> bool:
    """Whether adding instances, if any, was enough. That disturbs nobody, so it needs no idle GPU,
    and after a reboot it brings back the instances that waiting pods were given."""
    cutter = driver.partitioner
    if wish.enabled and not cutter.can_split(chip):
        raise LayoutError(f"it is an {chip.model}, which has no MIG")
    if cutter.is_split(chip) != wish.enabled:
        return False
    if not wish.enabled:
        cutter.make_whole(chip)  # Calls off a change of mode that is pending.
        return True
    cutter.prepare(chip)
    division = cutter.division(chip)
    plan(wish, division)  # A layout that cannot be had is no reason to take the GPU off offer.
    missing = additions(wish, division)
    _make(driver, chip, missing or [])
    return missing is not None


def require_no_process(driver: Driver, chip: Chip) -> None:
    refuse_if_used(chip, driver.process_memory(chip))


def cut_anew(driver: Driver, chip: Chip, wish: Wish) -> None:
    """The GPU must be idle, and offered to nobody."""
    cutter = driver.partitioner
    require_no_process(driver, chip)
    wanted = _plan_in_mig_mode(driver, chip, wish) if wish.enabled else []
    for partition in cutter.division(chip).partitions:
        cutter.destroy(partition)
    _make(driver, chip, wanted)
    if not wish.enabled:
        cutter.make_whole(chip)


def _plan_in_mig_mode(driver: Driver, chip: Chip, wish: Wish) -> Plan:
    """Only in that mode does a GPU tell its profiles. A misfit leaves it as it was."""
    cutter = driver.partitioner
    was_whole = not cutter.is_split(chip)
    cutter.prepare(chip)
    try:
        return plan(wish, cutter.division(chip))
    except LayoutError:
        if was_whole:
            cutter.make_whole(chip)
        raise


def _make(driver: Driver, chip: Chip, instances: Plan) -> None:
    for profile, start in instances:
        driver.partitioner.create(chip, profile, start)
