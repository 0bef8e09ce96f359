"""A client for the sandbox's API server that expects it to be gone at any moment."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import yaml

Json = dict[str, Any]

NAMESPACE = "/namespaces/default"
PODS = f"/api/v1{NAMESPACE}/pods"
PATIENCE_SECONDS = 6
"""A webhook that is frozen takes two of them, twice."""


class NoAnswer(Exception):
    """Or a refusal. A write may have taken effect all the same."""


class Api:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def call(self, method: str, path: str, body: Json | None = None, **query: str) -> Json:
        reply: Json = msgspec.json.decode(await self.fetch(method, path, body, **query))
        return reply

    async def items(self, path: str, **query: str) -> list[Json]:
        return list((await self.call("GET", path, None, **query))["items"] or ())

    async def watch(self, path: str) -> AsyncIterator[tuple[str, Json]]:
        """Each object, and then each of its changes, until the API server goes."""
        query, forever = {"watch": "true"}, aiohttp.ClientTimeout()
        with suppress(aiohttp.ClientError, OSError, msgspec.DecodeError):
            async with self._session.get(path, params=query, timeout=forever) as response:
                async for line in response.content:
                    event = msgspec.json.decode(line)
                    if event.get("type") in ("ADDED", "MODIFIED", "DELETED"):
                        yield event["type"], event["object"]

    async def fetch(self, method: str, path: str, body: Json | None = None, **query: str) -> bytes:
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Content-Type": f"application/{kind}"}
        try:
            async with self._session.request(
                method, path, json=body, params=query, headers=headers
            ) as response:
                content = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise NoAnswer(f"{method} {path}: {error!r}") from error
        if not response.ok:
            raise NoAnswer(f"{method} {path}: {content.decode(errors='replace')[:400]}")
        return content


@asynccontextmanager
async def connect(sandbox: Path) -> AsyncIterator[Api]:
    server = yaml.safe_load((sandbox / "kubeconfig").read_text())["clusters"][0]["cluster"]
    tls = ssl.create_default_context(cafile=sandbox / "pki/ca.crt")
    tls.load_cert_chain(sandbox / "pki/admin.crt", sandbox / "pki/admin.key")
    async with aiohttp.ClientSession(
        server["server"],
        connector=aiohttp.TCPConnector(ssl=tls),
        timeout=aiohttp.ClientTimeout(PATIENCE_SECONDS),
    ) as session:
        yield Api(session)
