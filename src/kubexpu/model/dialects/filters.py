"""The annotations by which a pod narrows the chips it accepts."""

from collections.abc import Iterator

from kubexpu.model.chips import Vendor
from kubexpu.model.dialects.containers import Fields, section
from kubexpu.model.dialects.modes import DUO_CHIPS, is_duo, modes_of
from kubexpu.model.dialects.packing import wants_idle_chips
from kubexpu.model.dialects.problems import Problem
from kubexpu.model.request import ChipFilter

# Each name is held against every chip of the cluster.
MOST_MODELS = 32
MOST_UUIDS = 1024

_NVIDIA_LISTS = {
    "models": ("nvidia.com/use-gputype",),
    "excluded_models": ("nvidia.com/nouse-gputype",),
    "uuids": ("nvidia.com/use-gpuuuid", "volcano.sh/vgpu-use-gpuuuid"),
    "excluded_uuids": ("nvidia.com/nouse-gpuuuid", "volcano.sh/vgpu-nouse-gpuuuid"),
}
_ASCEND_LISTS = {
    "exact_models": ("huawei.com/vnpu-use-npu-type",),
    "uuids": ("huawei.com/vnpu-use-npu-dieID", "hami.io/use-{kind}-uuid"),
    "excluded_uuids": ("hami.io/no-use-{kind}-uuid",),
}
_LISTS = {Vendor.NVIDIA: _NVIDIA_LISTS, Vendor.ASCEND: _ASCEND_LISTS}


def chip_filter(metadata: Fields, vendor: Vendor, kind: str | None) -> ChipFilter:
    """A list past its limit is cut short: annotations can be edited, and a running pod must stay
    readable."""
    lists: dict[str, list[str]] = {}
    for field, _, items, most in _lists(metadata, vendor, kind):
        lists.setdefault(field, []).extend(items[:most])
    # The spellings of Go's ParseBool, which HAMi uses.
    numa_bind = str(section(metadata, "annotations").get("nvidia.com/numa-bind")).lower()
    return ChipFilter(
        kind=kind if vendor is Vendor.ASCEND else None,
        models=tuple(lists.get("models", ())),
        exact_models=tuple(
            name.upper().removeprefix("NPU-ASCEND-") for name in lists.get("exact_models", ())
        ),
        excluded_models=tuple(lists.get("excluded_models", ())),
        uuids=tuple(lists.get("uuids", ())),
        excluded_uuids=tuple(lists.get("excluded_uuids", ())),
        one_numa_node=vendor is Vendor.NVIDIA and numa_bind in ("true", "t", "1"),
        group_size=DUO_CHIPS if vendor is Vendor.ASCEND and is_duo(metadata) else None,
        modes=modes_of(metadata) if vendor is Vendor.ASCEND else frozenset(),
        idle_only=wants_idle_chips(metadata),
    )


def overlong_lists(metadata: Fields, vendor: Vendor, kind: str | None) -> Iterator[Problem]:
    for _, key, items, most in _lists(metadata, vendor, kind):
        if len(items) > most:
            yield Problem(
                cause=f"{key} lists {len(items)} names",
                fix=f"list at most {most}",
                keys=("metadata", "annotations", key),
            )


def _lists(
    metadata: Fields, vendor: Vendor, kind: str | None
) -> Iterator[tuple[str, str, list[str], int]]:
    """For each annotation that is there: the filter's field, its key, its items and their limit."""
    annotations = section(metadata, "annotations")
    for field, templates in _LISTS.get(vendor, {}).items():
        for key in (template.format(kind=kind) for template in templates):
            if (value := annotations.get(key)) is not None:
                items = list(filter(None, map(str.strip, str(value).split(","))))
                yield field, key, items, MOST_MODELS if field.endswith("models") else MOST_UUIDS
