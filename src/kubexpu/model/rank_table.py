"""`hccl.json`, from which Ascend's collective library learns where every chip of a job is."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from kubexpu.model.chips import Chip, Vendor
from kubexpu.model.cluster import Node, Pod
from kubexpu.model.request import Request, Role

TABLE_DIRECTORY = "/user/serverid/devindex/config"
TABLE_FILE = "hccl.json"
INITIALIZING = b'{"status":"initializing"}'


class Seat(msgspec.Struct, frozen=True, kw_only=True):
    """A member, with the chips that it really has."""

    pod_uid: str
    host_ip: str
    pod_ip: str
    chips: tuple[Chip, ...]
    block: int | None = None
    super_pod: int | None = None


def table_requests(pod: Pod) -> list[Request]:
    """Slices are left out, since a chip can stand in a table only once."""
    return [
        request
        for request in pod.card_requests
        if request.vendor is Vendor.ASCEND
        and not request.in_slots
        and request.role is not Role.INIT
    ]


def table_chip_ids(pod: Pod) -> list[str]:
    """In the order of their physical ids, in which the ids end."""
    given = pod.assignment or {}
    ids = {each for request in table_requests(pod) for each in given.get(request.container, ())}
    return sorted(ids, key=lambda chip_id: (len(chip_id), chip_id))


def seats_of(workers: Sequence[Pod], node_named: Callable[[str], Node]) -> list[Seat] | None:
    """None until every one of them has its chips and its address."""
    seats = []
    for pod in filter(table_requests, workers):
        if (seat := _seat(pod, node_named(pod.node or ""))) is None:
            return None
        seats.append(seat)
    return seats


def encode_table(seats: Sequence[Seat]) -> bytes:
    """Version 1.2 for chips that have an id in a super pod, and else 1.0. All figures are text."""
    in_super_pods = all(chip.super_device_id is not None for seat in seats for chip in seat.chips)
    ranks, server_ids = itertools.count(), list(_server_ids(seats))
    servers = [
        {
            "server_id": server_id,
            "host_ip": seat.host_ip,
            "container_ip": seat.pod_ip,
            "device": [
                {**device_of(chip, in_super_pod=in_super_pods), "rank_id": str(next(ranks))}
                for chip in seat.chips
            ],
        }
        for server_id, seat in zip(server_ids, seats, strict=True)
    ]
    table: dict[str, Any] = {
        "status": "completed",
        "version": "1.2" if in_super_pods else "1.0",
        "server_count": str(len(servers)),
        "server_list": servers,
    }
    if in_super_pods:
        table["super_pod_list"] = _super_pods(seats, server_ids)
    return msgspec.json.encode(table)


def device_of(chip: Chip, *, in_super_pod: bool) -> dict[str, str]:
    device = {"device_id": str(chip.index), "device_ip": chip.address or ""}
    return device | ({"super_device_id": str(chip.super_device_id)} if in_super_pod else {})


def _seat(pod: Pod, node: Node) -> Seat | None:
    launch, ids = pod.launch, table_chip_ids(pod)
    if not (pod.rank and launch and launch.chips_given and launch.host_ip and launch.pod_ip):
        return None
    for inventory in node.report.inventories:
        known = {chip.id: chip for chip in inventory.chips}
        if ids and known.keys() >= set(ids):
            return Seat(
                pod_uid=pod.uid,
                host_ip=launch.host_ip,
                pod_ip=launch.pod_ip,
                chips=tuple(known[each] for each in ids),
                block=pod.rank.block,
                super_pod=inventory.super_pod,
            )
    return None


def _server_ids(seats: Sequence[Seat]) -> Iterator[str]:
    """Scripts look for their node's address. Ids must differ even if members share a node."""
    used = set()
    for position, seat in enumerate(seats):
        yield f"{seat.host_ip}-{position}" if seat.host_ip in used else seat.host_ip
        used.add(seat.host_ip)


def _super_pods(seats: Sequence[Seat], server_ids: Sequence[str]) -> list[dict[str, Any]]:
    """Logical ones: the blocks of `sp-block`, or else the real super pods as they come."""
    groups: dict[tuple[int | None, int | None], list[dict[str, str]]] = {}
    for seat, server_id in zip(seats, server_ids, strict=True):
        groups.setdefault((seat.block, seat.super_pod), []).append({"server_id": server_id})
    return [
        {"super_pod_id": str(number), "server_list": servers}
        for number, servers in enumerate(groups.values())
    ]
