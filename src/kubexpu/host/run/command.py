"""Books chips for a command and starts it on them."""

import os
import string
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.host.run.launch import Plan, launch, notify
from kubexpu.host.run.lifetime import RUN_VARIABLE
from kubexpu.host.run.share import Share
from kubexpu.host.run.state import Grant, State, slice_directory
from kubexpu.limiter import LIBRARY_NAME, CardLimit, SliceMount, write_slice
from kubexpu.model.chips import Chip, Vendor
from kubexpu.model.request import WHOLE, Policy, Priority, Request
from kubexpu.model.units import format_mib
from kubexpu.placement.refusal import Refusal
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.driver import Driver, DriverError


class NoCardsError(KubexpuError):
    pass


def refuse_nesting() -> None:
    if RUN_VARIABLE in os.environ:
        raise UsageError(
            "this is already inside `kubexpu run`, and a grant cannot be divided again; "
            "start each run from outside"
        )


def choose_driver(root: Path, vendor: Vendor | None) -> Driver:
    drivers = [driver for driver in find_drivers(root) if vendor in (None, driver.inventory.vendor)]
    if not drivers:
        raise NoCardsError(f"found no {vendor or 'NVIDIA or Ascend'} cards on this host")
    if len(drivers) > 1:
        choices = " or ".join(f"--vendor {driver.inventory.vendor}" for driver in drivers)
        raise UsageError(f"this host has cards of more than one vendor; choose with {choices}")
    return drivers[0]


def run_command(
    command: Sequence[str],
    share: Share,
    driver: Driver,
    state: State,
    *,
    library_dirs: Sequence[Path] | None = None,
    program_dirs: Sequence[Path] = (),
) -> NoReturn:
    """Replaces this process. `library_dirs` default to the driver's own."""
    request = share.request(driver.inventory.vendor)
    grant = state.book(request, driver.inventory)
    if isinstance(grant, Refusal):
        raise KubexpuError(f"the command does not fit: it {grant}")
    for chip in grant.chips:
        notify(f"{chip.id} ({chip.model}, index {chip.index}): {_describe(request, chip)}")
        if request.core_percent < WHOLE:
            _enable_sharing(driver, chip)
    if library_dirs is None:
        library_dirs = _unlisted_library_dirs(driver, grant.chips)
    plan = Plan(
        directory=grant.directory,
        limiter=slice_directory(grant.directory) / LIBRARY_NAME if request.limited else None,
        slice_mounts=_write_limiter(request, grant, state) if request.limited else [],
        library_dirs=list(library_dirs),
        program_dirs=list(program_dirs),
        other_devices=_other_devices(driver, grant.chips),
        visibility=driver.visibility(grant.chips),
    )
    launch(plan, command)


def _describe(request: Request, chip: Chip) -> str:
    if not request.limited:
        return f"the whole card, {format_mib(chip.memory_mib)}"
    cores = f"{request.core_percent}% of the cores" if request.core_percent else "no compute cap"
    if request.policy is not Policy.FIXED_SHARE:
        cores += f", {request.policy}"
    if request.priority is Priority.HIGH:
        cores += ", high priority"
    return f"{format_mib(request.memory_on(chip))} of {format_mib(chip.memory_mib)}, {cores}"


def _enable_sharing(driver: Driver, chip: Chip) -> None:
    try:
        driver.enable_sharing(chip)
    except DriverError as error:
        # The caps hold all the same, and a chip's first tenant needs no sharing.
        notify(f"{error}; until it is on, the chip may turn away all but one run")


def _other_devices(driver: Driver, chips: Sequence[Chip]) -> list[Path]:
    own = [path for chip in chips for path in driver.device_files(chip)]
    known = {path for chip in driver.inventory.chips for path in driver.device_files(chip)}
    # A sick chip is in no inventory, but left in view it would be the command's device 0.
    numbered = own[0].parent.glob(own[0].name.rstrip(string.digits) + "[0-9]*")
    return sorted(known.union(numbered).difference(own))


def _unlisted_library_dirs(driver: Driver, chips: Sequence[Chip]) -> list[Path]:
    # The system's directories need no help, and in LD_LIBRARY_PATH would outrank a program's own.
    directories = driver.edits(chips).library_dirs
    return [Path(path) for path in directories if not path.startswith(("/usr/lib", "/lib"))]


def _write_limiter(request: Request, grant: Grant, state: State) -> list[SliceMount]:
    directory = slice_directory(grant.directory)
    directory.mkdir()
    directory.chmod(0o755)  # The cap must also hold for a process that changes its user.
    limits = [
        CardLimit(
            uuid=chip.uuid,
            index=chip.index,
            memory_mib=request.memory_on(chip),
            core_percent=request.core_percent,
        )
        for chip in grant.chips
    ]
    return write_slice(
        directory,
        request.vendor,
        limits,
        policy=request.policy,
        priority=request.priority,
        commons=state.commons,
    )
