"""NVIDIA, as the rest of kubexpu knows it."""

import re
from pathlib import Path

from kubexpu.vendors.codes import xid_code
from kubexpu.vendors.driver import Driver
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.nvidia.installation import NVML, search_path, with_driver
from kubexpu.vendors.support import Opening, Support


def _open(opening: Opening) -> Driver | None:
    from kubexpu.vendors.nvidia.driver import open_nvidia  # It is slow to import.

    return open_nvidia(opening.host, opening.notes)


def _library(host: HostFiles) -> Path | None:
    host = with_driver(host)
    library = host.find(NVML, search_path(host))
    return host.locate(library) if library else None


def _read_code(written: str | int) -> str:
    if found := re.fullmatch(r"(?:xid\s*)?([0-9]{1,4})", str(written).strip().lower()):
        return xid_code(int(found[1]))
    raise ValueError(f"{written!r} is not a fault code; write an Xid, such as 48")


SUPPORT = Support(
    name="NVIDIA",
    open=_open,
    library=_library,
    device_name=r"nvidia\d+",
    pci_kind=("0x10de", "0x03"),
    read_code=_read_code,
    label_values=("chip_name", "product"),
)
