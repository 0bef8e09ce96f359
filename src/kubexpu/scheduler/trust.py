"""Keeps the webhook's certificates in a Secret, in the API server's trust, and in service."""

import asyncio
import base64
import logging
import os
import ssl
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import NoReturn

from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.installation import CONFIGURATION, MUTATING, VALIDATING, WEBHOOK
from kubexpu.kube.mirror import Mirror
from kubexpu.scheduler import certificates
from kubexpu.scheduler.certificates import Certificate
from kubexpu.waiting import at_most

RETRY_SECONDS = 2
LONGEST_SLEEP_SECONDS = 600
"""The calendar can jump, and the loop's clock does not follow it."""

log = logging.getLogger(__name__)


class Trust:
    """Every replica runs one. Each write names the version that it saw, so one of them wins."""

    def __init__(self, api: Api, namespace: str, life: timedelta, tls: ssl.SSLContext) -> None:
        self.loaded = asyncio.Event()
        self._api, self._life, self._tls = api, life, tls
        self._host = f"{WEBHOOK}.{namespace}.svc"
        self._secrets_path = f"/api/v1/namespaces/{namespace}/secrets"
        self._served: Certificate | None = None
        self._stirred = asyncio.Event()
        self._secret = self._mirror(self._secrets_path, WEBHOOK)
        self._hooks = {path: self._mirror(path, CONFIGURATION) for path in (MUTATING, VALIDATING)}

    async def run(self) -> NoReturn:
        mirrors = (self._secret, *self._hooks.values())
        async with asyncio.TaskGroup() as tasks:
            for mirror in mirrors:
                tasks.create_task(mirror.run())
            for mirror in mirrors:
                await mirror.synced.wait()
            while True:
                self._stirred.clear()
                try:
                    seconds = await self._reconcile(datetime.now(UTC))
                except ApiError as error:
                    seconds = RETRY_SECONDS
                    if error.status != HTTPStatus.CONFLICT:
                        log.warning("keeping the webhook's certificate: %s", error)
                with suppress(TimeoutError):
                    await at_most(seconds, self._stirred.wait())

    def _mirror(self, path: str, name: str) -> Mirror[Json]:
        def stir(*_: object) -> None:
            self._stirred.set()

        return Mirror(self._api, path, dict, stir, field_selector=f"metadata.name={name}")

    async def _reconcile(self, now: datetime) -> float:
        """Returns the seconds until something is due."""
        secret = next(iter(self._secret.items.values()), {})
        data = secret.get("data", {})
        stored = (certificates.read(base64.b64decode(text), self._host) for text in data.values())
        current = certificates.renewed(filter(None, stored), self._host, self._life, now)
        if (wanted := {each.name: _encode(each.pem) for each in current}) != data:
            await self._store(secret, dict.fromkeys(data) | wanted)
            return RETRY_SECONDS  # The watch brings it back sooner.
        await self._publish(current)
        self._serve(certificates.to_serve(current, now))
        due = certificates.next_change(current, now) - now
        return min(due.total_seconds(), LONGEST_SLEEP_SECONDS)

    async def _store(self, secret: Json, data: Json) -> None:
        if secret:
            change = {"metadata": _version_of(secret), "data": data}
            await self._api.patch(f"{self._secrets_path}/{WEBHOOK}", change)
        else:
            metadata = {"name": WEBHOOK, "labels": {"app.kubernetes.io/name": "kubexpu"}}
            await self._api.create(self._secrets_path, {"metadata": metadata, "data": data})

    async def _publish(self, current: Sequence[Certificate]) -> None:
        bundle = _encode(b"".join(each.public_pem for each in current))
        for path, mirror in self._hooks.items():
            for item in list(mirror.items.values()):
                if stale := [
                    {"name": hook["name"], "clientConfig": {"caBundle": bundle}}
                    for hook in item.get("webhooks", ())
                    if hook["clientConfig"].get("caBundle") != bundle
                ]:
                    change = {"metadata": _version_of(item), "webhooks": stale}
                    await self._api.patch(f"{path}/{CONFIGURATION}", change)

    def _serve(self, certificate: Certificate) -> None:
        """New connections get it, and those that are open go on."""
        if certificate == self._served:
            return
        # The ssl module reads only files, and the key must reach no disk.
        with os.fdopen(os.memfd_create("certificate"), "wb", buffering=0) as file:
            file.write(certificate.pem)
            self._tls.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        log.info(
            "serving the certificate %s, good until %s", certificate.name, certificate.time_at(1)
        )
        self._served = certificate
        self.loaded.set()


def _encode(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _version_of(item: Json) -> Json:
    return {"resourceVersion": item["metadata"]["resourceVersion"]}
