"""`kubexpu scheduler`: the loop and the webhook in one process."""

import asyncio
import logging
import signal
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, connect
from kubexpu.kube.definitions import install_missing
from kubexpu.kube.lease import Lease
from kubexpu.listening import serve_patiently
from kubexpu.model.metrics import FOREIGN_NAMES, SCHEDULER_PORT
from kubexpu.placement.jobs.roster import Terms
from kubexpu.scheduler.admission import Admission
from kubexpu.scheduler.loop import Scheduler
from kubexpu.scheduler.owners import Owners
from kubexpu.scheduler.terms import terms_annotation
from kubexpu.scheduler.webhook import webhook_app

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings:
    kubeconfig: Path | None
    terms: Terms
    lease: tuple[str, str]
    agent_user: str
    webhook_port: int
    tls_certificate: Path
    tls_key: Path
    metrics_port: int = SCHEDULER_PORT
    """0 for none."""
    metrics_names: tuple[str, ...] = FOREIGN_NAMES


async def serve(settings: Settings) -> None:
    names = settings.terms.schedulers
    tls = _load_tls(settings.tls_certificate, settings.tls_key)
    async with connect(settings.kubeconfig) as api:
        lease = Lease(api, *settings.lease, terms_annotation(settings.terms))
        async with _until_terminated(), asyncio.TaskGroup() as tasks:
            hami_names = "hami" in settings.metrics_names
            scheduler = Scheduler(api, settings.terms, lease, hami_names=hami_names)
            recorder = scheduler.recorder
            if port := settings.metrics_port:
                tasks.create_task(serve_patiently(recorder.app(), [None], port, _warn_of_port))
            tasks.create_task(_define_kinds(api))
            await scheduler.start(tasks)
            admission = Admission(Owners(api), names, settings.agent_user)
            app = webhook_app(
                admission, scheduler.roster.cluster, scheduler.gate, recorder.admitted
            )
            runner = web.AppRunner(app, access_log=None)
            await runner.setup()
            await web.TCPSite(runner, port=settings.webhook_port, ssl_context=tls).start()
            log.info("serving the scheduler names %s", ", ".join(names))
        await lease.hand_over()


def _warn_of_port(url: str, error: OSError) -> None:
    log.warning("no metrics are served at %s for now; see --metrics-port: %s", url, error)


async def _define_kinds(api: Api) -> None:
    """A site that manages definitions itself withholds the right, and all else works."""
    try:
        for name in await install_missing(api):
            log.info("installed the definition %s", name)
    except KubexpuError as error:
        log.warning("the definitions of PodGroup and Queue are left as they are: %s", error)


@asynccontextmanager
async def _until_terminated() -> AsyncIterator[None]:
    loop = asyncio.get_running_loop()
    with suppress(TimeoutError):
        async with asyncio.timeout(None) as timeout:
            loop.add_signal_handler(signal.SIGTERM, lambda: timeout.reschedule(loop.time()))
            try:
                yield
            finally:
                loop.remove_signal_handler(signal.SIGTERM)


def _load_tls(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise KubexpuError(f"cannot load {certificate} with the key {key}: {error}") from error
    return context
