"""Cordons a chip, or returns it, in a way that loses nobody else's change."""

import asyncio
import random
import secrets
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import quote

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.cordons import CORDONS, Cordons, read_cordons
from kubexpu.kube.nodes import NODES, read_node
from kubexpu.model.assignment import chips_by_id
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import NodeReport

MOST_TRIES = 30


@dataclass(frozen=True)
class Outcome:
    uuid: str
    chip: Chip | None
    """None for a cordoned chip that the node no longer reports."""
    before: NodeReport


async def set_cordon(api: Api, node: str, name: str, reason: str | None) -> Outcome:
    """`name` is the chip's index, id or UUID. With no `reason`, the chip is returned."""
    path = f"{NODES}/{quote(node, safe='')}"
    for _ in range(MOST_TRIES):
        item = await _get(api, path, node)
        report, cordons = read_node(item).report, _read(item["metadata"])
        chip, uuid = _find(report, cordons, node, name)
        reasons, pardons = dict(cordons.reasons), dict(cordons.pardons)
        if reason is None:
            reasons.pop(uuid, None)
            pardons[uuid] = secrets.token_hex(4)
        else:
            reasons[uuid] = reason or reasons.get(uuid, "")
        metadata = {
            "resourceVersion": item["metadata"]["resourceVersion"],
            "annotations": Cordons(reasons=reasons, pardons=pardons).annotation(),
        }
        try:
            await api.patch(path, {"metadata": metadata})
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            await asyncio.sleep(random.uniform(0, 0.2))
        else:
            return Outcome(uuid, chip, report)
    raise KubexpuError(f"node {node} changed {MOST_TRIES} times while this was tried; try again")


async def _get(api: Api, path: str, node: str) -> Json:
    try:
        if node.strip("."):
            return await api.get(path)
    except ApiError as error:
        if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST):
            raise
    raise UsageError(f"there is no node {node!r}; `kubectl get nodes` lists them")


def _read(metadata: Json) -> Cordons:
    try:
        return read_cordons(metadata)
    except ValueError as error:
        remedy = f"kubectl annotate node {metadata['name']} {CORDONS}-"
        raise KubexpuError(f"{error}; mend it, or lift every cordon with `{remedy}`") from error


def _find(report: NodeReport, cordons: Cordons, node: str, name: str) -> tuple[Chip | None, str]:
    chips, wanted = list(chips_by_id(report.inventories).values()), name.strip().lower()
    found = [it for it in chips if wanted in (str(it.index), it.id.lower(), it.uuid.lower())]
    if len(found) > 1:
        raise UsageError(f"{node} has two chips {wanted}; write {found[0].id} or {found[1].id}")
    if found:
        return found[0], found[0].uuid
    if gone := next((uuid for uuid in cordons.reasons if uuid.lower() == wanted), None):
        return None, gone
    if not chips:
        raise KubexpuError(f"{node} reports no chips; `kubexpu doctor` on it says why")
    indexes = ", ".join(map(str, sorted({chip.index for chip in chips})))
    raise UsageError(
        f"{node} has no chip {name!r}; give one of the indexes {indexes}, "
        f"or an id such as {chips[0].id}"
    )
