"""Finds the vendors that have chips on a host."""

import logging
from collections.abc import Callable
from pathlib import Path

from kubexpu.vendors.ascend.driver import open_ascend
from kubexpu.vendors.driver import Driver, DriverError
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.nvidia.driver import open_nvidia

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
    host = HostFiles(root)
    vendors: dict[str, Callable[[], Driver | None]] = {
        "NVIDIA": lambda: open_nvidia(host, notes),
        "Ascend": lambda: open_ascend(host, notes, cce_names=cce_names),
    }
    drivers = []
    for name, open_driver in vendors.items():
        try:
            if driver := open_driver():
                drivers.append(driver)
        except (DriverError, OSError) as error:
            problem = f"the {name} driver is installed but unusable: {error}"
            log.error("%s", problem)
            if problems is not None:
                problems.append(problem)
    return drivers
