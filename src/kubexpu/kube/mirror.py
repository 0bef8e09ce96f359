"""A local copy of one kind of object, kept current by a watch."""

import asyncio
import itertools
import logging
import random
import time
from collections.abc import AsyncIterator, Callable
from http import HTTPStatus
from typing import Generic, NoReturn, TypeVar

from kubexpu.kube.api import REQUEST_SECONDS, Api, ApiError, Json
from kubexpu.kube.versions import served_path

T = TypeVar("T")

PAGE_SIZE = 1_000
ITEMS_PER_TURN = 100
WATCHES_BETWEEN_LISTS = 3
FEW_OBJECTS = 2_000
"""Listing more takes seconds, in which no change is seen, so it is done only when it must be."""
RETRY_SECONDS = 1
LONGEST_RETRY_SECONDS = 8
TURNED_AWAY_SECONDS = 30
"""A copy whose watches are refused for longer is given up as stale."""
UNDEFINED_KIND_SECONDS = 5

log = logging.getLogger(__name__)


class _Backoff:
    """Every node has mirrors, and an API server in trouble must not get all their lists at once."""

    def __init__(self) -> None:
        self._seconds: float = RETRY_SECONDS
        self._calm_at = 0.0

    async def after(self, error: ApiError) -> None:
        # A server that is away is spared nothing by our waiting.
        if time.monotonic() > self._calm_at or error.status is None or not error.transient:
            self._seconds = RETRY_SECONDS
        await asyncio.sleep(max(error.retry_after, self._seconds) * random.uniform(1, 1.25))
        self._seconds = min(2 * self._seconds, LONGEST_RETRY_SECONDS)
        self._calm_at = time.monotonic() + 2 * REQUEST_SECONDS


