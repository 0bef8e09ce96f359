"""The ConfigMap that carries a completed rank table from the scheduler to the agents.

It lies in our own namespace, out of tenants' reach, and exists only while the gang is whole. It is
compressed, so that even a table many times the size of a ConfigMap arrives in one piece.
"""

import base64
import gzip
import hashlib
import io
from collections.abc import Sequence
from typing import Literal

import msgspec

from kubexpu.inputs import decode_json, read_at_most
from kubexpu.kube.api import Json
from kubexpu.kube.keys import RANK_TABLE
from kubexpu.model.rank_table import Seat, encode_table

CONFIG_MAP_BYTES = 1024**2
LARGEST_TABLE_BYTES = 64 * 1024**2
"""Unpacked. A real table that fills a ConfigMap has under 10 MiB."""
_KEY = "table.json.gz"


class Table(msgspec.Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    members: dict[str, tuple[str, ...]]
    """Chip ids by pod uid, by which an agent tells a table of an earlier start."""
    hccl: msgspec.Raw


def table_of(seats: Sequence[Seat]) -> Table:
    members = {seat.pod_uid: tuple(chip.id for chip in seat.chips) for seat in seats}
    return Table(members=members, hccl=msgspec.Raw(encode_table(seats)))


def config_maps_path(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps"


def table_name(gang_key: str) -> str:
    return f"rank-table-{hashlib.sha256(gang_key.encode()).hexdigest()[:32]}"


def table_object(gang_key: str, table: Table) -> Json:
    packed = gzip.compress(msgspec.json.encode(table), compresslevel=6, mtime=0)
    return {
        "metadata": {"name": table_name(gang_key), "labels": {RANK_TABLE: ""}},
        "data": {"gang": gang_key},
        "binaryData": {_KEY: base64.b64encode(packed).decode()},
    }


def read_table(item: Json) -> Table:
    packed = base64.b64decode(item["binaryData"][_KEY])
    with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
        return decode_json(read_at_most(file, LARGEST_TABLE_BYTES), Table)
