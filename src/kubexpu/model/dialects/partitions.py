"""Names of hard splits: MIG profiles, Ascend's templates and `npu-core`."""

import re

from msgspec import Struct

from kubexpu.model.chips import Vendor
from kubexpu.model.request import WHOLE

NPU_CORE = "huawei.com/npu-core"

_MIG = re.compile(r"nvidia\.com/mig-(?:\dc\.)?\dg\.(?P<gib>\d{1,4})gb(?:[.-][a-z.]+)?", re.ASCII)
_TEMPLATE = re.compile(
    r"huawei\.com/(?P<kind>Ascend310P|Ascend910)-(?P<cores>[1-9]\d?)c"
    r"(?:\.\dcpu)?(?:\.(?P<gib>\d{1,3})g)?(?:\.n?dvpp)?",
    re.ASCII,
)
_310P_CORES = 8
_310P_MIB_PER_CORE = 3072


class Partition(Struct, frozen=True, kw_only=True):
    """What a name tells. Where the size depends on the chip, it is "all of the partition"."""

    vendor: Vendor
    kind: str | None = None
    memory_mib: int | None = None
    core_percent: int = WHOLE


def partition_of(name: str) -> Partition | None:
    if name == NPU_CORE:
        return Partition(vendor=Vendor.ASCEND)
    if mig := _MIG.fullmatch(name):
        return Partition(vendor=Vendor.NVIDIA, memory_mib=int(mig["gib"]) * 1024)
    template = _TEMPLATE.fullmatch(name)
    if not template:
        return None
    kind, cores = template["kind"], int(template["cores"])
    if kind == "Ascend310P":
        memory_mib, chip_cores = cores * _310P_MIB_PER_CORE, _310P_CORES
    elif template["gib"]:
        # Templates of 5 and 10 cores belong to chips of 20, and the others to chips of 24.
        memory_mib, chip_cores = int(template["gib"]) * 1024, 24 if cores % 5 else 20
    else:
        return Partition(vendor=Vendor.ASCEND, kind=kind)
    return Partition(
        vendor=Vendor.ASCEND,
        kind=kind,
        memory_mib=memory_mib,
        core_percent=min(WHOLE, WHOLE * cores // chip_cores),
    )