class Mirror(Generic[T]):
    """`on_change(old, new)` is called for each difference, with None for absence.

    `read` returns None for an object of no interest. If it raises, that object keeps its last good
    state and goes to `on_malformed`. An `optional` kind has no objects while it is not defined.
    """

    def __init__(
        self,
        api: Api,
        path: str,
        read: Callable[[Json], T | None],
        on_change: Callable[[T | None, T | None], None],
        *,
        field_selector: str = "",
        label_selector: str = "",
        optional: bool = False,
        on_malformed: Callable[[Json, Exception], None] | None = None,
    ) -> None:
        self.items: dict[str, T] = {}
        """By uid."""
        self.versions: dict[str, str] = {}
        """The resourceVersion that each was last seen at."""
        self.synced = asyncio.Event()
        self._api = api
        self._path = self._wanted_path = path
        self._read = read
        self._on_change = on_change
        self._query = {"fieldSelector": field_selector, "labelSelector": label_selector}
        self._optional = optional
        self._on_malformed = on_malformed
        self._catching_up: list[asyncio.Event] = []
        self._interrupt = asyncio.Event()
        self._backoff = _Backoff()

    async def run(self) -> NoReturn:
        while True:
            self._interrupt.clear()
            async with asyncio.TaskGroup() as tasks:
                following = tasks.create_task(self._list_and_follow())
                await self._interrupt.wait()
                following.cancel()

    async def catch_up(self) -> None:
        """Returns once `items` shows every write that was made before this call."""
        self._catching_up.append(done := asyncio.Event())
        self._interrupt.set()
        await done.wait()

    async def fetch(self) -> tuple[dict[str, T], str]:
        """What the API server holds now, which may be ahead of `items`, and its version."""
        items, _, version = await self._list()
        return items, version

    async def list_once(self) -> str:
        """With `watch_once` and `clear`, for a caller that deals with errors itself, in place of
        `run`. Returns the version to watch from."""
        self._path = await served_path(self._api, self._wanted_path)
        items, versions, version = await self._list()
        self._replace(items, versions)
        return version

    async def watch_once(self, version: str) -> str:
        """Until the API server ends the watch. Returns the version to go on from."""
        refused_since = None
        while True:
            began, first = time.monotonic(), version
            try:
                watch = self._api.watch(self._path, resourceVersion=version, **self._query)
                async for kind, item in watch:
                    version, refused_since = item["metadata"]["resourceVersion"], None
                    self._apply(kind, item)
                break
            except ApiError as error:
                refused_since = refused_since or time.monotonic()
                if not error.busy or time.monotonic() - refused_since > TURNED_AWAY_SECONDS:
                    raise
                # So it answers while it fills its cache, when a list would cost it the most.
                await self._backoff.after(error)
        if version == first:  # A server whose cache is being rebuilt ends a watch at once.
            await asyncio.sleep(began + RETRY_SECONDS - time.monotonic())
        return version

    def clear(self) -> None:
        self._replace({}, {})

    async def _list_and_follow(self) -> NoReturn:
        while True:
            try:
                version = await self.list_once()
                for watches in itertools.count(1):
                    version = await self.watch_once(version)
                    # Listing again now and then bounds how long a missed event could mislead us.
                    if watches % WATCHES_BETWEEN_LISTS == 0 and len(self.versions) <= FEW_OBJECTS:
                        version = await self._list_again(version)
            except ApiError as error:
                if self._optional and error.status == HTTPStatus.NOT_FOUND:
                    self.clear()
                    await asyncio.sleep(UNDEFINED_KIND_SECONDS)
                elif error.status != HTTPStatus.GONE:
                    log.warning("watching %s: %s", self._path, error)
                await self._backoff.after(error)

    async def _list_again(self, version: str) -> str:
        """Before 1.31 a list without a version is read from etcd: all pods, to find one node's."""
        try:
            items, versions, version = await self._list(resourceVersion=version)
        except ApiError as error:
            if error.status != HTTPStatus.GATEWAY_TIMEOUT:
                raise
            return await self.list_once()  # The cache of a quiet kind has not come that far.
        self._replace(items, versions)
        return version

    async def _list(self, **query: str) -> tuple[dict[str, T], dict[str, str], str]:
        items: dict[str, T] = {}
        versions: dict[str, str] = {}
        async for page in pages(self._api, self._path, **self._query, **query):
            for position, item in enumerate(page["items"], 1):
                if position % ITEMS_PER_TURN == 0:
                    await asyncio.sleep(0)
                uid, version = item["metadata"]["uid"], item["metadata"]["resourceVersion"]
                known = self.versions.get(uid) == version
                versions[uid] = version
                if (
                    found := self.items.get(uid) if known else self._read_or_keep(item)
                ) is not None:
                    items[uid] = found
        return items, versions, page["metadata"]["resourceVersion"]

    def _apply(self, kind: str, item: Json) -> None:
        uid = item["metadata"].get("uid")
        if kind == "DELETED":
            self.versions.pop(uid, None)
            self._set(uid, None)
        elif kind != "BOOKMARK":
            self.versions[uid] = item["metadata"]["resourceVersion"]
            self._set(uid, self._read_or_keep(item))

    def _replace(self, items: dict[str, T], versions: dict[str, str]) -> None:
        self.versions = versions
        for uid in self.items.keys() - items.keys():
            self._set(uid, None)
        for uid, item in items.items():
            self._set(uid, item)
        self.synced.set()
        # Whoever asked while this list was on its way needs the next one.
        while self._catching_up and not self._interrupt.is_set():
            self._catching_up.pop().set()

    def _read_or_keep(self, item: Json) -> T | None:
        try:
            return self._read(item)
        except Exception as error:  # Custom resources have whatever shape their definition allows.
            log.warning("cannot read %s in %s: %r", item["metadata"]["name"], self._path, error)
            if self._on_malformed:
                self._on_malformed(item, error)
            return self.items.get(item["metadata"]["uid"])

    def _set(self, uid: str, new: T | None) -> None:
        old = self.items.get(uid)
        if old == new:
            return
        if new is None:
            del self.items[uid]
        else:
            self.items[uid] = new
        self._on_change(old, new)


async def pages(api: Api, path: str, **query: str) -> AsyncIterator[Json]:
    """One consistent list, in parts. The next is fetched while the caller reads the last."""
    if "resourceVersion" not in query:  # With a limit it means exactly that one, from etcd.
        query["limit"] = str(PAGE_SIZE)
    page = await api.get(path, **query)
    while token := page["metadata"].get("continue"):
        following = asyncio.create_task(api.get(path, **query, **{"continue": token}))
        try:
            yield _with_kinds(page)
            page = await following
        finally:
            following.cancel()
    yield _with_kinds(page)


async def list_items(api: Api, path: str, **query: str) -> list[Json]:
    return [item async for page in pages(api, path, **query) for item in page["items"]]


def _with_kinds(page: Json) -> Json:
    """The items of a list lack theirs."""
    names = {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
    for item in page["items"]:
        item |= names
    return page
