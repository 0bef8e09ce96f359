"""`kubexpu scheduler`: the loop and the webhook in one process."""

import asyncio
import logging
import ssl
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import connect
from kubexpu.kube.keys import SCHEDULER_NAME
from kubexpu.scheduler.admission import Admission
from kubexpu.scheduler.loop import Scheduler
from kubexpu.scheduler.webhook import webhook_app

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings:
    kubeconfig: Path | None
    other_names: tuple[str, ...]
    agent_user: str
    webhook_port: int
    tls_certificate: Path
    tls_key: Path


async def serve(settings: Settings) -> None:
    names = (SCHEDULER_NAME, *settings.other_names)
    tls = _load_tls(settings.tls_certificate, settings.tls_key)
    async with connect(settings.kubeconfig) as api, asyncio.TaskGroup() as tasks:
        scheduler = Scheduler(api, names, tasks)
        await scheduler.start()
        app = webhook_app(Admission(api, names, settings.agent_user), scheduler.state)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, port=settings.webhook_port, ssl_context=tls).start()
        log.info("serving the scheduler names %s", ", ".join(names))


def _load_tls(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise KubexpuError(f"cannot load {certificate} with the key {key}: {error}") from error
    return context
