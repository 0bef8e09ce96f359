"""The pod annotations that Ascend Operator and users' scripts read. We never read them back."""

import re

import msgspec

from kubexpu.kube.gangs import ASCEND_RANK
from kubexpu.model.chips import Inventory
from kubexpu.model.cluster import Pod
from kubexpu.model.rank_table import device_of, table_chip_ids

REAL_CHIPS = "huawei.com/AscendReal"
CONFIGURATION = "ascend.kubectl.kubernetes.io/ascend-910-configuration"
NO_SUPER_POD = -1


def chosen_marks(pod: Pod) -> dict[str, str]:
    """For the Binding, so that they are there when kubelet reads them into a variable."""
    ids = table_chip_ids(pod)
    if not ids or not (kind := re.fullmatch(r"(Ascend[0-9A-Z]{1,16})-\d+", ids[0])):
        return {}
    marks = dict.fromkeys((f"huawei.com/{kind[1]}", REAL_CHIPS), ",".join(ids))
    if pod.rank and pod.gang and pod.gang.wanted_rank is None:
        marks[ASCEND_RANK] = str(pod.rank.number)
    return marks


def given_marks(pod: Pod, host_ip: str, inventory: Inventory) -> dict[str, str]:
    """For the agent. Ascend Operator takes the configuration to mean that the chips are final."""
    ids = table_chip_ids(pod)
    configuration = {
        "pod_name": pod.name,
        "server_id": host_ip,
        "host_ip": host_ip,
        "super_pod_id": NO_SUPER_POD if inventory.super_pod is None else inventory.super_pod,
        "devices": [
            device_of(chip, in_super_pod=chip.super_device_id is not None)
            for chip in sorted(inventory.chips, key=lambda chip: chip.index)
            if chip.id in ids
        ],
    }
    marks = {key: value for key, value in chosen_marks(pod).items() if key != ASCEND_RANK}
    return marks | {CONFIGURATION: msgspec.json.encode(configuration).decode()}
