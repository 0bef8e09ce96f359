"""Watches the ConfigMap of profiles, and tells the operator what came of each change."""

import asyncio
import base64
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from kubexpu.agent.profiles import APPLIED, Notice, ProfileKeeper
from kubexpu.agent.settings import Settings
from kubexpu.kube.api import Api, Json
from kubexpu.kube.events import Events
from kubexpu.kube.mirror import Mirror
from kubexpu.waiting import at_most

RETRY_SECONDS = 2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ConfigMap:
    uid: str
    files: dict[str, bytes]


class ProfileWatch:
    def __init__(
        self,
        api: Api,
        events: Events,
        settings: Settings,
        keeper: ProfileKeeper,
        on_applied: Callable[[], Awaitable[None]],
    ) -> None:
        self._events = events
        self._settings = settings
        self._keeper = keeper
        self._on_applied = on_applied
        self._stirred = asyncio.Event()
        namespace, name = settings.profiles
        self.config_maps = Mirror(
            api,
            f"/api/v1/namespaces/{namespace}/configmaps",
            read_config_map,
            lambda *_: self._stirred.set(),
            field_selector=f"metadata.name={name}",
        )

    async def run(self) -> NoReturn:
        await self.config_maps.synced.wait()  # Until then, absence means nothing.
        told: list[Notice] = []
        while True:
            if self._stirred.is_set():
                told = []  # A new attempt gets an answer, even the same one.
            self._stirred.clear()
            found = next(iter(self.config_maps.items.values()), None)
            notices = self._keeper.apply(found.files if found else {})
            if any(notice.reason == APPLIED for notice in notices):
                await self._on_applied()
            for notice in notices:
                if notice not in told:
                    await self._tell(notice, found)
            told = notices
            pause = RETRY_SECONDS if any(notice.passes for notice in notices) else None
            with suppress(TimeoutError):
                await at_most(pause, self._stirred.wait())

    async def _tell(self, notice: Notice, found: ConfigMap | None) -> None:
        node, warning = self._settings.node, notice.reason != APPLIED
        log.log(logging.WARNING if warning else logging.INFO, "%s", notice.message)
        await self._events.on_node(node, notice.reason, notice.message, warning=warning)
        if found and warning:
            namespace, name = self._settings.profiles
            subject = {"kind": "ConfigMap", "namespace": namespace, "name": name, "uid": found.uid}
            await self._events.on_object(subject, notice.reason, f"{node}: {notice.message}")


def read_config_map(item: Json) -> ConfigMap:
    # kubectl puts a file that is not UTF-8 under binaryData.
    files = {key: base64.b64decode(text) for key, text in item.get("binaryData", {}).items()}
    files |= {key: text.encode() for key, text in item.get("data", {}).items()}
    return ConfigMap(item["metadata"]["uid"], files)
