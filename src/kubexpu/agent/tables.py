"""Keeps `hccl.json` current for the node's pods."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from kubexpu.agent.claims import Claims
from kubexpu.agent.crew import Crew
from kubexpu.agent.grants import GrantRefused, LocalPod
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.settings import Settings
from kubexpu.agent.table_places import write_below
from kubexpu.kube.api import Api
from kubexpu.kube.events import Events
from kubexpu.kube.mirror import Mirror
from kubexpu.kube.rank_tables import Table, config_maps_path, read_table, table_name
from kubexpu.model.cluster import Pod
from kubexpu.model.edits import CLAIM_PATH, TABLE_IN_CLAIM
from kubexpu.model.rank_table import INITIALIZING, TABLE_FILE, table_chip_ids
from kubexpu.placement.jobs.job import job_key
from kubexpu.vendors.patience import in_background
from kubexpu.waiting import at_most

PATIENCE_SECONDS = 4
RETRY_SECONDS = 10

Place = tuple[Path, str]
"""A directory that we trust, and the way on from there."""


class TableKeeper:
    def __init__(
        self,
        api: Api,
        settings: Settings,
        pods: Mapping[str, LocalPod],
        ledger: Ledger,
        claims: Claims,
    ) -> None:
        self._api = api
        self._events = Events(api, "kubexpu-agent")
        self._settings = settings
        self._pods = pods
        self._ledger = ledger
        self._claims = claims
        self._mirrors: dict[str, Mirror[Table]] = {}
        self._written: dict[str, dict[Place, bytes]] = defaultdict(dict)
        """By pod uid."""
        self._late: dict[Place, Future[None]] = {}
        self._warned: set[str] = set()
        self._writing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._stirred = asyncio.Event()

    def stir(self) -> None:
        self._stirred.set()

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            watches = Crew(tasks, lambda key: self._mirror(key).run())
            while True:
                self._stirred.clear()
                gangs = self._gangs()
                watches.keep(gangs)
                self._forget_all_but(gangs)
                await asyncio.gather(*map(self._deliver, gangs))
                with suppress(TimeoutError):
                    await at_most(RETRY_SECONDS if gangs else None, self._stirred.wait())

    async def before_start(self, uid: str) -> None:
        """A directory of the pod's own may still hold the completed table of an earlier run."""
        local = self._pods.get(uid)
        if not (local and _wants_table(local)):
            return
        key = job_key(local.pod)
        try:
            await at_most(PATIENCE_SECONDS, self._mirror(key).synced.wait())
        except TimeoutError:
            # One that has run before has what it needs, and restarts without the API server.
            if not (local.pod.launch and local.pod.launch.pod_ip):
                raise GrantRefused("the gang's rank table cannot be read yet") from None
        await self._deliver(key)

    def _gangs(self) -> dict[str, list[LocalPod]]:
        gangs = defaultdict(list)
        for local in filter(_wants_table, self._pods.values()):
            gangs[job_key(local.pod)].append(local)
        return gangs

    def _mirror(self, key: str) -> Mirror[Table]:
        if key not in self._mirrors:
            self._mirrors[key] = Mirror(
                self._api,
                config_maps_path(self._settings.profiles[0]),
                read_table,
                lambda *_: self.stir(),
                field_selector=f"metadata.name={table_name(key)}",
            )
        return self._mirrors[key]

    def _forget_all_but(self, gangs: Mapping[str, object]) -> None:
        for kept, live in (
            (self._mirrors, gangs),
            (self._writing, gangs),
            (self._written, self._pods),
        ):
            for key in kept.keys() - live.keys():
                del kept[key]
        self._warned &= self._pods.keys()
        self._late = {place: each for place, each in self._late.items() if not each.done()}

    async def _deliver(self, key: str) -> None:
        async with self._writing[key]:
            mirror, members = self._mirror(key), self._gangs().get(key, [])
            if not mirror.synced.is_set():
                return
            text = text_for([each.pod for each in members], next(iter(mirror.items.values()), None))
            for local in members:
                for place in list(self._places(local)):
                    if self._written[local.pod.uid].get(place) != text:
                        await self._write(local.pod, place, text)

    def _places(self, local: LocalPod) -> Iterator[Place]:
        grant, settings = self._ledger.grants.get(local.pod.uid), self._settings
        for reference in grant.references if grant else ():
            if (directory := self._claims.table_directory(reference)).exists():
                yield directory, ""
        for own in local.table.directories if local.table else ():
            yield settings.host_root if own.on_host else settings.kubelet_dir, own.path

    async def _write(self, pod: Pod, place: Place, text: bytes) -> None:
        # On a network's file system a write may hang. Another would cost a thread, and the older
        # table might be the last to arrive.
        if place in self._late and not self._late[place].done():
            return
        self._written[pod.uid].pop(place, None)
        writing = in_background(partial(write_below, *place, text))
        try:
            await at_most(PATIENCE_SECONDS, asyncio.wrap_future(writing))
        except OSError as error:
            self._late[place] = writing
            not_made_yet = isinstance(error, FileNotFoundError) and text == INITIALIZING
            if not (not_made_yet or pod.uid in self._warned):
                self._warned.add(pod.uid)
                await self._events.on_pod(pod, "RankTable", _failure(place, error))
        else:
            self._written[pod.uid][place] = text


def text_for(members: Sequence[Pod], table: Table | None) -> bytes:
    """A table that lacks one of the node's members, or has other chips for it, is an old one."""
    if table and all(table.members.get(pod.uid) == tuple(table_chip_ids(pod)) for pod in members):
        return bytes(table.hccl)
    return INITIALIZING


def _wants_table(local: LocalPod) -> bool:
    return local.table is not None and not (local.pod.finished or local.pod.terminating)


def _failure(place: Place, error: OSError) -> str:
    is_link = isinstance(error, NotADirectoryError)
    cause = "a link or a file is on the way" if is_link else str(error) or "it timed out"
    return (
        f"{TABLE_FILE} cannot be written to {place[1] or place[0]}: {cause}. Containers with "
        f"chips also have it in {CLAIM_PATH}/{TABLE_IN_CLAIM}"
    )
