"""Lets one of several replicas act at a time."""

import asyncio
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from kubexpu.kube.api import Api, ApiError, Json, unless_missing

DURATION_SECONDS = 12
"""Another replica takes over once the lease has not changed for this long, by its own clock."""
HOLD_SECONDS = 7
"""The holder stops acting this long after the last renewal that it began and saw succeed."""
WRITE_SECONDS = 4
"""The API server is told to give up on the holder's writes after this long. With the above, the
last of them has landed or failed before another replica looks."""
RENEW_SECONDS = 2
POLL_SECONDS = 1

log = logging.getLogger(__name__)


class LeaseLost(Exception):
    pass


def lease_path(namespace: str, name: str) -> str:
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"


class Lease:
    def __init__(
        self, api: Api, namespace: str, name: str, annotations: Mapping[str, str] = {}
    ) -> None:
        self.identity = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self.namespace = namespace
        self._api = api
        self._metadata = {"name": name, "annotations": dict(annotations)}
        self._path = lease_path(namespace, name)
        self._stored: Json = {}
        self._free_at = 0.0
        self._until = 0.0

    async def look(self) -> None:
        """From now on, time counts against a holder that does not renew."""
        with suppress(ApiError):
            await self._read()

    def check(self) -> None:
        """Call it just before a write: a process that was frozen wakes up believing it leads."""
        if _now() >= self._until:
            raise LeaseLost(f"the lease was not renewed for {HOLD_SECONDS} s")

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Waits for the lease. Losing it cancels the body, and raises LeaseLost in a group."""
        await self._acquire()
        log.info("%s leads", self.identity)
        try:
            async with asyncio.TaskGroup() as tasks:
                renewing = tasks.create_task(self._keep_renewing())
                yield
                renewing.cancel()
        finally:
            self._until = 0

    async def hand_over(self) -> None:
        """On the way out: the next replica need wait only for the writes that are on their way."""
        if self._stored.get("spec", {}).get("holderIdentity") == self.identity:
            with suppress(ApiError, TimeoutError):
                async with asyncio.timeout(RENEW_SECONDS):
                    await self._write(WRITE_SECONDS + 1)

    async def _acquire(self) -> None:
        while True:
            try:
                async with asyncio.timeout(HOLD_SECONDS):
                    spec = await self._read()
                    if spec.get("holderIdentity") == self.identity or _now() >= self._free_at:
                        return await self._renew()
            except (ApiError, TimeoutError) as error:
                log.warning("asking for the lease %s: %s", self._path, error or "timed out")
            await asyncio.sleep(POLL_SECONDS)

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(min(RENEW_SECONDS, self._until - _now()))
            self.check()
            try:
                async with asyncio.timeout_at(self._until):
                    # A renewal whose reply was lost has moved the version on.
                    if (await self._read()).get("holderIdentity") != self.identity:
                        raise LeaseLost("the lease was taken or removed")
                    await self._renew()
            except (ApiError, TimeoutError) as error:
                log.warning("renewing the lease %s: %s", self._path, error or "timed out")

    async def _read(self) -> Json:
        before = self._stored.get("spec", {})
        self._stored = await unless_missing(self._api.get(self._path)) or {}
        spec: Json = self._stored.get("spec", {})
        if spec != before:
            # A holder whose lease is deleted goes on writing until it finds that out.
            was_held = before.get("holderIdentity") or spec.get("holderIdentity")
            seconds = spec.get("leaseDurationSeconds", DURATION_SECONDS) if was_held else 0
            self._free_at = _now() + seconds
        return spec

    async def _renew(self) -> None:
        began = _now()
        await self._write(DURATION_SECONDS)
        self._until = began + HOLD_SECONDS

    async def _write(self, seconds: int) -> None:
        """It succeeds only if nobody has written since the lease was read."""
        time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self.identity, "leaseDurationSeconds": seconds, "renewTime": time}
        if self._stored:
            version = {"resourceVersion": self._stored["metadata"]["resourceVersion"]}
            change = {"metadata": self._metadata | version, "spec": spec}
            self._stored = await self._api.patch(self._path, change)
        else:
            lease = {"metadata": self._metadata, "spec": spec}
            self._stored = await self._api.create(self._path.rpartition("/")[0], lease)


def _now() -> float:
    return asyncio.get_running_loop().time()
