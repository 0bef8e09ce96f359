"""A thin client for the API server: JSON in, JSON out."""

import asyncio
import random
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
from aiohttp.abc import AbstractStreamWriter

from kubexpu.errors import KubexpuError
from kubexpu.inputs import decode_json, decode_objects
from kubexpu.kube.credentials import Credentials, load_credentials

Json = dict[str, Any]

REQUEST_SECONDS = 30
BUSY_SECONDS = 10
WATCH_SECONDS = 300
"""On average: the watches of all nodes begin together when an API server comes back."""
_PROBING = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
"""A quiet watch looks like one whose server has lost power. This tells them apart in 45 s."""
LARGEST_OBJECT_BYTES = 18 * 1024**2
"""The API server takes 3 MiB, and escaping in JSON can make that six times as long."""
_LONGEST_REFUSAL_BYTES = 1024**2
"""Through the proxy, it may be any pod's."""


class ApiError(KubexpuError):
    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        """None when no answer came, in which case a write may still have happened."""
        self.retry_after = retry_after
        """The seconds for which the API server has asked to be left alone."""

    @property
    def busy(self) -> bool:
        return self.status == HTTPStatus.TOO_MANY_REQUESTS

    @property
    def transient(self) -> bool:
        return self.status is None or self.busy or self.status >= HTTPStatus.INTERNAL_SERVER_ERROR


class _Body(aiohttp.BytesPayload):
    def __init__(self, body: Json, kind: str, check: Callable[[], None]) -> None:
        super().__init__(msgspec.json.encode(body), content_type=kind)
        self._check = check

    async def write_with_length(
        self, writer: AbstractStreamWriter, content_length: int | None
    ) -> None:
        self._check()
        await super().write_with_length(writer, content_length)


class Api:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        credentials: Credentials,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._session = session
        self._credentials = credentials
        self._check = check

    def fenced(self, check: Callable[[], None]) -> "Api":
        """Calls `check` as each write leaves, which may be long after it was begun if the process
        was frozen in between. If that raises, the write is not made, and counts as unanswered."""
        return Api(self._session, self._credentials, check)

    async def get(self, path: str, **query: str) -> Json:
        """A busy API server is asked again when it says, since it turns away anybody's reads."""
        waited = 0.0
        while True:
            try:
                return await self._call("GET", path, query=query)
            except ApiError as error:
                waited += error.retry_after
                if not error.busy or not error.retry_after or waited > BUSY_SECONDS:
                    raise
                await asyncio.sleep(error.retry_after)

    async def read(self, path: str, most_bytes: int, **query: str) -> bytes:
        """The start of a reply that need not be JSON, such as a proxied pod's."""
        async with self._open("GET", path, query, REQUEST_SECONDS, redirects=False) as response:
            # Any pod could send us, with our credentials, to any address.
            if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                raise ApiError("it answers with a redirect, which is not followed", response.status)
            return await start_of(response, most_bytes)

    async def create(self, path: str, body: Json, **query: str) -> Json:
        return await self._call("POST", path, body, query=query)

    async def patch(self, path: str, body: Json) -> Json:
        """A strategic merge: None removes a key, and a uid or resourceVersion must match."""
        return await self._call("PATCH", path, body, kind="application/strategic-merge-patch+json")

    async def merge(self, path: str, body: Json) -> Json:
        """As `patch`, but lists are replaced whole. Custom resources take only this kind."""
        return await self._call("PATCH", path, body, kind="application/merge-patch+json")

    async def delete(self, path: str, options: Json) -> Json:
        return await self._call("DELETE", path, options)

    async def watch(self, path: str, **query: str) -> AsyncIterator[tuple[str, Json]]:
        seconds = round(WATCH_SECONDS * random.uniform(0.8, 1.2))
        query |= {"watch": "1", "allowWatchBookmarks": "1", "timeoutSeconds": str(seconds)}
        async with self._open("GET", path, query, seconds + REQUEST_SECONDS) as response:
            async for line in response.content:
                event = decode_objects(line)
                if event["type"] == "ERROR":
                    status = event["object"]
                    asked = status.get("details", {}).get("retryAfterSeconds", 0)
                    raise ApiError(status["message"], status["code"], min(asked, REQUEST_SECONDS))
                yield event["type"], event["object"]

    async def _call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Mapping[str, str] | None = None,
        kind: str = "application/json",
    ) -> Json:
        data = None if body is None else _Body(body, kind, self._check)
        async with self._open(method, path, query, REQUEST_SECONDS, data) as response:
            return decode_objects(await response.read())

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        seconds: float,
        data: aiohttp.Payload | None = None,
        *,
        redirects: bool = True,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        credentials = self._credentials
        authorization = await credentials.authorization()
        try:
            async with self._session.request(
                method,
                credentials.server + path,
                params=query,
                data=data,
                allow_redirects=redirects,
                headers={"Authorization": authorization} if authorization else None,
                timeout=aiohttp.ClientTimeout(total=seconds),
                ssl=credentials.tls,
                server_hostname=credentials.server_name,
                proxy=credentials.proxy,
            ) as response:
                if not response.ok:
                    message = _message(await start_of(response, _LONGEST_REFUSAL_BYTES))
                    raise ApiError(message, response.status, _retry_after(response))
                try:
                    yield response
                finally:
                    # A watch that is left has no end to wait for, as closing TLS politely would.
                    if response.connection and response.connection.transport:
                        response.connection.transport.abort()
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError, UnicodeError) as error:
            cause = str(error) or "timed out"
            raise ApiError(f"no answer from {credentials.server}: {cause}") from error


async def unless_missing(call: Awaitable[Json]) -> Json | None:
    try:
        return await call
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise


async def start_of(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    body = bytearray()
    while chunk := await response.content.read(most_bytes - len(body)):
        body += chunk
    return bytes(body)


def _retry_after(response: aiohttp.ClientResponse) -> float:
    seconds = response.headers.get("Retry-After", "")
    return min(float(seconds), REQUEST_SECONDS) if seconds.isdecimal() else 0


def _message(body: bytes) -> str:
    try:
        return str(decode_json(body, Json)["message"])
    except (ValueError, KeyError):
        return body.decode(errors="replace").strip()


def _probed_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    probed = socket.socket(*address[:3])
    probed.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _PROBING.items():
        if hasattr(socket, name):
            probed.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return probed


@asynccontextmanager
async def connect(kubeconfig: Path | None = None, *, from_afar: bool = False) -> AsyncIterator[Api]:
    """Near the API server, compressing a list takes longer than sending it."""
    credentials = await load_credentials(kubeconfig)
    async with aiohttp.ClientSession(
        # Callers bound their own requests, and a lease's renewal must never queue behind them.
        connector=aiohttp.TCPConnector(limit=0, socket_factory=_probed_socket),
        headers={"User-Agent": "kubexpu", "Accept-Encoding": "gzip" if from_afar else "identity"},
        cookie_jar=aiohttp.DummyCookieJar(),
        read_bufsize=LARGEST_OBJECT_BYTES,
    ) as session:
        yield Api(session, credentials)
