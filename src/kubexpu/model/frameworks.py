"""The variables from which a training framework finds the rest of its job.

They mean what they do under Ascend Operator: a rank counts pods, and a size counts chips.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from kubexpu.model.cluster import Pod, chips_of
from kubexpu.model.gangs import Framework
from kubexpu.model.rank_table import table_requests

Variables = dict[str, str]


@dataclass(frozen=True)
class Lineup:
    """A whole gang, in the order of its ranks."""

    workers: Sequence[Pod]
    """The members with cards, or all if none has any."""
    helpers: Sequence[Pod]


def line_up(
    placed: Sequence[Pod], waiting: Sequence[Pod], *, scaled_down: bool = False
) -> Lineup | None:
    """None while a worker is missing or has no place. A gang that was scaled down misses none."""
    ranks = {pod.uid: pod.rank for pod in placed if pod.rank}
    members = sorted((pod for pod in placed if pod.rank), key=lambda pod: ranks[pod.uid].number)
    expected = max((rank.of for rank in ranks.values()), default=0)
    workers = [pod for pod in members if chips_of(pod) or not expected]
    fewest = 1 if scaled_down else max(expected, 1)
    if len(workers) < fewest or any(chips_of(pod) or not expected for pod in waiting):
        return None
    return Lineup(workers, [pod for pod in members if expected and not chips_of(pod)])


def variables_of(lineup: Lineup) -> dict[str, Variables]:
    """By pod uid, for the members that ask for them and whose leader has an address."""
    members = [*lineup.workers, *lineup.helpers]
    ranks = {pod.uid: rank for rank, pod in enumerate(lineup.workers)}
    size = sum(map(_processes, lineup.workers))
    schedulers = (pod for pod in members if pod.gang and pod.gang.task.lower() == "scheduler")
    leaders = {Framework.PYTORCH: members[0], Framework.MINDSPORE: next(schedulers, members[0])}
    found = {}
    for pod in members:
        if not (pod.launch and pod.launch.framework):
            continue
        leader = leaders[pod.launch.framework]
        if not (leader.launch and leader.launch.pod_ip):
            continue
        meeting, rank = (leader.launch.pod_ip, leader.launch.port), ranks.get(pod.uid)
        if pod.launch.framework is Framework.PYTORCH:
            own = _pytorch(pod, rank, meeting, size, len(ranks))
        else:
            own = _mindspore(pod, rank, meeting, size, leads=pod is leader)
        own |= {
            "REPLICA_TYPE": (pod.gang and pod.gang.task.lower()) or None,
            "HostNetwork": str(pod.launch.host_network).lower(),
            "HCCL_LOGIC_SUPERPOD_ID": pod.rank and pod.rank.block,
        }
        found[pod.uid] = {name: str(value) for name, value in own.items() if value is not None}
    return found


def _pytorch(
    pod: Pod, rank: int | None, meeting: tuple[str, int], size: int, pods: int
) -> dict[str, object]:
    (address, port), own = meeting, _processes(pod)
    common = {"MASTER_ADDR": address, "MASTER_PORT": port, "WORLD_SIZE": size}
    if rank is None:
        return common
    # Only scripts written for Ascend expect a list, and any other would fail to read it.
    local_ranks = ",".join(map(str, range(own))) if own == 1 or table_requests(pod) else None
    return common | {
        "RANK": rank,
        "LOCAL_WORLD_SIZE": own,
        "LOCAL_RANK": local_ranks,
        # The defaults of torchrun's options.
        "PET_MASTER_ADDR": address,
        "PET_MASTER_PORT": port,
        "PET_NNODES": pods,
        "PET_NODE_RANK": rank,
        "PET_NPROC_PER_NODE": own,
    }


def _mindspore(
    pod: Pod, rank: int | None, meeting: tuple[str, int], size: int, *, leads: bool
) -> dict[str, object]:
    return {
        "MS_ROLE": "MS_SCHED" if leads else "MS_WORKER",
        "MS_SCHED_HOST": meeting[0],
        "MS_SCHED_PORT": meeting[1],
        "MS_WORKER_NUM": size,
        "MS_SERVER_NUM": 0,
        "MS_LOCAL_WORKER": 0 if rank is None else _processes(pod),
        "MS_NODE_RANK": rank or 0,
        "NPU_POD": str(bool(chips_of(pod))).lower(),
    }


def _processes(worker: Pod) -> int:
    return chips_of(worker) or 1
