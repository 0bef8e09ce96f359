"""Ascend, as the rest of kubexpu knows it."""

import re
from pathlib import Path

from kubexpu.vendors.ascend.installation import Installation
from kubexpu.vendors.codes import ascend_code
from kubexpu.vendors.driver import Driver
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.support import Opening, Support


def _open(opening: Opening) -> Driver | None:
    from kubexpu.vendors.ascend.driver import open_ascend  # It is slow to import.

    return open_ascend(opening.host, opening.notes, cce_names=opening.cce_names)


def _library(host: HostFiles) -> Path | None:
    library = host.find("libdcmi.so", Installation(host).search_path())
    return host.locate(library) if library else None


def _read_code(written: str | int) -> str:
    # As a number, 81078603 could have been meant in either base.
    if isinstance(written, str) and re.fullmatch(r"(0x)?[0-9a-f]{8}", written.strip().lower()):
        return ascend_code(int(written.strip(), 16))
    raise ValueError(
        f'{written!r} is not a fault code; write 8 hexadecimal digits as text, such as "80E01801"'
    )


SUPPORT = Support(
    name="Ascend",
    open=_open,
    library=_library,
    version=lambda host: Installation(host).version(),
    device_name=r"davinci\d+",
    pci_kind=("0x19e5", "0x12"),
    read_code=_read_code,
    label_values=("chip_name", "ai_cores", "memory_gib"),
)
