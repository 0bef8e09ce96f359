"""One spelling for each vendor's fault codes, however people write them."""

from kubexpu.model.chips import Vendor
from kubexpu.vendors.faults import HUNG, LOST
from kubexpu.vendors.support import support_for


def ascend_code(number: int) -> str:
    return f"{number:08X}"


def xid_code(number: int) -> str:
    return f"Xid {number}"


def read_code(vendor: Vendor, written: str | int) -> str:
    """Raises ValueError with what to write instead."""
    text = str(written).strip().lower()
    return text if text in (LOST, HUNG) else support_for(vendor).read_code(written)
