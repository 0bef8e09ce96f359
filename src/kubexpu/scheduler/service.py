"""`kubexpu scheduler`: the loop and the webhook in one process."""

import asyncio
import logging
import signal
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path

from aiohttp import web

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, ApiError, connect
from kubexpu.kube.definitions import add_runtime_classes, install_missing
from kubexpu.kube.lease import Lease
from kubexpu.listening import serve_patiently
from kubexpu.model.metrics import FOREIGN_NAMES, SCHEDULER_PORT
from kubexpu.placement.jobs.roster import Terms
from kubexpu.probes import add_probes
from kubexpu.scheduler.admission import Admission
from kubexpu.scheduler.agent_evictions import check_agents_eviction
from kubexpu.scheduler.loop import Scheduler
from kubexpu.scheduler.owners import Owners
from kubexpu.scheduler.terms import terms_annotation
from kubexpu.scheduler.trust import Trust
from kubexpu.scheduler.webhook import webhook_app

RETRY_SECONDS = 5
LINGER_SECONDS = 2
"""API servers go on calling a Service's pod for a moment after it was told to stop, and a pod that
met no webhook is not routed."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings:
    kubeconfig: Path | None
    terms: Terms
    lease: tuple[str, str]
    agent_user: str
    webhook_port: int
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    """Without these two, the replicas make and renew their own."""
    certificate_life: timedelta = timedelta(days=90)
    installs_definitions: bool = True
    runtime_classes: Mapping[str, str] = field(default_factory=dict)
    """Handlers, by the name of the class."""
    metrics_port: int = SCHEDULER_PORT
    """0 for none."""
    metrics_names: tuple[str, ...] = FOREIGN_NAMES


async def serve(settings: Settings) -> None:
    names = settings.terms.schedulers
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    if settings.tls_certificate:
        _load_certificate(tls, settings.tls_certificate, settings.tls_key)
    async with connect(settings.kubeconfig) as api:
        lease = Lease(api, *settings.lease, terms_annotation(settings.terms))
        async with _until_terminated(), asyncio.TaskGroup() as tasks:
            hami_names = "hami" in settings.metrics_names
            scheduler = Scheduler(api, settings.terms, lease, hami_names=hami_names)
            recorder = scheduler.recorder
            if port := settings.metrics_port:
                tasks.create_task(serve_patiently(recorder.app(), [None], port, _warn_of_port))
            completing = tasks.create_task(_complete_cluster(api, settings))
            if not settings.tls_certificate:
                trust = Trust(api, lease.namespace, settings.certificate_life, tls)
                tasks.create_task(trust.run())
                await trust.loaded.wait()
            await scheduler.start(tasks)
            app = webhook_app(
                Admission(Owners(api), names, settings.agent_user),
                scheduler.roster.cluster,
                scheduler.gate,
                recorder.admitted,
                partial(check_agents_eviction, api),
            )
            runner = web.AppRunner(add_probes(app, completing.done), access_log=None)
            await runner.setup()
            await web.TCPSite(runner, port=settings.webhook_port, ssl_context=tls).start()
            log.info("serving the scheduler names %s", ", ".join(names))
        await lease.hand_over()
        if not settings.tls_certificate:
            await asyncio.sleep(LINGER_SECONDS)


def _warn_of_port(url: str, error: OSError) -> None:
    log.warning("no metrics are served at %s for now; see --metrics-port: %s", url, error)


async def _complete_cluster(api: Api, settings: Settings) -> None:
    if settings.installs_definitions:
        await _add("the definitions of PodGroup and Queue", partial(install_missing, api))
    await _add("the RuntimeClasses", partial(add_runtime_classes, api, settings.runtime_classes))


async def _add(what: str, add_missing: Callable[[], Awaitable[list[str]]]) -> None:
    """A site that manages them itself withholds the right, and all else works."""
    while True:
        try:
            for name in await add_missing():
                log.info("installed %s", name)
        except KubexpuError as error:
            log.warning("%s are left as they are: %s", what, error)
            if isinstance(error, ApiError) and error.transient:
                await asyncio.sleep(RETRY_SECONDS)
                continue
        return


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


def _load_certificate(tls: ssl.SSLContext, certificate: Path, key: Path | None) -> None:
    try:
        tls.load_cert_chain(certificate, key)
    except OSError as error:
        raise KubexpuError(f"cannot load {certificate} with the key {key}: {error}") from error
