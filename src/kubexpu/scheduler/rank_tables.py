"""Writes a gang's rank table: for the agents, and into a ConfigMap that the job brings."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from kubexpu.kube.api import ApiError, Json, unless_missing
from kubexpu.kube.keys import RANK_TABLE
from kubexpu.kube.mirror import pages
from kubexpu.kube.rank_tables import (
    CONFIG_MAP_BYTES,
    config_maps_path,
    table_name,
    table_object,
    table_of,
)
from kubexpu.model.cluster import Pod
from kubexpu.model.rank_table import INITIALIZING, TABLE_FILE, Seat
from kubexpu.scheduler.nudges import for_each, nudge
from kubexpu.scheduler.term import Term

RING_LABEL = "ring-controller.atlas"
RETRY_SECONDS = 2

log = logging.getLogger(__name__)


class SharedTables:
    """Those in our own namespace, which the agents follow."""

    def __init__(self, term: Term, namespace: str) -> None:
        self._term = term
        self._path = config_maps_path(namespace)
        self._stored: dict[str, tuple[Sequence[Seat], bytes] | None] = {}
        """By gang, for each that may have a ConfigMap. None if its content is not known."""

    def gangs(self) -> Collection[str]:
        return self._stored.keys()

    async def load(self) -> None:
        """Finds those of the last leader, whose gangs may be gone by now."""
        while True:
            try:
                async for page in pages(self._term.api, self._path, labelSelector=RANK_TABLE):
                    gangs = (item.get("data", {}).get("gang") for item in page["items"])
                    self._stored |= dict.fromkeys(filter(None, gangs))
                return
            except ApiError as error:
                log.warning("listing the rank tables: %s", error)
                await asyncio.sleep(RETRY_SECONDS)

    async def set(self, key: str, seats: Sequence[Seat] | None) -> bytes:
        """Returns what `hccl.json` now reads."""
        api, politely = self._term.api, self._term.writer.politely
        path = f"{self._path}/{table_name(key)}"
        if seats is None:
            if key in self._stored:
                self._stored[key] = None
                await unless_missing(politely(partial(api.delete, path, {})))
                del self._stored[key]
            return INITIALIZING
        if (stored := self._stored.get(key)) and stored[0] == seats:
            return stored[1]
        table = table_of(seats)
        item, text = table_object(key, table), bytes(table.hccl)
        self._stored[key] = None
        if await unless_missing(politely(partial(api.merge, path, item))) is None:
            await politely(partial(api.create, self._path, item))
        self._stored[key] = seats, text
        return text


@dataclass
class _Copy:
    namespace: str
    name: str
    text: bytes | None = None
    """What it was last brought up to date with."""
    doubted: bool = False


class OwnTables:
    """`rings-config-<job>`. We create none, and change only `hccl.json` in one that asks for it."""

    def __init__(self, term: Term) -> None:
        self._term = term
        self._copies: dict[str, _Copy] = {}

    def doubt(self) -> None:
        """Applying a job's manifest again puts `initializing` back."""
        for copy in self._copies.values():
            copy.doubted = copy.text != INITIALIZING

    async def set(self, key: str, members: Sequence[Pod], text: bytes) -> None:
        readers = [pod for pod in members if pod.launch and pod.launch.mounts_rings_config]
        for pod in (readers or members)[:1]:
            if pod.launch and (name := pod.launch.rings_config):
                known = self._copies.get(key)
                self._copies[key] = (
                    known if known and known.name == name else _Copy(pod.namespace, name)
                )
        if (copy := self._copies.get(key)) and (copy.text != text or copy.doubted):
            await self._write(copy, readers, text)
            copy.text, copy.doubted = text, False
        if not members:
            self._copies.pop(key, None)

    async def _write(self, copy: _Copy, readers: Sequence[Pod], text: bytes) -> None:
        term, path = self._term, f"{config_maps_path(copy.namespace)}/{copy.name}"
        stored = await unless_missing(term.writer.politely(partial(term.api.get, path)))
        if stored is None:
            return
        present = stored.get("data", {}).get(TABLE_FILE)
        # Ascend Operator may be serving it too, and spells the same table in its own way.
        if copy.text == text and '"completed"' in (present or ""):
            return
        if refusal := _refusal(stored, text):
            if copy.text != text:
                names = {key: stored["metadata"][key] for key in ("namespace", "name", "uid")}
                subject = {"kind": "ConfigMap", **names}
                await term.events.on_object(subject, "RankTable", refusal)
        elif present != text.decode():
            metadata = {"uid": stored["metadata"]["uid"]}
            patch = {"metadata": metadata, "data": {TABLE_FILE: text.decode()}}
            await term.writer.politely(partial(term.api.merge, path, patch))
            running = [pod for pod in readers if pod.node and not (pod.finished or pod.terminating)]
            await for_each(running, partial(nudge, term))


def _refusal(stored: Json, text: bytes) -> str | None:
    labels, files = stored["metadata"].get("labels", {}), stored.get("data", {})
    if TABLE_FILE not in files and RING_LABEL not in labels:
        return (
            f"To get its job's rank table it needs the key {TABLE_FILE}, or the label {RING_LABEL}"
        )
    if len(text) > CONFIG_MAP_BYTES:
        return (
            f"Its job's rank table has {len(text)} bytes, more than a ConfigMap holds. "
            "Containers with chips get the table from their node instead, at the same path"
        )
    return None
