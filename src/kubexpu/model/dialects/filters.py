"""The annotations by which a pod narrows the chips it accepts."""

from kubexpu.model.chips import Vendor
from kubexpu.model.dialects.containers import Fields, section
from kubexpu.model.request import ChipFilter


def chip_filter(metadata: Fields, vendor: Vendor, kind: str | None) -> ChipFilter:
    annotations = section(metadata, "annotations")

    def listed(*keys: str) -> tuple[str, ...]:
        values = (annotations.get(key) for key in keys)
        items = (item for value in values if value is not None for item in str(value).split(","))
        return tuple(filter(None, map(str.strip, items)))

    if vendor is Vendor.NVIDIA:
        return ChipFilter(
            models=listed("nvidia.com/use-gputype"),
            excluded_models=listed("nvidia.com/nouse-gputype"),
            uuids=listed("nvidia.com/use-gpuuuid", "volcano.sh/vgpu-use-gpuuuid"),
            excluded_uuids=listed("nvidia.com/nouse-gpuuuid", "volcano.sh/vgpu-nouse-gpuuuid"),
            # The spellings of Go's ParseBool, which HAMi uses.
            one_numa_node=str(annotations.get("nvidia.com/numa-bind")).lower()
            in ("true", "t", "1"),
        )
    return ChipFilter(
        kind=kind,
        models=tuple(
            model.removeprefix("NPU-ASCEND-") for model in listed("huawei.com/vnpu-use-npu-type")
        ),
        uuids=listed("huawei.com/vnpu-use-npu-dieID", f"hami.io/use-{kind}-uuid"),
        excluded_uuids=listed(f"hami.io/no-use-{kind}-uuid"),
    )
