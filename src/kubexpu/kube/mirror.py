"""A local copy of one kind of object, kept current by a watch."""

import asyncio
import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Generic, NoReturn, TypeVar

from kubexpu.kube.api import Api, ApiError, Json

T = TypeVar("T")

PAGE_SIZE = 500
WATCHES_BETWEEN_LISTS = 3
RETRY_SECONDS = 1

log = logging.getLogger(__name__)


class Mirror(Generic[T]):
    """`on_change(old, new)` is called for each difference, with None for absence."""

    def __init__(
        self,
        api: Api,
        path: str,
        read: Callable[[Json], T],
        on_change: Callable[[T | None, T | None], None],
        *,
        field_selector: str = "",
    ) -> None:
        self.items: dict[str, T] = {}
        """By uid."""
        self.synced = asyncio.Event()
        self._api = api
        self._path = path
        self._read = read
        self._on_change = on_change
        self._query = {"fieldSelector": field_selector}

    async def run(self) -> NoReturn:
        while True:
            try:
                # Listing again now and then bounds how long a missed event could mislead us.
                version = await self._replace_all()
                for _ in range(WATCHES_BETWEEN_LISTS):
                    version = await self._follow(version)
            except ApiError as error:
                if error.status != HTTPStatus.GONE:
                    log.warning("watching %s: %s", self._path, error)
                await asyncio.sleep(RETRY_SECONDS)

    async def fetch(self) -> tuple[dict[str, T], str]:
        """What the API server holds now, which may be ahead of `items`, and its version."""
        items: dict[str, T] = {}
        query = self._query | {"limit": str(PAGE_SIZE)}
        while True:
            page = await self._api.get(self._path, **query)
            items |= {item["metadata"]["uid"]: self._read(item) for item in page["items"]}
            if not (token := page["metadata"].get("continue")):
                return items, page["metadata"]["resourceVersion"]
            query["continue"] = token

    async def _replace_all(self) -> str:
        items, version = await self.fetch()
        for uid in self.items.keys() - items.keys():
            self._set(uid, None)
        for uid, item in items.items():
            self._set(uid, item)
        self.synced.set()
        return version

    async def _follow(self, version: str) -> str:
        async for kind, item in self._api.watch(self._path, resourceVersion=version, **self._query):
            version = item["metadata"]["resourceVersion"]
            if kind != "BOOKMARK":
                self._set(item["metadata"]["uid"], None if kind == "DELETED" else self._read(item))
        return version

    def _set(self, uid: str, new: T | None) -> None:
        old = self.items.get(uid)
        if old == new:
            return
        if new is None:
            del self.items[uid]
        else:
            self.items[uid] = new
        self._on_change(old, new)
