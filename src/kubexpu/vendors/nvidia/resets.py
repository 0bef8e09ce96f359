"""Resets GPUs. NVML has no call for that, and nvidia-smi refuses while anyone has them open."""

import subprocess
from collections.abc import Sequence

from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.topology import NVLINK_STRENGTH
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.nvidia.installation import NVML, find_program, search_path, with_driver
from kubexpu.vendors.resets import ResetPlan

RESET_SECONDS = 120
_AMPERE = (8, 0)


def plan_reset(inventory: Inventory, chip: Chip, capability: tuple[int, int] | None) -> ResetPlan:
    """Before Ampere, GPUs that are joined by NVLink can only be reset together."""
    is_linked = any(link >= NVLINK_STRENGTH for row in inventory.topology.links for link in row)
    together = is_linked and (capability or (0, 0)) < _AMPERE
    return ResetPlan(inventory.chips if together else (chip,), perform=None)


def reset_gpus(host: HostFiles, uuids: Sequence[str]) -> None:
    host = with_driver(host)
    program, library = find_program(host, "nvidia-smi"), host.find(NVML, search_path(host))
    if not (program and library):
        raise DriverError("the host has no nvidia-smi")
    try:
        result = subprocess.run(
            [host.locate(program), "--gpu-reset", "-i", ",".join(uuids)],
            # From a container, this lends it the host's NVML without the host's C library.
            env={"LD_PRELOAD": str(host.locate(library))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=RESET_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DriverError(str(error)) from error
    if result.returncode:
        words = " ".join((result.stdout + result.stderr).decode(errors="replace").split())
        raise DriverError(f"nvidia-smi ended with {result.returncode}: {words.removesuffix('.')}")
