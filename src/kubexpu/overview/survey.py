"""Reads and follows as much of a cluster as the user's own rights allow."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn, TypeVar

from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.keys import SCHEDULER_NAME, VOLCANO_SCHEDULER
from kubexpu.kube.lease import lease_path
from kubexpu.kube.nodes import NODES, read_node
from kubexpu.kube.pods import PODS
from kubexpu.kube.sources import SOURCES
from kubexpu.model.cluster import Namespace
from kubexpu.model.groups import GROUP_MODELS
from kubexpu.overview.agents import Agents
from kubexpu.overview.facts import Facts, Sighting, read_sighting
from kubexpu.overview.feed import Feed
from kubexpu.overview.view import Gap, Lack
from kubexpu.placement.jobs.roster import Roster, Terms
from kubexpu.scheduler.terms import read_terms

T = TypeVar("T")

MOST_NAMESPACES = 100
"""Those that are tried one by one, for a user who may not list the pods of all."""
PULSE_SECONDS = 5
"""Between requests that show whether the API server answers, and the time that each is given."""
SILENT_LEASE_SECONDS = 60
"""Generous, because the user's clock is compared with the scheduler's."""
SHOWN_KINDS = ("nodes", "pods", "podgroups", "queues")
"""The rest only help to judge a waiting pod, and one who may not list them is not told so."""


class Survey:
    def __init__(self, api: Api, lease: tuple[str, str], agent_port: int) -> None:
        self.agents = Agents(api, lease[0], agent_port)
        self._api, self._lease_name = api, lease
        self._lease_age = 0.0
        self._unanswered = ""
        self._roster = Roster(Terms(schedulers=(SCHEDULER_NAME, VOLCANO_SCHEDULER)), time.time)
        self._feeds: list[tuple[str, Feed[Any]]] = []
        self._pods: dict[str, Sighting] = {}
        self._only: tuple[str, ...] | None = None

    async def load(self, home: str) -> None:
        """`home` is the namespace in which the user is likely to have rights."""
        if terms := read_terms(await self._read_lease()):
            self._roster = Roster(terms, time.time)
        if self._unanswered:
            raise ApiError(self._unanswered)
        others = (self._add(each.path, each.read, each.optional) for each in SOURCES)
        nodes, _ = await asyncio.gather(
            self._add(NODES, read_node), asyncio.gather(*others, self.agents.find())
        )
        if nodes.error and not nodes.forbidden:
            raise nodes.error
        # Pods come last, as they are read against the rest.
        if (await self._add(PODS, read_sighting)).forbidden:
            await self._load_namespaces(home)

    async def follow(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.agents.follow(self.node_names))
            for _, feed in self._feeds:
                tasks.create_task(feed.run())
            while True:
                await asyncio.sleep(PULSE_SECONDS)
                await self._take_pulse()

    def node_names(self, namespace: str | None = None) -> set[str]:
        """Those with cards, or those on which a namespace has some."""
        loads = () if namespace else self._roster.cluster.loads
        pods = (each.pod for each in self._pods.values() if namespace in (None, each.pod.namespace))
        return {load.node.name for load in loads if load.chips} | {
            pod.node for pod in pods if pod.node and pod.assignment and not pod.finished
        }

    def facts(self) -> Facts:
        return Facts(
            roster=self._roster,
            pods=self._pods,
            readings=self.agents.readings(),
            only=self._only,
            complete=self._only is None and not any(feed.error for _, feed in self._feeds),
            gaps=list(self._gaps()),
        )

    async def _load_namespaces(self, home: str) -> None:
        self._feeds.pop()  # Were it allowed later, each pod would come twice.
        names = [*dict.fromkeys([home, *self._roster.cluster.objects(Namespace)])]
        feeds = {
            name: self._feed(_within(PODS, name), read_sighting) for name in names[:MOST_NAMESPACES]
        }
        await asyncio.gather(*(feed.load() for feed in feeds.values()))
        self._only = tuple(name for name, feed in feeds.items() if not feed.forbidden)
        self._feeds += [(f"pods in {name}", feeds[name]) for name in self._only or [home]]
        if any(kind == "podgroups" and feed.forbidden for kind, feed in self._feeds):
            self._feeds = [each for each in self._feeds if each[0] != "podgroups"]
            groups = [each for each in SOURCES if each.model in GROUP_MODELS.values()]
            for name in self._only:
                for each in groups:
                    await self._add(_within(each.path, name), each.read, each.optional)

    async def _add(
        self, path: str, read: Callable[[Json], T | None], optional: bool = False
    ) -> Feed[T]:
        feed = self._feed(path, read, optional)
        self._feeds.append((path.rpartition("/")[2], feed))
        await feed.load()
        return feed

    def _feed(self, path: str, read: Callable[[Json], T | None], optional: bool = False) -> Feed[T]:
        return Feed(self._api, path, read, self._on_change, optional=optional)

    def _on_change(self, old: Any, new: Any) -> None:
        if isinstance(new, Sighting):
            self._pods[new.pod.uid] = new
            self._roster.set(new.pod)
        elif new is not None:
            self._roster.set(new)
        elif isinstance(old, Sighting):
            self._pods.pop(old.pod.uid, None)
            self._roster.remove(old.pod)
        else:
            self._roster.remove(old)

    async def _take_pulse(self) -> None:
        """The watches of a frozen API server hang in silence."""
        try:
            async with asyncio.timeout(PULSE_SECONDS):
                await self._read_lease()
        except TimeoutError:
            self._unanswered = f"the API server gave no answer in {PULSE_SECONDS} s"

    async def _read_lease(self) -> Json:
        try:
            lease = await self._api.get(lease_path(*self._lease_name))
        except ApiError as error:
            self._lease_age, self._unanswered = 0, str(error) if error.transient else ""
            return {}
        self._lease_age, self._unanswered = 0, ""
        with suppress(KeyError, TypeError, ValueError):
            renewed = datetime.fromisoformat(lease["spec"]["renewTime"])
            self._lease_age = time.time() - renewed.timestamp()
        return lease

    def _gaps(self) -> Iterator[Gap]:
        refused: dict[str, str] = {} if self._only is None else {"pods of all namespaces": ""}
        stale = dict.fromkeys(("nodes", "pods") if self._unanswered else (), self._unanswered)
        for kind, feed in self._feeds:
            if feed.error and kind.split()[0] in SHOWN_KINDS:
                (refused if feed.forbidden else stale)[kind] = str(feed.error)
        for lack, kinds in ((Lack.STALE, stale), (Lack.FORBIDDEN, refused)):
            if kinds:
                yield Gap(lack, tuple(kinds), next(filter(None, kinds.values()), ""))
        if self._lease_age > SILENT_LEASE_SECONDS:
            name = "/".join(self._lease_name)
            yield Gap(Lack.SCHEDULER, (name,), f"last renewed {self._lease_age:.0f} s ago")


def _within(path: str, namespace: str) -> str:
    group, _, kind = path.rpartition("/")
    return f"{group}/namespaces/{namespace}/{kind}"
