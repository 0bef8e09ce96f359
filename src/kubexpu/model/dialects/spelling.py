"""Telling a slip of the keyboard from another plugin's resource name.

The webhook sees every pod of a cluster, so a name counts as misspelt only when it is very near one
of ours and is not known to be someone else's.
"""

import difflib
import functools
import re

from kubexpu.model.dialects.containers import vendor_of
from kubexpu.model.dialects.partitions import NPU_CORE
from kubexpu.model.dialects.problems import LONGEST_NAME
from kubexpu.model.dialects.table import HAMI_PRIORITY, VENDOR_OF

_OURS = sorted({*VENDOR_OF, HAMI_PRIORITY, NPU_CORE})
_OF_OTHER_PLUGINS = re.compile(
    r"""
      nvidia\.com/ ( [deipv]gpu | gpu-[a-z] | gpushare )
    | huawei\.com/ Ascend[39]\d0 ([A-Z][0-9A-Z]*)? (-(V|VPro|IPro|memory|core))?
    | huawei\.com/ vgpu-.*
    """,
    re.VERBOSE,
)
# More than one slip away, yet often written.
_MISREMEMBERED = {
    "huawei.com/vnpu-memory": "huawei.com/vnpu-memory.1Gi",
    "huawei.com/vnpu-num": "huawei.com/vnpu-number",
    "nvidia.com/gpumemory": "nvidia.com/gpumem",
    "nvidia.com/gpumem-percent": "nvidia.com/gpumem-percentage",
}


def meant_name(name: str) -> str | None:
    """The card resource that the name is a misspelling of, if it is one."""
    if len(name) > LONGEST_NAME or name == HAMI_PRIORITY or vendor_of(name):
        return None
    # In braces, YAML reads `nvidia.com/gpu:1` as one name.
    return _MISREMEMBERED.get(name) or _nearest(name.partition(":")[0])


@functools.lru_cache(maxsize=1024)
def _nearest(name: str) -> str | None:
    owner, resource = _parts(name)
    same_owner = [ours for ours in _OURS if _one_slip(owner, _parts(ours)[0]) or not owner]
    near = [ours for ours in same_owner if _parts(ours)[1] == resource]
    if not near and owner and not _OF_OTHER_PLUGINS.fullmatch(name):
        near = [ours for ours in same_owner if _one_slip(resource, _parts(ours)[1])]
    return next(iter(difflib.get_close_matches(name, near, n=1, cutoff=0)), None)


def _parts(name: str) -> tuple[str, str]:
    """`NVIDIA.io/gpu_mem` gives `nvidia` and `gpumem`."""
    domain, _, resource = name.casefold().rpartition("/")
    return domain.strip().rsplit(".", 1)[0], re.sub(r"[\W_]", "", resource)


def _one_slip(written: str, meant: str) -> bool:
    """At most one letter is added, dropped or changed, or two neighbours are swapped."""
    while written and meant and written[0] == meant[0]:
        written, meant = written[1:], meant[1:]
    while written and meant and written[-1] == meant[-1]:
        written, meant = written[:-1], meant[:-1]
    if len(written) == 2:
        return written == meant[::-1]
    # Another digit makes another chip.
    return len(written) <= 1 and len(meant) <= 1 and not written.isdigit()
