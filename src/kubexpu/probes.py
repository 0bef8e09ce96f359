"""Answers kubelet's probes. An answer at all shows that the service's event loop turns."""

import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import NoReturn

from aiohttp import web

from kubexpu.listening import serve_patiently

log = logging.getLogger(__name__)


def add_probes(app: web.Application, is_ready: Callable[[], bool]) -> web.Application:
    async def live(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        if is_ready():
            return web.Response(text="ok\n")
        return web.Response(status=HTTPStatus.SERVICE_UNAVAILABLE, text="starting\n")

    app.router.add_get("/livez", live)
    app.router.add_get("/readyz", ready)
    return app


async def serve_probes(port: int, is_ready: Callable[[], bool]) -> NoReturn:
    """On loopback, where kubelet finds a pod of the host's network."""

    def complain(url: str, error: OSError) -> None:
        log.warning("no probe is answered at %s for now; see --probe-port: %s", url, error)

    await serve_patiently(add_probes(web.Application(), is_ready), ["127.0.0.1"], port, complain)
