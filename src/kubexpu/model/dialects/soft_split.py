"""MindCluster's soft split, where labels turn the number of chips into a percentage of one."""

import re
import reprlib

from kubexpu.model.chips import Vendor
from kubexpu.model.dialects.containers import Amounts, Fields, PodContainer, section
from kubexpu.model.dialects.problems import InvalidRequest, Problem
from kubexpu.model.request import SLICE_RESOURCES, WHOLE

SCHEDULE_POLICY = "huawei.com/schedule_policy"
CORE_QUOTA = "huawei.com/scheduler.softShareDev.aicoreQuota"
MEMORY_QUOTA = "huawei.com/scheduler.softShareDev.hbmQuota"

_CHIPS = "huawei.com/Ascend910"


def without_soft_split(container: PodContainer, amounts: Amounts, metadata: Fields) -> Amounts:
    """The same request in HAMi's names, whose meaning no label can change."""
    if amounts.keys() != {_CHIPS}:
        return amounts

    def refusal(cause: str, fix: str) -> InvalidRequest:
        return InvalidRequest([container.resource_problem(_CHIPS, cause, fix)])

    percent = amounts[_CHIPS]
    cores = _quota(container, metadata, CORE_QUOTA)
    memory_mib = _quota(container, metadata, MEMORY_QUOTA)
    if cores is None and memory_mib is None:
        if section(metadata, "annotations").get(SCHEDULE_POLICY) == "chip1-softShareDev":
            raise refusal(
                f"{SCHEDULE_POLICY} asks for a soft split, but the pod has no quotas",
                f"put the labels {CORE_QUOTA} and {MEMORY_QUOTA} on the pod template",
            )
        return amounts
    if cores not in (None, percent):
        raise refusal(
            f"{_CHIPS} is {percent} but {CORE_QUOTA} is {cores}",
            "make them equal: in a soft split both are the percentage of one chip",
        )
    if percent > WHOLE:
        raise refusal(
            f"{_CHIPS} is {percent}, and in a soft split it is a percentage of one chip",
            "write 1 to 100",
        )
    memory = {} if memory_mib is None else {f"{_CHIPS}-memory": memory_mib}
    return {SLICE_RESOURCES[Vendor.ASCEND]: 1, f"{_CHIPS}-core": percent, **memory}


def _quota(container: PodContainer, metadata: Fields, key: str) -> int | None:
    for place in ("labels", "annotations"):
        value = section(metadata, place).get(key)
        if value is None:
            continue
        if re.fullmatch(r"[1-9][0-9]{0,6}", str(value)):
            return int(value)
        problem = Problem(
            container=container.name,
            cause=f"{key} is {reprlib.repr(value)}",
            fix=f"write a number of {'MiB' if key == MEMORY_QUOTA else 'percent'} above 0, "
            "with no unit",
            keys=("metadata", place, key),
        )
        raise InvalidRequest([problem])
    return None
