"""Cards for a container outside any pod: `python -m kubexpu.agent.plain SPEC VARIABLE=VALUE...`.

kubexpu-runtime calls this as such a container is created, and applies the spec if one is written.
Device numbers change with a boot and libraries with the driver, so nothing is kept in between.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from kubexpu.agent import cdi
from kubexpu.errors import KubexpuError
from kubexpu.model.chips import Chip, Vendor
from kubexpu.model.edits import ContainerEdits
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.hostfiles import HostFiles

VARIABLES = {"NVIDIA_VISIBLE_DEVICES": Vendor.NVIDIA, "ASCEND_VISIBLE_DEVICES": Vendor.ASCEND}
_WRAPPER = "/var/lib/kubexpu/bin/kubexpu-runtime"


def choose(chips: Sequence[Chip], variable: str, value: str) -> list[Chip]:
    """By `all`, `none`, index, range of indexes, id or UUID."""
    chosen: dict[int, Chip] = {}
    for word in filter(None, map(str.strip, value.split(","))):
        if span := re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", word):
            indexes = range(int(span[1]), int(span[2] or span[1]) + 1)
            named = [chip for chip in chips if chip.index in indexes]
            is_known = 0 < len(named) == len(indexes)
        else:
            named = [chip for chip in chips if word in ("all", chip.id, chip.uuid)]
            is_known = bool(named) or word == "none"
        if not is_known:
            known = ", ".join(str(chip.index) for chip in chips)
            raise KubexpuError(f"{variable} names {word}, and this host's chips are {known}")
        chosen |= {chip.index: chip for chip in named}
    return [chosen[index] for index in sorted(chosen)]


def spec_for(wishes: dict[str, str], root: Path) -> bytes | None:
    drivers = {driver.inventory.vendor: driver for driver in find_drivers(root)}
    edits: list[ContainerEdits] = []
    for variable, value in wishes.items():
        if driver := drivers.get(VARIABLES[variable]):
            edits.append(driver.edits(choose(driver.inventory.chips, variable, value)))
        # Every CUDA image says `all`, and must still start on a host with no GPU.
        elif value not in ("all", "none"):
            raise KubexpuError(
                f"{variable} names {value}, and no driver finds chips; try `kubexpu doctor`"
            )
    if not edits:
        return None
    # Ubuntu's ldconfig is a script in front of the real one.
    ldconfig = HostFiles(root).find("ldconfig.real", ["/sbin"]) or "/sbin/ldconfig"
    directories = [directory for each in edits for directory in each.library_dirs]
    files = [file for each in edits for file in each.files]
    return cdi.encode_spec(
        "plain",
        devices=[device for each in edits for device in each.devices],
        mounts=[cdi.bind_mount(file.host_path, file.container_path) for file in files],
        env={name: value for each in edits for name, value in each.env.items()},
        hooks=[cdi.create_hook(_WRAPPER, "update-ldcache", ldconfig, *directories)],
    )


def main(spec_path: str, *assignments: str) -> None:
    wishes = {name: value for name, _, value in (each.partition("=") for each in assignments)}
    try:
        if spec := spec_for(wishes, Path("/")):
            Path(spec_path).write_bytes(spec)
    except (KubexpuError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
