"""Serves the page and its view, read-only, to this machine alone."""

import logging
import os
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib import resources
from pathlib import PurePath

import msgspec
from aiohttp import web

from kubexpu.errors import KubexpuError
from kubexpu.overview.sheet import Sheet, Wish

LOOPBACK = "127.0.0.1"
OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)
"""On any port, for one that is forwarded. Another name may be a site's, pointed at loopback."""

TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def _without_traceback(record: logging.LogRecord) -> bool:
    if record.exc_info and not os.environ.get("KUBEXPU_DEBUG"):
        record.msg, record.args = "kubexpu: a request failed: %r", (record.exc_info[1],)
        record.exc_info = None
    return True


log = logging.getLogger(__name__)
log.addFilter(_without_traceback)


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise KubexpuError(
            f"cannot listen on {LOOPBACK}:{port}: {error.strerror}; choose another with --port"
        ) from error


@asynccontextmanager
async def serving(
    sheet: Callable[[Wish], Awaitable[Sheet]], listener: socket.socket
) -> AsyncIterator[str]:
    """Yields the page's address."""

    async def view(request: web.Request) -> web.Response:
        try:
            wish = msgspec.convert(dict(request.query), Wish, strict=False)
        except msgspec.ValidationError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        body = msgspec.json.encode(await sheet(wish))
        return web.Response(body=body, content_type="application/json")

    app = web.Application(middlewares=[_guard])
    app.on_response_prepare.append(_add_headers)
    app.router.add_get("/api/view", view)
    for file in (resources.files(__package__) / "page").iterdir():
        if kind := TYPES.get(PurePath(file.name).suffix):
            path = "/" if file.name == "index.html" else f"/{file.name}"
            app.router.add_get(path, _constant(file.read_bytes(), kind))
    runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
    finally:
        await runner.cleanup()


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not OWN_HOST.fullmatch(request.headers.get("Host", "")):
        raise web.HTTPForbidden(text="The dashboard answers only as localhost or 127.0.0.1.")
    if request.path != "/" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        raise web.HTTPForbidden(text="The dashboard answers only its own page.")
    return await handler(request)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _constant(body: bytes, kind: str) -> Handler:
    async def handler(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=kind, charset="utf-8")

    return handler
