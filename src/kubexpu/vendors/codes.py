"""One spelling for each vendor's fault codes, however people write them."""

import re

from kubexpu.model.chips import Vendor
from kubexpu.vendors.faults import HUNG, LOST


def ascend_code(number: int) -> str:
    return f"{number:08X}"


def xid_code(number: int) -> str:
    return f"Xid {number}"


def read_code(vendor: Vendor, written: str | int) -> str:
    """Raises ValueError with what to write instead."""
    text = str(written).strip().lower()
    if text in (LOST, HUNG):
        return text
    if vendor is Vendor.NVIDIA:
        if found := re.fullmatch(r"(?:xid\s*)?([0-9]{1,4})", text):
            return xid_code(int(found[1]))
        raise ValueError(f"{written!r} is not a fault code; write an Xid, such as 48")
    # As a number, 81078603 could have been meant in either base.
    if isinstance(written, str) and re.fullmatch(r"(0x)?[0-9a-f]{8}", text):
        return ascend_code(int(text, 16))
    raise ValueError(
        f'{written!r} is not a fault code; write 8 hexadecimal digits as text, such as "80E01801"'
    )
