"""Finds the vendors that have chips on a host."""

import logging
from pathlib import Path

from kubexpu.model.chips import Vendor
from kubexpu.vendors.driver import Driver, DriverError
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.support import Opening, support_for

log = logging.getLogger(__name__)


def find_drivers(
    root: Path = Path("/"),
    *,
    cce_names: bool = False,
    notes: Path | None = None,
    problems: list[str] | None = None,
) -> list[Driver]:
    """One driver for each vendor with chips. A vendor that fails is logged, added to
    `problems` and left out.

    `root` is where the host's files are seen. `cce_names` advertises Ascend chips under the
    resource names of Huawei Cloud CCE, in place of MindCluster's. With a directory for `notes`,
    a chip that was found since the host's boot is listed even if it does not answer now.
    """
    opening = Opening(HostFiles(root), notes, cce_names)
    drivers = []
    for support in map(support_for, Vendor):
        try:
            if driver := support.open(opening):
                drivers.append(driver)
        except (DriverError, OSError) as error:
            problem = f"the {support.name} driver is installed but unusable: {error}"
            log.error("%s", problem)
            if problems is not None:
                problems.append(problem)
    return drivers
